"""Times the workbook beside a plain torchvision baseline. Run it with nothing else running:

python benchmarks/speed.py                  every part, which takes an hour or more on a CPU
python benchmarks/speed.py study grade      some parts
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

import pandas as pd
import plain
import torch
import typer
from clock import Timed, call, median, python, ripeness
from inputs import many_photos, phone_photos, portrait_with_profile

from ripeness_utils import Grader
from ripeness_utils.common.errors import refuse_unknown
from ripeness_utils.demo.head_comparison import HeadComparison
from ripeness_utils.notebook import open_bench
from ripeness_utils.runner.book import Workbook, open_workbook
from ripeness_utils.runner.checks import pick_device
from ripeness_utils.runner.report import write_report
from ripeness_utils.runs.job import Job
from ripeness_utils.runs.training import train
from ripeness_utils.study import FINE_TUNED

HERE = Path(__file__).parent
COURSE_RUNS, COURSE_EPOCHS = 6, 8
OPEN = "import sys; from ripeness_utils.runner.book import open_workbook as o; "
OPEN += "o(study=sys.argv[1], out=sys.argv[2])"
MANY = """
based_on = "ripeness"
heads = ["corn"]
seeds = [42]
recipe = {{ epochs = 1 }}
locator = {{ backbone = "test_efficientnet", pretrained = false, image_size = 128, epochs = 1, \
epoch_photos = 640 }}
verifier = false

