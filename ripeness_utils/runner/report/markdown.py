"""Markdown as JupyterLab shows it: GitHub's kind, with formulas."""

import re
from collections.abc import Callable
from html import escape

from markdown_it import MarkdownIt
from math_core import LatexError
from mdit_py_plugins.gfm_autolink import gfm_autolink_plugin
from mdit_py_plugins.tasklists import tasklists_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from .maths import Maths

CODE_OR_FORMULA = re.compile(
    r"""
      (?P<fence>```+|~~~+).*?(?P=fence) | (?P<ticks>`+)(?:(?!\n\s*\n).)+?(?P=ticks)
    | (?P<dollar>\\\\?\$)
    | \$\$(?P<display>.+?)\$\$
    | (?:\\\\\[|\\\[(?=\s))(?P<display_brackets>.+?)\\\\?\]
    | (?P<display_environment>\\begin\{(?P<name>[A-Za-z]+\*?)\}.*?\\end\{(?P=name)\})
    | \\\\?\((?P<inline_brackets>.+?)\\\\?\)
    | \$(?P<inline>(?:\\text\w*\{[^{}$]*\$[^{}]*\}|\\.|[^$\\\n]|\n(?!\s*\n))+?)\$
    """,
    re.DOTALL | re.VERBOSE,
)
# A formula's number between two private-use characters, which Markdown passes on as they are.
PLACEHOLDER = "\ue000{}\ue001"
CODE_OR_PLACEHOLDER = re.compile(r"(?s)<code.*?</code>|<[^>]*>|\ue000(\d+)\ue001")


def highlighted(code: str, language: str, _attributes: str = "") -> str:
    try:
        lexer = get_lexer_by_name(language)
    except ClassNotFound:
        return escape(code)
    return highlight(code, lexer, HtmlFormatter(nowrap=True, noclasses=True))


MARKDOWN = (
    MarkdownIt("commonmark", {"highlight": highlighted, "strikethrough_single_tilde": True})
    .enable(["table", "strikethrough"])
    .use(tasklists_plugin)
    .use(gfm_autolink_plugin)
)


def to_html(source: str, maths: Maths, warn: Callable[[str], None]) -> str:
    """As in JupyterLab, the formulas are set aside first, so that Markdown leaves their `_`,
    `*` and `|` alone."""
    formulas: list[re.Match[str]] = []

    def set_aside(match: re.Match[str]) -> str:
        if match["fence"] or match["ticks"]:
            return match[0]
        formulas.append(match)
        return PLACEHOLDER.format(len(formulas) - 1)

    def as_typed(match: re.Match[str]) -> str:
        return escape(formulas[int(match[1])][0])

    def put_back(match: re.Match[str]) -> str:
        if match[1]:
            return _formula(formulas[int(match[1])], maths, warn)
        return re.sub(PLACEHOLDER.format(r"(\d+)"), as_typed, match[0])  # in code, or in a tag

    if "```mermaid" in source:
        warn("a Mermaid diagram needs a script, so its text is shown. Paste a picture of it")
    html = MARKDOWN.render(CODE_OR_FORMULA.sub(set_aside, source))
    return CODE_OR_PLACEHOLDER.sub(put_back, html)


def _formula(match: re.Match[str], maths: Maths, warn: Callable[[str], None]) -> str:
    kind = str(match.lastgroup)
    if kind == "dollar":
        return "$"
    latex = re.sub(r"\n *> ", "\n", match[kind])  # in a quotation
    try:
        mathml = maths.mathml(latex, display=kind.startswith("display"))
        return mathml.replace("<math", f'<math alttext="{escape(latex)}"', 1)
    except LatexError as error:
        warn(f"a formula is shown as it was typed. {str(error).partition(': ')[2].rstrip('.')}")
        return f"<code>{escape(match[0])}</code>"
