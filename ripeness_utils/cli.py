"""The `ripeness` command. Heavy imports wait until they are needed, so that --help is instant."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from .common.errors import WorkbookError

if TYPE_CHECKING:
    from .data.sources.layouts.base import Hints
    from .own_photos.grading import GradedPhotos

app = typer.Typer(
    help="Grade fruit from photos, on an ordered scale.", no_args_is_help=True, add_completion=False
)


Model = Annotated[
    Path | None,
    Option(metavar="DIR", help="A study's results or its grader. Default: reports/ripeness."),
]
Fruit = Annotated[
    str | None, Option(metavar="NAME", help="Which fruit the photos show, if you know.")
]
# For a table that can be read in two ways.
LabelColumn = Annotated[str | None, Option(metavar="NAME", help="The column of the grades.")]
IdColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column that tells the fruit apart, or none.")
]
Dates = Annotated[str | None, Option(help="How the days are written: dmy, mdy, ymd or numbers.")]
Encoding = Annotated[str | None, Option(help="Of a table that is not UTF-8, such as cp1250.")]


def _hints(**said: str | None) -> "Hints":
    from .data.sources.layouts.base import Hints

    return Hints.parse(said, "these options")


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (WorkbookError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


@app.command()
def run(
    study: Annotated[
        str | None,
        Option(
            metavar="NAME_OR_FILE",
            help="ripeness (default), leave-one-source-out, course, mango, "
            "mango-paper, mango-paper-small, avocado, sketchbook, or a .toml file.",
        ),
    ] = None,
    photos: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="Your own photos, in a folder per grade, with labels, or zipped."
        ),
    ] = None,
    grades: Annotated[
        str | None, Option(help="Their scale, from first to last, such as green,pink,red.")
    ] = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    dates: Dates = None,
    encoding: Encoding = None,
    quick: Annotated[
        bool, Option("--quick", help="A short run, written to <out>/<study>-quick.")
    ] = False,
    heads: Annotated[str | None, Option(help="Comma-separated, such as ce,coral,mine.")] = None,
    seeds: Annotated[str | None, Option(help="Comma-separated, such as 42,7.")] = None,
    cells: Annotated[
        str | None,
        Option(help="In a study with [cells], the variants to run, such as vgg16,resnet34."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Override a recipe value. Repeatable."),
    ] = None,
    data_dir: Annotated[
        Path | None,
        Option(
            resolve_path=True, help="Downloaded sources. Default: $RIPENESS_DATA, else data/raw."
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(resolve_path=True, help="Where results go. Default: reports.")
    ] = None,
    device: Annotated[str | None, Option(help="Default: cuda, else mps, else cpu.")] = None,
    no_photos: Annotated[
        bool, Option("--no-photos", help="A report with charts and tables only, safe to publish.")
    ] = False,
    exercises: Annotated[
        bool, Option("--exercises", help="Put your work on the exercises into the report.")
    ] = False,
    pdf: Annotated[
        bool, Option("--pdf", help="Also write report.pdf. Needs Chrome, Edge or Chromium.")
    ] = False,
) -> None:
    """Take a study from its photos, through the notebooks, to one HTML report."""
    with _plain_errors():
        if malformed := [change for change in changes or [] if "=" not in change]:
            raise WorkbookError(f"--set takes KEY=VALUE, such as epochs=2, not {malformed[0]!r}.")
        if grades and not photos:
            raise WorkbookError("--grades goes with --photos. A study lists its own grades.")
        said = {"label_column": label_column, "id_column": id_column}
        said |= {"dates": dates, "encoding": encoding}
        if any(said.values()) and not photos:
            raise WorkbookError("The options for reading a table go with --photos.")
        if pdf:
            from .runner.report import require_browser

            require_browser()
        if photos:
            from .runner.own_study import write_own_study

            hints = _hints(**said)
            study = str(write_own_study(photos, grades, out, quick=quick, like=study, hints=hints))
        from .runner.book import open_workbook

        book = open_workbook(
            study=study,
            quick=quick,
            heads=heads,
            seeds=seeds,
            cells=cells,
            overrides=dict(change.split("=", 1) for change in changes or []),
            data_dir=data_dir,
            out=out,
            device=device,
        )
        if photos:
            typer.echo(f"Scale: {' < '.join(book.study.grades)}", err=True)
            for event, name in book.data.events.items():
                typer.echo(f"Days to {event}: until {name}", err=True)
        for line in book.notices:
            if line not in book.lacking_weights():  # the batch tries those again, and tells
                typer.echo(f"Note: {line}", err=True)
        from .runner.batch import run_study

        report = run_study(book, photos=not no_photos, exercises=exercises, pdf=pdf)
        if pdf:
            typer.echo(f"PDF: {report.with_suffix('.pdf')}")
        typer.echo(f"Report: {report}")


@app.command()
def grade(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="PATH...", help="Photos or folders; or one table of photo, fruit id and date."
        ),
    ],
    model: Model = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the table here, as .csv or .xlsx.")
    ] = None,
    storage: Annotated[
        str | None, Option(help="How the fruit is kept, such as 10, 20 or ambient. Days need it.")
    ] = None,
    each: Annotated[bool, Option("--each", help="A row per fruit, not per photo.")] = False,
    fruit: Fruit = None,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Copy the photos here, with boxes and grades.")
    ] = None,
    id_column: IdColumn = None,
    dates: Dates = None,
    encoding: Encoding = None,
) -> None:
    """Grade photos with a saved grader. The exit status is 1 if any cannot be read."""
    with _plain_errors():
        from tqdm import tqdm

        from .days.predictor import in_words
        from .grader.dated import DATED_COLUMNS, dated_photos
        from .grader.grader import Grader, list_photos
        from .grader.table_file import check_destination, save_table

        if csv:
            check_destination(csv)
        model = model or _default_model()
        skipped: list[Path] = []
        dated, reading = dated_photos(paths, id_column=id_column, dates=dates, encoding=encoding)
        photos = list_photos(paths, skipped) if dated is None else dated
        grader = Grader.load(model)
        if skipped:
            kinds = ", ".join(sorted({file.suffix.lower() or file.name for file in skipped}))
            typer.echo(
                f"Note: skipped {len(skipped)} files that are no photos ({kinds}).", err=True
            )
        predictor = grader.days_predictor
        kept = predictor.checked(storage)
        storages = {kept} if dated is None else {own or kept for own in dated["storage"]}
        notes = [*grader.spec.notices, *reading, *sorted(set(map(predictor.note, storages)))]
        for line in filter(None, [*notes, "" if dated is None else predictor.history_note()]):
            typer.echo(f"Note: {line}", err=True)
        progress = partial(tqdm, total=len(photos), unit="photo", leave=False, disable=None)
        table = grader.table(grader.results(photos, kept, fruit, draw, progress), each=each)
        shown = table.loc[:, :"plausible"].join(table.filter(DATED_COLUMNS))
        if "count" in table and (table["count"] > 1).any():
            shown = shown.join(
                table[["box"]] if each else table.filter(regex="^(count$|n_)").astype("string")
            )
        if (table["status"].str.startswith("no_") & table["reason"].notna()).any():
            shown = shown.join(table["reason"])
        shown = shown.astype(object).fillna("")
        for event in predictor.events if storages.intersection(predictor.storages) else []:
            shown[f"days_to_{event}"] = [in_words(row, event) for row in table.to_dict("records")]
        typer.echo(shown.to_string(index=False))
        unreadable = table[table["status"] == "unreadable"]
        for row in unreadable.itertuples():
            typer.echo(f"Cannot read {row.path}: {row.reason}.", err=True)
        if csv:
            save_table(table, csv)
    raise typer.Exit(int(not unreadable.empty))


Photos = Annotated[
    Path, Argument(metavar="PHOTOS", help="Labelled photos: a folder, a label table or a zip file.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Where results go. Default: reports.")]
Words = Annotated[
    str | None, Option(help="Your words for the grader's grades, in order, if they are others.")
]


@app.command()
def evaluate(
    photos: Photos,
    model: Model = None,
    out: Out = None,
    grades: Words = None,
    fruit: Fruit = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    encoding: Encoding = None,
) -> None:
    """Check a saved grader against your own labels, and write a short report."""
    with _plain_errors():
        from .own_photos import commands, figures

        hints = _hints(label_column=label_column, id_column=id_column, encoding=encoding)
        folder = commands.results_folder(photos, out or _reports(), "evaluated")
        graded = _graded(photos, model or _default_model(), folder, grades, fruit, hints)
        typer.echo("\n".join(figures.answer(graded)))
        typer.echo(f"Report: {commands.save_evaluation(graded, folder)}")


@app.command()
def adapt(
    photos: Photos,
    model: Model = None,
    out: Out = None,
    grades: Words = None,
    fruit: Fruit = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    encoding: Encoding = None,
) -> None:
    """Fit a copy of a saved grader to your camera and your labels, from 10 to 20 photos a grade."""
    with _plain_errors():
        from .own_photos import commands, figures
        from .own_photos.adapting import Adaptation

        hints = _hints(label_column=label_column, id_column=id_column, encoding=encoding)
        model = model or _default_model()
        folder = commands.results_folder(photos, out or _reports(), "adapted")
        graded = _graded(photos, model, folder, grades, fruit, hints)
        adaptation = Adaptation(graded, commands.grader_folder(model))
        typer.echo("\n".join(figures.adaptation_answer(adaptation)))
        typer.echo(f"Report: {commands.save_adaptation(adaptation, folder)}")
        typer.echo(f"Grade with it by --model {folder}")


def _graded(
    photos: Path, model: Path, folder: Path, grades: str | None, fruit: str | None, hints: "Hints"
) -> "GradedPhotos":
    from .own_photos.commands import open_photos

    words = [word.strip() for word in grades.split(",")] if grades else None
    graded = open_photos(photos, model, folder, words, fruit, hints)
    for line in [*graded.grader.spec.notices, *graded.notices]:
        typer.echo(f"Note: {line}", err=True)
    return graded


def _reports() -> Path:
    from .runner.project import project_folder

    return project_folder() / "reports"


def _default_model() -> Path:
    from .study import DEFAULT

    return _reports() / DEFAULT


@app.command()
def page(
    model: Model = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where it goes. Default: the study's folder.")
    ] = None,
) -> None:
    """Write a saved grader as one web page, which needs no Python and no network."""
    with _plain_errors():
        from .web.page import write_page

        typer.echo(f"Page: {write_page(model or _default_model(), out)}")


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Made if it is not there.")],
    study: Annotated[str, Option(help="The study to start from.")] = "ripeness",
) -> None:
    """Copy the notebooks, a study and my_parts.py into DIR, to edit."""
    from .runner.project import init_project

    with _plain_errors():
        init_project(folder, study)
    typer.echo(f"Copied. In {folder}, try `jupyter lab` or `ripeness run --study my_study.toml`.")