[sources.many]
kind = "own"
about = "Windows of the other sources' photos"
photos = '{folder}'
"""


class Row(NamedTuple):
    what: str
    workbook: Timed
    baseline: Timed | None = None

    def __str__(self) -> str:
        ratio = f"{self.baseline.seconds / self.workbook.seconds:.2f}×" if self.baseline else ""
        return f"| {self.what} | {_cell(self.baseline)} | {_cell(self.workbook)} | {ratio} |"


def _cell(timed: Timed | None) -> str:
    if timed is None:
        return ""
    seconds = f"{timed.seconds:.3g} s" if timed.seconds < 100 else f"{timed.seconds:.0f} s"
    return seconds + (f", {timed.gigabytes:.1f} GB" if timed.gigabytes else "")


@dataclass
class Benchmark:
    """Each public method is a part."""

    out: Path
    scratch: Path
    device: str
    epochs: int

    def course(self) -> Iterator[Row]:
        """The workbook's side includes an epoch's share of decoding the study's photos."""
        started = time.perf_counter()
        photos = len(self._book("course").data.split("train"))
        share = (time.perf_counter() - started) / COURSE_RUNS / COURSE_EPOCHS
        for half in (True, False):
            changes = {"epochs": self.epochs, "half_precision": half}
            run = self._book("course", heads="ce", seeds=42, overrides=changes).runs[0]
            epoch = self._history(run)["seconds"].mean()
            what = f"`course`: an epoch of {photos} photos, in {run.record()['precision']}"
            yield Row(what, Timed(epoch + share), Timed(self._plain_epoch))

    def study(self) -> Iterator[Row]:
        baseline, first = self._plain_study(), self._run("ripeness")
        yield Row("`ripeness` study, against six baseline runs", first, baseline)
        yield from _steps(first)
        again = ripeness("run", "--study", "ripeness", "--out", self.out, "--device", self.device)
        yield Row("The same again, against its first run", again, first)
        book = open_workbook(study="ripeness", out=self.out)
        yield Row("Exporting the report", call(lambda: write_report(book, photos=True)))

    def grade(self) -> Iterator[Row]:
        if not (self.out / "ripeness/grader").is_dir():
            self._run("ripeness")
        book, model = open_workbook(study="ripeness", out=self.out), plain.resnet().eval()
        photos = phone_photos(book.data.split("test"), 500, self.scratch / "phone")
        torch.save(model.state_dict(), weights := self.scratch / "plain.pt")
        megabytes = sum(photo.stat().st_size for photo in photos) / len(photos) / 1e6
        tags = portrait_with_profile()
        tagged = phone_photos(book.data.split("test"), 500, self.scratch / "tagged", **tags)
        for some in (photos[:1], photos[:50], photos, tagged):
            kind = "sideways, with a profile" if some is tagged else f"{megabytes:.1f} MB each"
            yield Row(
                f"`ripeness grade`: {len(some)} of 12 MP ({kind})",
                ripeness("grade", *some, "--model", book.folder),
                python(HERE / "plain.py", weights, *some),
            )
        grader, bench = Grader.load(book.folder), open_bench(book, HeadComparison.load(book.folder))
        for size, some in (("12 MP", photos[:50]), ("256 px", _small(book)[:200])):
            yield Row(
                f"`Grader.grade`, loaded: {len(some)} of {size}",
                call(lambda some=some: grader.grade(some)),
                call(lambda some=some: [plain.grade(model, photo) for photo in some]),
            )
        yield Row(
            "The bench: one of 12 MP, all heads",
            median(lambda photo: bench.grade(photo, photo.name), photos[:20]),
            median(lambda photo: plain.grade(model, photo), photos[:20]),
        )

    def accuracy(self) -> Iterator[Row]:
        """Each side is timed to its first epoch that is as good as the worse side's best."""
        started = time.perf_counter()
        book = self._book(str(HERE / "light.toml"))
        opening = time.perf_counter() - started  # the baseline is given the manifest for nothing
        light, baseline = self._history(book.runs[0]), self._plain_history(book, COURSE_EPOCHS)
        light["seconds"] = light["seconds"].cumsum() + opening
        baseline["seconds"] = baseline["seconds"].cumsum()
        goal = max(baseline["val_mae"].min(), light["val_mae"].min())
        for name, history in (("light.toml", light), ("Baseline", baseline)):
            curve = history[["seconds", "val_mae"]].round(4).to_numpy().tolist()
            typer.echo(f"{name}, seconds and validation MAE: {curve}", err=True)
        yield Row(
            f"To validation MAE {goal:.3f} by `light.toml`; the baseline's best is "
            f"{baseline['val_mae'].min():.3f}",
            *(Timed(h["seconds"][h["val_mae"] <= goal + 1e-6].min()) for h in (light, baseline)),
        )

    def busy(self) -> Iterator[Row]:
        """The baseline here is the same training on a quiet machine, with another seed."""
        for study, epochs in (("sketchbook", 60), ("mango", 2)):
            recipe = {"epochs": epochs} | (FINE_TUNED if study == "mango" else {})
            book = self._book(study, heads="ce", seeds="1,2", overrides=recipe)
            quiet = self._history(book.runs[0])["seconds"].sum()
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
                try:
                    busy = self._history(book.runs[1])["seconds"].sum()
                finally:
                    other.kill()
            yield Row(
                f"{epochs} epochs of `{study}`, beside a busy process", *map(Timed, (busy, quiet))
            )

    def start(self) -> Iterator[Row]:
        yield Row("`ripeness --help`", ripeness("--help"))
        kernel = "from jupyter_client.manager import start_new_kernel as s; m, c = s(); "
        kernel += "c.execute_interactive('import ripeness_utils.notebook, timm'); "
        yield Row("A kernel, with its imports", python("-c", kernel + "m.shutdown_kernel()"))

    def scale(self) -> Iterator[Row]:
        """Training is a fixed number of steps, and is cut short to show the rest."""
        photos = self._book("ripeness").data.photos
        for times in (1, 10):
            many_photos(
                photos, (times - 1) * len(photos) + 100, folder := self.scratch / f"x{times}"
            )
            (study := self.scratch / f"times{times}.toml").write_text(MANY.format(folder=folder))
            what = f"{times * len(photos) + 100:,} photos"
            yield Row(f"{what}: manifest and duplicates", python("-c", OPEN, study, self.out))
            yield Row(f"{what}: the rest of a study", timed := self._run(study))
            yield from _steps(timed)

    def course_study(self) -> Iterator[Row]:
        baseline, timed = self._plain_study(), self._run("course")
        yield Row("`course` study, against six baseline runs", timed, baseline)
        yield from _steps(timed)

    def mango(self) -> Iterator[Row]:
        yield Row("`mango` study", timed := self._run("mango"))
        yield from _steps(timed)

    def avocado(self) -> Iterator[Row]:
        yield Row("`avocado` study", timed := self._run("avocado"))
        yield from _steps(timed)

    def mask_rcnn(self) -> Iterator[Row]:
        job = self._book("mango-paper-small").removers["mask_rcnn"]
        yield Row(
            "Training Mask R-CNN, as in `mango-paper-small`", call(lambda: self._history(job))
        )

    def _run(self, study: object) -> Timed:
        if (self.out / Path(str(study)).stem / "runs").exists():
            raise typer.BadParameter(f"{self.out} holds runs of {study}, so it would not be cold.")
        return ripeness("run", "--study", study, "--out", self.out, "--device", self.device)

    def _book(self, study: str, **options: object) -> Workbook:
        return open_workbook(study=study, out=self.scratch, **options)

    def _history(self, job: Job) -> pd.DataFrame:
        train(job, self.device)
        return job.history()

    def _plain_history(self, book: Workbook, epochs: int) -> pd.DataFrame:
        rows = (
            book.data.split(s)[["path", "box", "y"]].to_numpy().tolist() for s in ("train", "val")
        )
        return pd.DataFrame(plain.train(*rows, epochs, self.device), columns=["seconds", "val_mae"])

    @cached_property
    def _plain_epoch(self) -> float:
        return self._plain_history(self._book("course"), self.epochs)["seconds"].mean()

    def _plain_study(self) -> Timed:
        """Every epoch is the same work, so six runs are counted from the epochs that were timed."""
        return Timed(COURSE_RUNS * COURSE_EPOCHS * self._plain_epoch)


def _steps(study: Timed) -> Iterator[Row]:
    steps = re.findall(r"^(\d\d_\w+).*: (\d+) s$", study.output, re.MULTILINE)
    for name, seconds in pd.DataFrame(steps).astype({1: int}).groupby(0)[1]:
        runs = f" ({' + '.join(map(str, seconds))})" if len(seconds) > 1 else ""
        yield Row(f"… {name}{runs}", Timed(seconds.sum()))


def _small(book: Workbook) -> list[str]:
    return book.data.photos.query("source == 'tomato_enalis'")["path"].tolist()


PARTS = [name for name in vars(Benchmark) if not name.startswith("_")]


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=", ".join(PARTS))] = None,
    epochs: Annotated[int, typer.Option(help="Of `course`, to time on each side.")] = COURSE_EPOCHS,
    device: str | None = None,
    out: Annotated[Path | None, typer.Option(help="Keep the studies here. Start it empty.")] = None,
) -> None:
    refuse_unknown("part", parts or [], PARTS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        benchmark = Benchmark(out or folder / "out", folder, pick_device(device), epochs)
        typer.echo("| What | Baseline | Workbook | Speed-up |\n|---|---|---|---|")
        for part in parts or PARTS:
            for row in getattr(benchmark, part)():
                typer.echo(row)


if __name__ == "__main__":
    typer.run(main)
