"""The report, from notebooks that are made in memory. Nothing is trained."""

import base64
import csv
import io
import shutil
import subprocess
import uuid

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import save_noise
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image
from playwright.sync_api import BrowserType, Error, sync_playwright
from typer.testing import CliRunner

from ripeness_utils.cli import app
from ripeness_utils.common.errors import WorkbookError
from ripeness_utils.common.html import figure, say, table
from ripeness_utils.data.gallery import tile
from ripeness_utils.runner import project as places
from ripeness_utils.runner.batch import run_study
from ripeness_utils.runner.execute import execute_own
from ripeness_utils.runner.notebook_cache import NotebookCache
from ripeness_utils.runner.report import write_report
from ripeness_utils.runner.report.cells import cells_of, hidden_tags, shown
from ripeness_utils.study import BUILT_IN, load_study

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
EVALUATION = "03_evaluation"


def text(source, *tags, **fields):
    return new_markdown_cell(source, metadata={"tags": list(tags)}, **fields)


def code(source, *outputs, tags=()):
    return new_code_cell(source, outputs=list(outputs), metadata={"tags": list(tags)})


def shows(html, *tags):
    return code("show()", displayed("text/html", html), tags=[*tags, "hide-code"])


def displayed(kind, data):
    return new_output("display_data", {kind: str(data)})


def printed(words, stream="stdout"):
    return new_output("stream", name=stream, text=words)


def chart(*tags, pixels=False):
    axes = (drawing := Figure(figsize=(2, 1))).subplots()
    axes.imshow([[0, 1]]) if pixels else axes.plot([0, 1])
    drawing.savefig(svg := io.StringIO(), format="svg")
    return code("plot()", displayed("image/svg+xml", svg.getvalue()), tags=tags)


def png():
    Image.new("RGB", (30, 20), "red").save(content := io.BytesIO(), "PNG")
    return base64.b64encode(content.getvalue()).decode()


def pasted(*tags):
    attachments = {"my image.png": {"image/png": png()}}
    return text("![](attachment:my%20image.png)", *tags, attachments=attachments)


def photos(*tags):
    return shows(figure("Fruit #1 $", [tile(Image.new("RGB", (9, 9), "red"), ["*Ripe"])]), *tags)


@pytest.fixture
def book(tiny, project):
    return tiny(heads="ce")


@pytest.fixture
def report(book, project):
    """Takes the cells of 03, or those of several chapters, as if they had been executed."""

    def write(*cells, chapters=None, photos=True, **options):
        chapters = {EVALUATION: list(cells)} | (chapters or {})
        for name in chapters.keys() - set(places.CHAPTERS):
            nbformat.write(new_notebook(), project / f"notebooks/{name}.ipynb")
        for name in places.report_chapters(book.study):
            folder = book.runs[0].folder if name == places.TRAINING else book.folder
            folder.mkdir(parents=True, exist_ok=True)
            nbformat.write(new_notebook(cells=chapters.get(name, [])), folder / f"{name}.ipynb")
        file = write_report(book, photos=photos, **options)
        return BeautifulSoup(file.read_text("utf-8"), "html.parser")

    return write


def texts(page, selector):
    return [" ".join(each.get_text().split()) for each in page.select(selector)]


def names(folder):
    return sorted(file.name for file in folder.iterdir())


def test_pasted_and_local_pictures_are_embedded(report, project):
    save_noise(project / "my diagram.png", 0)
    local = text('![](../my%20diagram.png) and <img src="../my diagram.png" width="12">')
    pictures = report(pasted(), local).select("img")
    contents = [base64.b64decode(picture["src"].split(",")[1]) for picture in pictures]
    assert contents == [base64.b64decode(png()), *[(project / "my diagram.png").read_bytes()] * 2]
    assert pictures[2]["width"] == "12"


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("../lost.png", "No such file"),
        ("attachment:lost.png", "no such attachment"),
        ("../my_study.toml", "not a whole PNG"),
        ("http://localhost/a.png", "save the picture"),
    ],
)
def test_a_picture_that_cannot_be_had_names_its_cell_before_training(book, project, address, cause):
    cells = [text("# Mine"), text(f"As you see: ![]({address})")]
    nbformat.write(new_notebook(cells=cells), project / "notebooks/13_mine.ipynb")
    with pytest.raises(WorkbookError, match=f"13_mine.ipynb, cell 2 .“As you see.*{cause}"):
        run_study(book)
    assert not book.runs[0].trained


