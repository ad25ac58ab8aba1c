"""The real commands, in real kernels."""

import glob
import json
import re
import shutil
import time
import zipfile

import nbformat
import pandas as pd
import psutil
import pytest
from bs4 import BeautifulSoup
from conftest import GRADES, ROOT, finish, save_noise, start, write_tiny_study
from playwright.sync_api import sync_playwright

from ripeness_utils import Grader
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.common.html import table
from ripeness_utils.runner.batch import run_study
from ripeness_utils.runner.book import open_workbook
from ripeness_utils.runner.execute import Kernel, execute
from ripeness_utils.runner.notebook_cache import NotebookCache
from ripeness_utils.runner.project import CHAPTERS, notebook_file
from ripeness_utils.runner.report import write_report
from ripeness_utils.runs.training import train

OUT = "out {é}"  # papermill reads braces as a template


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """A study that was killed while training, then started twice at once, under a stray kernel."""
    folder = tmp_path_factory.mktemp("batch")
    study = write_tiny_study(folder)
    study.write_text(
        study.read_text()
        .replace("{ test =", '{ lost = "nothing", test =')
        .replace("epochs = 3", "epochs = 12")
    )
    save_noise(folder / "own/<img src=x>/Mushy/a.png", 0)
    kernel = folder / "jupyter/kernels/python3/kernel.json"
    kernel.parent.mkdir(parents=True)
    kernel.write_text(
        json.dumps({"argv": ["no-such-python"], "display_name": "", "language": "python"})
    )

    def command():
        arguments = ["--study", "tiny.toml", "--out", OUT, "--device", "cpu"]
        environment = {
            "JUPYTER_PATH": str(folder / "jupyter"),
            "PYTHONWARNINGS": "default::DeprecationWarning",
        }
        return start(ROOT / "run_all.py", *arguments, cwd=folder, **environment)

    first = command()
    # Path.rglob would trip over the drafts that come and go.
    while not glob.glob("*/tiny/runs/*/checkpoint.safetensors", root_dir=folder):  # noqa: PTH207
        assert first.poll() is None, finish(first)
        time.sleep(0.02)
    for process in [*psutil.Process(first.pid).children(recursive=True), first]:
        process.kill()
    finish(first)
    outcomes = [finish(process) for process in [command(), command()]]
    assert [status for status, _ in outcomes] == [0, 0], outcomes
    book = open_workbook(study=str(study), out=folder / OUT, prepare=False)
    return book, [output for _, output in outcomes]


@pytest.fixture
def kernel():
    with Kernel() as started:
        yield started


def report(book):
    return BeautifulSoup((book.folder / "report.html").read_text("utf-8"), "html.parser")


def test_a_study_leaves_the_promised_files(done):
    book, _ = done
    metrics = pd.read_csv(book.folder / "metrics.csv")
    assert {"model", "n", "accuracy", "mae", "severe_rate", "qwk"} < set(metrics)
    assert metrics[["test_set", "head", "seed"]].to_numpy().tolist() == [
        ["test", "ce", 1],
        ["test", "coral", 1],
    ]
    assert metrics["chosen"].sum() == 1
    manifest = pd.read_csv(book.folder / "manifest.csv")
    assert list(manifest)[:6] == ["path", "source", "fruit", "grade", "group", "split"]
    assert set(metrics["n"]) == {(manifest["split"] == "test").sum()}
    copies = list(book.folder.rglob("*.ipynb"))
    assert {copy.stem for copy in copies} == set(CHAPTERS[:6])
    assert not any("widgets" in nbformat.read(copy, 4).metadata for copy in copies)


def test_the_second_command_waits_and_skips_finished_runs(done):
    assert sorted((o.count("already done"), "Waiting" in o) for o in done[1]) == [
        (0, False),
        (3, True),
    ]


def test_only_a_change_runs_the_other_notebooks_again(tiny, project, capsys):
    def ran():
        run_study(tiny(heads="ce"))
        return "03_evaluation" in capsys.readouterr().err

    assert [ran(), ran()] == [True, False]
    (metrics := tiny().folder / "metrics.csv").unlink()
    assert ran() and metrics.is_file()

    def is_cached():
        return NotebookCache(tiny(heads="ce")).chapters().is_valid()

    assert is_cached()
    book = tiny(heads="ce")
    files = [project / "notebooks/04_error_analysis.ipynb", project / "my_parts.py"]
    for file in [*files, book.runs[0].folder / "run.json", book.folder / "grader/grader.json"]:
        file.write_bytes((original := file.read_bytes()) + b" ")
        assert not is_cached()
        file.write_bytes(original)
    assert is_cached()
    save_noise(project.parent / "own/banana/Mushy/a.png", 0)  # left out, but the report names it
    assert not is_cached()


