"""Where things are, whichever folder a notebook or command was started in."""

import ast
import re
from pathlib import Path

import nbformat

from ..common.errors import WorkbookError
from ..common.files import write_text
from ..study import BUILT_IN, Study, load_study

PACKAGE = Path(__file__).resolve().parents[1]
PARTS_TEMPLATE = Path(__file__).with_name("my_parts.py.in")
CHAPTERS = (
    "01_data_mapping",
    "02_training",
    "03_evaluation",
    "04_error_analysis",
    "05_demo",
    "06_trust",
    "07_new_sources",
    "08_backgrounds",
    "09_paper",
    "10_days",
    "11_ablation",
    "12_your_photos",
    "13_cross_validation",
)
TRAINING, NEW_SOURCES, BACKGROUNDS, PAPER, DAYS, ABLATION = CHAPTERS[1], *CHAPTERS[6:11]
START, CROSS_VALIDATION = "00_start_here", CHAPTERS[12]
NUMBERED = re.compile(r"(?P<number>\d\d?)[-_. ]+(?P<words>.+)")
COPY = re.compile(r"(-checkpoint|-Copy\d+| [Cc]opy( \d+)?| \(\d+\)|\.nbconvert)$")
ADDED_TAG = "added-parameters"
INJECTED_TAGS = {"injected-parameters", ADDED_TAG}  # of the cells that only an executed copy has
# The first line of each notebook's parameters, as its JSON spells it.
STUDY_LINE = re.compile(r'(?m)^ *"study = .*\\n",$')
OWN_STUDY_LINE = (
    r"""    "study = \"my_study.toml\"  # your own; or the name of a built-in one\n","""
)


def chapters_of(study: Study) -> list[str]:
    """The shipped notebooks that make up its report."""
    chapters = list(CHAPTERS[:6])
    if study.folds:
        chapters.append(NEW_SOURCES)
    if study.cells:
        chapters.append(ABLATION)
    chapters += study.extras
    if study.days:
        chapters.append(DAYS)
    return chapters


def own_chapters() -> list[str]:
    """The numbered notebooks that the user added, less the copies that programs leave behind."""
    names = sorted(file.stem for file in (project_folder() / "notebooks").glob("*.ipynb"))
    numbered = (name for name in names if NUMBERED.fullmatch(name) and not COPY.search(name))
    return [name for name in numbered if name not in (START, *CHAPTERS)]


def report_chapters(study: Study) -> list[str]:
    """Each of the user's own follows the last chapter whose number is no higher."""
    chapters = chapters_of(study)
    for own in own_chapters():
        earlier = (k for k, name in enumerate(chapters, start=1) if _number(name) <= _number(own))
        chapters.insert(max(earlier, default=0), own)
    return chapters


def _number(chapter: str) -> int:
    return int(NUMBERED.sub(r"\g<number>", chapter))


def read_notebook(file: Path) -> nbformat.NotebookNode:
    try:
        return nbformat.read(file, 4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise WorkbookError(f"Cannot read the notebook {file}: {error}") from None


def results_name(study: str, *, quick: bool) -> str:
    return f"{study}-quick" if quick else study


def assigned(cell: str) -> list[str]:
    """The names that a cell of parameters sets."""
    names = (node for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _is_project(folder: Path) -> bool:
    return (folder / "notebooks" / f"{TRAINING}.ipynb").is_file()


def project_folder() -> Path:
    """The workbook that we are inside of, else the clone that this code runs from, else here."""
    here = Path.cwd()
    return next(filter(_is_project, [here, *here.parents, PACKAGE.parent]), here)


def notebook_file(chapter: str) -> Path:
    """The project's own copy, which its user may have edited, else the one that we ship."""
    own = project_folder() / "notebooks" / f"{chapter}.ipynb"
    return own if own.is_file() else shipped_file(chapter)


def shipped_file(chapter: str) -> Path:
    """In the package if it was installed from a wheel, and beside it in a clone."""
    copies = (folder / "notebooks" / f"{chapter}.ipynb" for folder in (PACKAGE, PACKAGE.parent))
    return next(filter(Path.is_file, copies))


def locate(path: Path | str) -> Path:
    """JupyterLab starts kernels in notebooks/, but people write paths from the project's folder."""
    path, project = Path(path).expanduser(), project_folder()
    in_notebooks = Path.cwd() == project / "notebooks"
    from_project = not path.exists() and (in_notebooks or (project / path).exists())
    return (project / path if from_project else path).resolve()


def study_file(name: str) -> Path:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name.endswith(".toml") and locate(name).is_file():
        return locate(name)
    raise WorkbookError(
        f"Unknown study {name!r}. Choose from: {', '.join(BUILT_IN)}, or the path of a .toml file."
    )


def init_project(folder: Path, study: str) -> None:
    copies = {folder / "notebooks" / f"{name}.ipynb": shipped_file(name) for name in CHAPTERS}
    copies[folder / "my_study.toml"] = study_file(study)
    own_parts = study_file(study).with_name("my_parts.py")
    copies[folder / "my_parts.py"] = own_parts if own_parts.is_file() else PARTS_TEMPLATE
    if taken := [str(file) for file in copies if file.exists()]:
        raise WorkbookError(
            f"Nothing was copied, since these would be overwritten: {', '.join(taken)}."
        )
    # The other notebooks keep their built-in studies.
    own = {*CHAPTERS[:6], ABLATION, *chapters_of(load_study(study_file(study)))}
    for name in ("notebooks", "data/self_collected"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for file, original in copies.items():
        text = original.read_text(encoding="utf-8")
        if file.stem in own:
            text = STUDY_LINE.sub(lambda _: OWN_STUDY_LINE, text, count=1)
        write_text(file, text)