FORMULAS = [
    r"$$\begin{aligned} a&=1\\ b&=2\end{aligned}$$",
    "\\begin{align}\na&=1\\\\[4pt]\n\nb&=2\n\\end{align}",
    r"\begin{eqnarray} a&=&1\\ b&=&2\end{eqnarray}",
    r"\begin{equation}\begin{split} a&=1\\ b&=2\end{split}\end{equation}",
    r"\begin{alignat*}{1} a&=1\\ b&=2\end{alignat*}",
    r"\\[\begin{gathered} a=1\\ b=2\end{gathered}\\]",
    r"$$a=1 \\ b=2$$",
    "a$=$1$b$=2",
    "> $$\n> a=1\n> b=2\n> $$",
    r"$a=1$\(b\)\\(=2\\)",
    r"$\newcommand{\R}[1]{#1=}\DeclareMathOperator*{\b}{b}$ $\R{a}1\b=2$",
    r"$\text{a$=1$b}\mbox{=}\substack{2}$",
]


def test_maths_in_every_spelling(report, capsys):
    page = report(*map(text, FORMULAS))
    found = ["".join(filter(str.isascii, each)).replace(" ", "") for each in texts(page, ".prose")]
    assert found == ["a=1b=2"] * len(FORMULAS)
    assert [len(page.select(".prose")[k].select("mtr")) for k in (0, 1, 6)] == [2, 2, 2]
    assert not capsys.readouterr().err


def test_a_command_holds_in_later_cells_and_a_bad_formula_is_named(report, capsys):
    page = report(text(r"$\newcommand{\mine}{z}$"), text(r"$$\mine\tag{7}$$ $\mien<$"))
    assert texts(page, "math") == ["z(7)"] and texts(page, ".prose code") == [r"$\mien<$"]
    assert "03_evaluation.ipynb, cell 2" in capsys.readouterr().err


MARKDOWN = r"""
Costs \$5 or \\$6, ~~not~~ `$x$`, \[1\] at https://example.org/$a$ in train.py
| a | b |
|---|--:|
| $|x|$ | *$y*z$* |

- [x] done
- [ ] open

```python
print("$x$ <b>")
```

    indented $x$
"""


@pytest.mark.parametrize("as_output", [False, True])
def test_markdown_is_read_as_jupyterlab_reads_it(report, as_output):
    page = report(code("m", displayed("text/markdown", MARKDOWN)) if as_output else text(MARKDOWN))
    assert texts(page, ".prose > p")[0].startswith("Costs $5 or $6, not $x$, [1] at")
    assert texts(page, ".prose s") == ["not"] and len(page.select(".prose a")) == 1
    assert texts(page, "td:has(math)") == ["|x|", "y∗z"] and page.select("td > em > math")
    assert [box.has_attr("checked") for box in page.select("li input")] == [True, False]
    assert texts(page, ".prose pre") == ['print("$x$ <b>")', "indented $x$"]
    assert page.select(".prose pre span[style]")


def test_html_can_neither_run_nor_swallow_the_next_cell(report, capsys):
    loose = '</div><script>1</script><style>p{}</style><b onclick="f()">bold'
    page = report(text(loose), text("plain"))
    assert not page.select("script, [onclick], body style") and texts(page, "b") == ["bold"]
    assert "<script> is left out" in capsys.readouterr().err


