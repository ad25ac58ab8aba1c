"""LaTeX as MathML, which browsers draw themselves, with no script and no network."""

import re

from math_core import LatexToMathML

# What JupyterLab's MathJax takes, in words that math-core knows.
MACROS = {
    "substack": r"\begin{subarray}{c}#1\end{subarray}",
    "mbox": r"\text{#1}",
    "pmb": r"\boldsymbol{#1}",
}
SYNONYMS = {
    r"\\begin\{eqnarray\*?\}": r"\\begin{darray}{rcl}",
    r"\\end\{eqnarray\*?\}": r"\\end{darray}",
    r"\{split\}|\{align(ed)?at\*?\}(\{\d+\})?": "{aligned}",
    r"\{smallmatrix\}": "{matrix}",
    r"\{(equation|align|gather|multline)\}": r"{\1*}",  # only \tag gives a number
    r"\\(?:re)?newcommand\s*\{?(\\[A-Za-z]+)\}?": r"\\def\1{}\\renewcommand{\1}",  # may redefine
    r"\\DeclareMathOperator(\*?)\{(\\[A-Za-z]+)\}\{((?:[^{}]|\{[^{}]*\})*)\}": (
        r"\\def\2{\\operatorname\1{\3}}"
    ),
    r"(\\text\w*)\{([^{}$]*)(?<!\\)\$([^$]+)\$": r"\1{\2}\3\1{",  # a formula inside of text
    r"\\\\\[[\d.]+\w\w\]": r"\\\\",  # room below a row
    r"\\(tiny|small|normalsize|[lL]arge|LARGE|[hH]uge)\b|\\require\{\w+\}": "",
}
NUMBERED = re.compile(r"\\begin\{(equation|align|gather|multline)")


class Maths:
    """One for each notebook, since what `\\newcommand` defines holds in its later cells."""

    def __init__(self) -> None:
        self._converter = LatexToMathML(
            macros=MACROS, global_group=True, allow_unreliable_rendering=True, fancy_error=False
        )

    def mathml(self, latex: str, *, display: bool) -> str:
        """Raises `math_core.LatexError`."""
        for pattern, replacement in SYNONYMS.items():
            latex = re.sub(pattern, replacement, latex)
        if display and r"\\" in latex and r"\begin" not in latex:
            latex = rf"\begin{{gather*}}{latex}\end{{gather*}}"
        if r"\tag" in latex and not NUMBERED.search(latex):
            latex = rf"\begin{{equation*}}{latex}\end{{equation*}}"
        return self._converter.convert_with_global_state(latex, displaystyle=display)