def test_no_notebook_uses_anything_deprecated(done):
    for copy in done[0].folder.rglob("*.ipynb"):
        assert not re.findall(r"(?:Deprecation|Future|Pandas\d)Warning.*", copy.read_text("utf-8"))


def test_a_study_leaves_no_locks_or_drafts(done):
    assert not [*done[0].folder.rglob("*.lock"), *done[0].folder.rglob("*.partial")]


def test_a_narrowed_run_and_a_new_photo_leave_the_results_as_they_are(
    tiny, kernel, tmp_path, capsys
):
    def saved():
        names = ("metrics.csv", "report.html", "grader/grader.json", "heads.safetensors")
        return [(book.folder / name).read_bytes() for name in names]

    def notebook(chapter, **parameters):
        parameters = {"study": book.options.study, "out": str(book.options.out)} | parameters
        execute(kernel, notebook_file(chapter), copy := tmp_path / "copy.ipynb", parameters, print)
        return copy.read_text("utf-8")

    run_study(book := tiny(heads="ce", seeds="1,2"))
    before = saved()
    narrowed = run_study(tiny(heads="ce", seeds=2)).parent
    assert narrowed == book.folder / "narrowed/heads-ce_seeds-2"
    assert "stay as they are" in capsys.readouterr().err
    assert [Grader.load(folder).spec.members for folder in (book.folder, narrowed)] == [2, 1]
    assert pd.read_csv(narrowed / "metrics.csv")["seed"].tolist() == [2]
    for chapter in ("03_evaluation", "05_demo"):
        assert "stay as they are" in notebook(chapter, heads="ce", seeds=1)
    assert saved() == before

    save_noise(tmp_path / "own/banana/Ripe/new.png", 0)
    for chapter in CHAPTERS[2:6]:
        assert "One new photo awaits training" in notebook(chapter, heads="ce", seeds="1,2")
    assert saved() == before


def test_notebooks_share_a_process_but_no_variables(kernel, tmp_path):
    def run(code):
        cells, file = [nbformat.v4.new_code_cell(code)], tmp_path / "one.ipynb"
        language = {"language_info": {"name": "python"}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=language), file)
        execute(kernel, file, tmp_path / "copy.ipynb", {}, print)
        return nbformat.read(tmp_path / "copy.ipynb", 4).cells[-1].outputs[0].text.split()

    program = "import os; print(os.getpid(), 'kept' in dir(), len(In)); kept = 1"
    first, second = run(program), run(program)
    assert first == second and second[1] == "False"
    kernel.stop()
    assert not psutil.pid_exists(int(second[0]))


def test_the_kill_changed_no_prediction(done, tmp_path):
    book, _ = done
    undisturbed = open_workbook(study=book.options.study, out=tmp_path, prepare=False).runs[0]
    train(undisturbed)
    assert (undisturbed.probabilities() == book.runs[0].probabilities()).all()


def test_the_report_leads_with_notices_and_findings(done):
    book, outputs = done
    page = report(book)
    headings = [heading.get_text() for heading in page.select("h2")]
    assert headings[-9:-7] == ["Findings", "Contents"] and headings[-1] == "Appendix"
    assert len(page.select("nav > ol > li")) == 6
    for words, place in {"drawings": ".notice", "is absent": "#notes", "Mushy": "#notes"}.items():
        assert words in page.select_one(place).get_text() and words in outputs[0]
    assert "Mushy" not in page.select_one(".notice").get_text()
    assert "lost: absent" in page.main.get_text()
    first_table = page.select_one("#findings table").get_text()
    assert all(
        f"{mae:.3f}" in first_table for mae in pd.read_csv(book.folder / "metrics.csv")["mae"]
    )
    assert all(page.find(id=link["href"][1:]) for link in page.select("nav a, .links a[href^='#']"))


def test_the_report_holds_no_code_logs_paths_or_injected_markup(done):
    page = report(done[0])
    assert page.h1.get_text() == "Tiny <b>study</b>"
    assert not page.select("script, pre, progress, img[src=x]")
    assert page.select("math") and "$" not in page.get_text()
    assert str(done[0].folder.parent) not in str(page)