def test_own_notebooks_take_their_numbers_places(project):
    for name in (
        *("00_intro", "3 more", "11-hard-copy", "00_start_here", "notes", "2027_plan"),
        *("03_more", "11_discussion"),
        *("03_evaluation-Copy1", "03_evaluation copy", "11_discussion-checkpoint"),
    ):
        (project / f"notebooks/{name}.ipynb").touch()
    order = places.report_chapters(load_study(BUILT_IN["ripeness"]))
    shipped = [*places.CHAPTERS[:7], places.DAYS]
    after_03, last = ["03_more", "3 more"], ["11-hard-copy", "11_discussion"]
    assert order == ["00_intro", *shipped[:3], *after_03, *shipped[3:], *last]


@pytest.mark.parametrize("first", [[], [code("study = None", tags=["parameters"])]])
def test_an_own_notebook_runs_in_its_folder_with_the_runs_parameters(book, report, project, first):
    source = "print(study, quick, open('../my_study.toml').name)"
    drawing = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"
    notebook = project / "notebooks/13_our_view.ipynb"
    nbformat.write(new_notebook(cells=[*first, code(source), code(drawing)]), notebook)
    execute_own(notebook, copy := project / "copy.ipynb", {"study": "mine", "quick": True})
    page = report(chapters={notebook.stem: nbformat.read(copy, 4).cells}, photos=False)
    assert texts(page, ".chapter > h2")[-1] == "Our view"
    assert texts(page, "pre")[:2] == [source, "mine True ../my_study.toml"]
    assert len(page.select("pre")) == 3 and len(page.select(".chart img")) == 1


def test_a_broken_notebook_is_named(book, project):
    (project / "notebooks/13_mine.ipynb").write_text("<<<<<<<")
    with pytest.raises(WorkbookError, match=r"Cannot read the notebook .*13_mine"):
        run_study(book)


@pytest.mark.parametrize("authors", ['["First <b>", "Second"]', '"First <b>, Second"'])
def test_authors_and_course_are_on_the_title_block_and_run_nothing_again(tiny, tmp_path, authors):
    before, study = tiny(), tmp_path / "tiny.toml"
    study.write_text(f'authors = {authors}\ncourse = "CS 1"' + study.read_text())
    after = tiny()
    assert [run.key for run in after.runs] == [run.key for run in before.runs]
    assert NotebookCache(after).chapters() == NotebookCache(before).chapters()
    for name in places.report_chapters(after.study):
        for folder in (after.folder, *(run.folder for run in after.runs)):
            folder.mkdir(parents=True, exist_ok=True)
            nbformat.write(new_notebook(), folder / f"{name}.ipynb")
    page = BeautifulSoup(write_report(after, photos=True).read_text("utf-8"), "html.parser")
    assert texts(page, ".authors") == ["First <b>, Second"] and "CS 1" in page.header.get_text()


def shipped_cells():
    """Each code cell shows something, as if it had run."""
    cells = nbformat.read(places.shipped_file(EVALUATION), 4).cells
    for cell in cells:
        if cell.cell_type == "code":
            cell.outputs = [displayed("text/html", "<p>result</p>")]
    return cells


def test_only_ones_own_cells_show_their_code(report):
    cells = shipped_cells()
    for cell in cells:
        cell.source += "\n"  # edited, but still the workbook's
    outputs = printed("\x1b[1m<one>\n"), printed("half\rtwo\n"), printed("/a/path", "stderr")
    cells[1:1] = [code("print(a < b)", *outputs), code("x", displayed("text/plain", "3"))]
    assert texts(report(*cells), "pre") == ["print(a < b)", "<one> two", "x", "3"]


