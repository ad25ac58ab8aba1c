"""A short report, written straight from Python: one HTML file that needs no network."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from markupsafe import Markup
from matplotlib.axes import Axes
from pandas.io.formats.style import Styler

from .files import write_text
from .html import bullets, image, join, notice, parse
from .html_tables import fit_tables

STYLE = Path(__file__).with_name("report.css")  # a study's report has it too
PAGE = Markup("""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<header><p class="about">{about}</p><h1>{title}</h1></header>
{body}
</body>
</html>
""")


def write_page(
    file: Path,
    title: str,
    about: str,
    notices: Sequence[str],
    sections: Mapping[str, Sequence[Any]],
    reading: Sequence[str],
) -> None:
    """A section holds what a notebook's cell would show. `reading` says how the files were read."""
    body = [notice(notices)]
    for heading, pieces in sections.items():
        if pieces:
            body += [Markup("<h2>{}</h2>").format(heading), *map(_as_html, pieces)]
    if reading:
        body.append(
            Markup('<h2>How your files were read</h2><div class="about">{}</div>').format(
                bullets(reading)
            )
        )
    style = Markup(STYLE.read_text("utf-8"))
    write_text(file, PAGE.format(title=title, about=about, style=style, body=join(body, "\n")))


def _as_html(piece: Any) -> Markup:
    if isinstance(piece, Styler):
        fit_tables(html := parse(f"<div>{piece.to_html()}</div>"))
        return Markup(html)
    if not isinstance(piece, Axes):
        return Markup(piece.data)
    figure: Any = piece.figure
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    plt.close(figure)
    picture = image(svg.getvalue(), "svg+xml", figure.get_suptitle())
    return Markup('<figure class="chart">{}</figure>').format(picture)