def test_no_photos_keeps_only_the_charts(done, tmp_path):
    shutil.copytree(done[0].folder, tmp_path / "tiny")
    book = open_workbook(study=done[0].options.study, out=tmp_path, prepare=False)
    write_report(book, photos=False)
    assert "data:image/jpeg" in str(report(done[0]))
    assert {image["src"].split(";")[0] for image in report(book).select("img")} == {
        "data:image/svg+xml"
    }


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
@pytest.mark.parametrize("width", [360, 1280])
def test_the_report_fits_the_screen_and_fetches_nothing(done, width):
    address, requested = (done[0].folder / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        page.on("request", lambda request: requested.append(request.url))
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert len([url for url in requested if not url.startswith("data:")]) == 1


def papermill(folder, chapter, **parameters):
    flags = [word for name, value in parameters.items() for word in ("-p", name, value)]
    arguments = [
        notebook_file(chapter),
        "copy.ipynb",
        "-p",
        "study",
        "tiny.toml",
        "-p",
        "out",
        "out",
    ]
    return finish(start("-m", "papermill", *arguments, *flags, cwd=folder))


def test_training_works_by_itself_and_evaluation_names_what_is_left(tiny, tmp_path):
    status, output = papermill(tmp_path, "02_training", head="coral", seed=1, quick="false")
    assert status == 0, output
    assert [run.finished for run in tiny().runs] == [False, True]
    status, output = papermill(tmp_path, "03_evaluation")
    assert status == 0, output
    assert "has run for them: ce-seed1" in (tmp_path / "copy.ipynb").read_text("utf-8")


def test_a_kernel_that_died_is_named(kernel, tmp_path):
    cells = [nbformat.v4.new_code_cell(code) for code in ("import os; os._exit(1)", "1")]
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}}),
        tmp_path / "dies.ipynb",
    )
    with pytest.raises(WorkbookError, match="kernel died"):
        execute(kernel, tmp_path / "dies.ipynb", tmp_path / "copy.ipynb", {}, print)


@pytest.mark.parametrize("count", [2, 10])
def test_the_worked_examples_hold_for_any_number_of_grades(kernel, tiny, tmp_path, count):
    study, grades = tmp_path / "tiny.toml", json.dumps([f"${k}$" for k in range(count)])
    study.write_text(study.read_text().replace(json.dumps(GRADES), grades))
    parameters = {"study": str(study), "out": str(tmp_path / "out"), "head": "corn", "seed": 1}
    execute(kernel, notebook_file("02_training"), tmp_path / "copy.ipynb", parameters, print)
    assert tiny(heads="corn").runs[0].probabilities().shape[1] == count


def test_a_misspelt_parameter_is_refused(tiny, tmp_path):
    status, output = papermill(tmp_path, "02_training", sed=7)
    assert status and "Unknown parameter 'sed'. Choose from: study, head, seed" in output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("chapter", CHAPTERS[2:6])
def test_a_notebook_without_input_says_what_to_run_and_where_its_copy_is(
    kernel, tiny, tmp_path, chapter
):
    parameters = {"study": str(tmp_path / "tiny.toml"), "out": str(tmp_path)}
    with pytest.raises(WorkbookError, match="Run 02_training first") as failure:
        execute(kernel, notebook_file(chapter), tmp_path / "copy.ipynb", parameters, print)
    assert str(failure.value).splitlines()[1:] == [
        f"The executed copy is {tmp_path / 'copy.ipynb'}"
    ]


def test_a_table_keeps_the_rows_of_a_section_together():
    rows = pd.DataFrame({"set": ["real", "drawn", "real", "drawn"], "score": [4, 3, 2, 1]})
    assert table(rows, sections="set").data["score"].tolist() == [4, 2, 3, 1]


def test_every_notebook_has_its_colab_route_and_set_up():
    assert finish(start(ROOT / "scripts/stamp_colab.py", "--check", cwd=ROOT)) == (0, "")


@pytest.mark.parametrize("chapter", ["00_start_here", *CHAPTERS])
def test_source_notebooks_hold_no_outputs(chapter):
    assert not any(cell.get("outputs") for cell in nbformat.read(notebook_file(chapter), 4).cells)


def test_the_wheel_runs_in_an_empty_folder_with_no_network(tmp_path):
    assert (
        finish(start("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT))[0] == 0
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (empty := tmp_path / "empty").mkdir()

    def ripeness(*arguments):
        program = "from ripeness_utils.cli import app; app()"
        return finish(
            start("-c", program, *arguments, cwd=empty, PYTHONPATH=str(tmp_path / "site"))
        )

    status, output = ripeness("run", "--quick", "--heads", "coral")
    assert status == 0 and "no real source could be had" in output, output
    assert "no real source could be had" in (
        empty / "reports/sketchbook-quick/report.html"
    ).read_text("utf-8")
    assert ripeness("init", "mine")[0] == 0
    assert len(list(empty.glob("mine/notebooks/*.ipynb"))) == len(CHAPTERS)