def test_in_a_clone_too_a_new_cell_is_ones_own(report, project, monkeypatch):
    cells = [*shipped_cells(), code("x", displayed("text/plain", "3")), code("y", printed("4"))]
    cells[-2].id = str(uuid.uuid4())
    nbformat.write(new_notebook(cells=cells), project / f"notebooks/{EVALUATION}.ipynb")
    monkeypatch.setattr(places, "PACKAGE", project / "ripeness_utils")
    assert texts(report(*cells), "pre") == ["x", "3", "y", "4"]


def test_exercise_work_stays_out_unless_asked_for(report, capsys):
    cells = shipped_cells()
    first, *_, last = (k for k, c in enumerate(cells) if "exercise" in c.metadata.get("tags", []))
    copied = cells[last].source.split("```python\n")[1].split("```")[0]
    cells.insert(last + 1, text("## My conclusion"))
    cells[first + 1 : first + 1] = [code("1 + 1", printed("work-1")), text("work-2")]
    cells += [code(f"{copied}\nprint(1)", printed("work-3")), code("2", printed("my result"))]
    without = report(*cells).get_text()
    assert "work-" not in without and "my result" in without and "My conclusion" in without
    assert "left out 3 cells of exercise work" in capsys.readouterr().err
    exercises = report(*cells, exercises=True).main.get_text().partition("Exercises")[2]
    assert all(f"work-{k}" in exercises for k in (1, 2, 3)) and copied in exercises


def test_work_at_the_end_of_a_notebook_is_never_part_of_its_answer(report):
    cells = shipped_cells()
    last = max(k for k, cell in enumerate(cells) if "exercise" in cell.metadata.get("tags", []))
    cells[last].source += " work-1"
    cells.insert(last + 1, text("## My answer to 3\n\nwork-2"))
    cells += [code("x", displayed("text/plain", "<mine>")), text("Exercise 1: my try")]
    cells += [code("1", printed("work-3")), text("### Conclusion"), text("My last word")]
    page = report(*cells).main.get_text()
    assert "work-" not in page and "My last word" in page
    assert "<mine>" in page.partition("Further work")[2]
    page = report(*cells, exercises=True).main.get_text()
    assert all(f"work-{k}" in page for k in (1, 2, 3))


def test_a_picture_on_its_own_line_is_a_figure(report, project):
    save_noise(project / "a.png", 0)
    picture = "![](../a.png)"
    lines = f"Our rig:\n{picture}\nIts lamp", '<center><img src="../a.png"></center>'
    page = report(*map(text, [*lines, f"An icon {picture} in a sentence"]))
    assert (len(page.select("figure img")), len(page.select("img"))) == (2, 3)


def test_a_formula_in_a_table_is_saved_as_it_was_typed(report, book):
    report(text("| $x^2$ | b |\n|---|---|\n| $\\frac{1}{2}$ 5% | -5.0e-02 |"))
    saved = (book.folder / "tables/report-table-01.csv").read_text()
    assert saved.splitlines() == ["$x^2$,b", r"$\frac{1}{2}$ 5%,-0.050"]
    assert r"$\frac{1}{2}$ 5\% &" in (book.folder / "tables/report-table-01.tex").read_text()


def test_the_abstract_is_one_paragraph_in_chapter_order(book, report):
    chapters = {"01_data_mapping": [shows(say("One <i>.", "Two.").data, "abstract")]}
    page = report(shows(say("Three.").data, "abstract"), chapters=chapters)
    assert texts(page, "#abstract p") == ["One <i>. Two. Three."]
    assert "Three." not in page.main.get_text()


@pytest.mark.parametrize("has_headline", [False, True])
def test_a_headline_takes_the_place_of_the_leads(report, has_headline):
    later = [text("better", "finding", "headline")] if has_headline else []
    chapters = {"05_demo": [*later, text("plain", "finding")]}
    page = report(text("first", "finding", "lead"), chapters=chapters)
    assert texts(page, "#findings p") == ["plain", "better" if has_headline else "first"]
    assert "first" in texts(page, "main p")


def test_only_one_chapters_headlines_are_shown(report, book):
    book.study.extras.extend([places.DAYS, places.PAPER, places.ABLATION])
    chapters = {name: [text(name, "finding", "headline")] for name in book.study.extras}
    assert texts(report(chapters=chapters), "#findings p") == [places.PAPER]


def test_numbers_follow_the_reading_order_and_a_finding_keeps_its_own(report, book):
    scores = table(pd.DataFrame({"a": [1]}), "Scores").to_html()
    page = report(shows(scores, "appendix"), chart(), chart("finding"), text("|a|\n|-|\n|1|"))
    assert texts(page, "figcaption") == ["Figure 1", "Figure 2", "Figure 1"]
    assert texts(page, "caption") == ["Table 1", "Table 2. Scores"]
    assert not page.select("#findings pre")
    assert len(names(book.folder / "figures")) == len(names(book.folder / "tables")) == 4


def test_an_appendix_cell_moves_and_leaves_a_link(report):
    page = report(
        *(text("# Heads"), text("## Sources\nstays"), text("moved", "appendix")),
        *(text("too", "appendix"), text("## Card\nlong", "appendix")),
    )
    [chapter] = page.select(".chapter:has(#Heads)")
    assert texts(chapter, "h3, p") == [
        *("Sources", "stays", "See appendix A.1."),
        *("Card", "See appendix A.2."),
    ]
    assert texts(page, "#appendix > :is(h3, div, p)")[:7] == [
        *("A.1 Sources", "From chapter 3, Heads", "moved", "too"),
        *("A.2 Card", "From chapter 3, Heads", "long"),
    ]
    assert all(page.find(id=link["href"][1:]) for link in page.select("a"))


def test_the_first_page_links_only_to_what_is_there(report, book):
    def links(*cells, **options):
        return [link["href"] for link in report(*cells, **options).select(".links a")]

    assert links() == []
    (book.folder / "grader.html").touch()
    assert links(text("## Limitations")) == ["#Limitations", "grader.html"]
    assert links(photos=False) == []


def test_figures_are_saved_as_pdf_and_png(report, book):
    report(chart(), photos(), pasted())
    files = sorted((book.folder / "figures").iterdir())
    assert [file.read_bytes()[:4] for file in files] == [b"%PDF", b"\x89PNG"] * 3
    assert Image.open(files[1]).size == (600, 300)
    assert (255, 0, 0) in {colour for _, colour in Image.open(files[5]).convert("RGB").getcolors()}
    files[0].unlink()
    write_report(book, photos=True)
    assert files[0].is_file()


def test_tables_keep_text_as_text_and_numbers_as_numbers(report, book):
    rows = pd.DataFrame({"=name": ["=1+1", r"[a] 5% \input{x} & $_#", "007"]})
    report(shows(table(rows.assign(gap=[-0.5, 1234, None]), "50% ≥ <b>").to_html()))
    saved = (book.folder / "tables/report-table-01.csv").read_text("utf-8-sig")
    assert list(csv.reader(saved.splitlines())) == [
        ["'=name", "gap"],
        ["'=1+1", "-0.500"],
        [rows.iloc[1, 0], "1234.000"],
        ["007", ""],
    ]
    tex = (book.folder / "tables/report-table-01.tex").read_text("utf-8")
    assert tex.isascii() and r"\caption{50\% \ensuremath{\geq}" in tex
    assert r"{[}a] 5\% {\textbackslash}input\{x\} \& \$\_\# & 1,234.000 \\" in tex


def test_a_section_is_a_column_in_csv_and_a_row_in_tex(report, book):
    rows = pd.DataFrame({"set": ["real", "real", "drawn"], "head": list("aba"), "n": [1, 2, 3]})
    report(shows(table(rows, sections="set").to_html()))
    saved = book.folder / "tables/report-table-01.csv"
    assert pd.read_csv(saved).to_numpy().tolist() == rows.to_numpy().tolist()
    assert "b & 2 \\\\\n\\multicolumn{2}{l}{\\emph{drawn}}" in saved.with_suffix(".tex").read_text()


def test_no_photos_leaves_none_behind_and_spares_the_users_files(report, book, capsys):
    hidden = f'<p style="background:url(data:image/png;base64,{png()})">words</p>'
    cells = [photos("photos"), photos(), pasted(), chart(pixels=True), shows(hidden), chart()]
    assert len(report(*cells).select("img")) == 5
    for name in ("figures/figure-01.png", "tables/mine.csv", "report.pdf"):
        (book.folder / name).parent.mkdir(exist_ok=True)
        (book.folder / name).touch()
    page = report(*cells, photos=False)
    assert len(page.select("img")) == 1 and png() not in str(page)
    assert "cell 3" in capsys.readouterr().err and not (book.folder / "report.pdf").exists()
    assert names(book.folder / "tables") == ["mine.csv"]
    theirs, *ours = sorted((book.folder / "figures").iterdir())
    assert theirs.name == "figure-01.png" and len(ours) == 2
    assert Image.open(ours[1]).size == (600, 300)
    assert png() in str(report(pasted("diagram"), photos=False))


@needs_chromium
@pytest.mark.parametrize("width", [360, 1280])
def test_no_column_is_hidden_and_the_contents_are_at_hand(report, book, width):
    wide = pd.DataFrame([[0.123456] * 30] * 40).add_prefix("column")
    nested = wide.iloc[:4, :8].set_index([["a", "a", "b", "b"], ["x" * 200, "y", "x", "y"]])
    tables = [table(wide.iloc[:, :count]).to_html() for count in (2, 5, 6, 30)] + [nested.to_html()]
    report(*map(shows, tables), text("$$" + "x+" * 99 + "$$"), code("x" * 300, printed("y" * 300)))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        page.goto((book.folder / "report.html").as_uri())
        edges = page.locator("td").evaluate_all("c => c.map(c => c.getBoundingClientRect().right)")
        assert min(edges) > 0 and max(edges) <= width
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        headers = [each.is_visible() for each in page.locator("thead").all()]
        assert headers[0] and not headers[3]
        last = page.locator("table").nth(3).locator("td").last
        assert last.evaluate("cell => getComputedStyle(cell, '::before').content") == '"column29"'
        page.evaluate("scrollTo(0, 3000)")
        assert 0 < page.locator(".to-contents").bounding_box()["y"] < 800


@needs_chromium
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_the_pdf_has_page_numbers_and_stays_while_it_is_right(report, book):
    report(text("A line.\n\n" * 40), pdf=True)
    write_report(book, photos=True)
    words = subprocess.check_output(["pdftotext", book.folder / "report.pdf", "-"], text=True)
    pages = words.split("\f")[:-1]
    assert len(pages) > 1 and words.count("A line.") == 40
    assert all(f"{k} of {len(pages)}" in page for k, page in enumerate(pages, start=1))


def test_without_a_browser_pdf_is_refused_at_once(tmp_path, monkeypatch):
    def absent(*_, **__):
        raise Error("Executable doesn't exist")

    monkeypatch.setattr(BrowserType, "launch", absent)
    result = CliRunner().invoke(app, ["run", "--pdf", "--study=sketchbook", f"--out={tmp_path}"])
    assert result.exit_code == 1 and "--pdf needs Chrome" in result.output
    assert not names(tmp_path)


@pytest.mark.parametrize(("study", "has_section"), [("ripeness", True), ("course", False)])
def test_a_report_never_says_which_studies_a_section_is_for(study, has_section):
    cells = list(cells_of("06_trust", places.read_notebook(places.shipped_file("06_trust"))))
    hidden = hidden_tags(load_study(BUILT_IN[study]), photos=True)
    words = " ".join(cell.node.source for cell in shown(cells, hidden, exercises=False))
    assert ("Finding every fruit" in words) == has_section and "applies only" not in words
