"""Text, tables and rows of pictures that look alike in JupyterLab, Colab and the report.

`Markup.format` escapes what it is given, so users' file names and captions stay text.
"""

import base64
from collections.abc import Iterable, Sequence

import pandas as pd
from bs4 import BeautifulSoup, Tag
from IPython.display import HTML
from markupsafe import Markup, escape
from pandas.io.formats.style import Styler

NO_MATHS = "tex2jax_ignore mathjax_ignore"  # or JupyterLab reads a name's dollar signs as maths


def parse(html: str) -> Tag:
    """Of one element. What follows a closing tag too many goes inside it."""
    first, *rest = BeautifulSoup(html, "html.parser").contents
    assert isinstance(first, Tag)
    first.extend(rest)
    return first.extract()


def show(*pieces: Markup) -> HTML:
    return HTML(Markup('<div class="{}">{}</div>').format(NO_MATHS, join(pieces)))


def join(pieces: Iterable[Markup | str], between: str = "") -> Markup:
    return Markup(between).join(pieces)


def say(*paragraphs: str) -> HTML:
    return show(*(Markup("<p>{}</p>").format(text) for text in paragraphs))


def bullets(items: Iterable[str]) -> Markup:
    return Markup("<ul>{}</ul>").format(join(Markup("<li>{}</li>").format(item) for item in items))


def itemise(items: Iterable[str]) -> HTML:
    return show(bullets(items))


def conclude(lines: Sequence[str]) -> HTML:
    """The first line in bold, and the others as a list below it."""
    return show(Markup("<p><strong>{}</strong></p>").format(lines[0]), bullets(lines[1:]))


def notice(lines: Sequence[str]) -> Markup:
    style = "border-left:4px solid #E69F00;background:#E69F0022;padding:.3em .9em;margin:.8em 0"
    paragraphs = join(Markup('<p style="margin:.4em 0">{}</p>').format(line) for line in lines)
    return (
        Markup('<div class="notice" style="{}">{}</div>').format(style, paragraphs)
        if lines
        else Markup()
    )


def image(data: bytes, kind: str, alt: str, style: str = "") -> Markup:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return Markup('<img src="{}" alt="{}" style="max-width:100%;{}">').format(source, alt, style)


def figure(caption: str, panels: Iterable[Markup]) -> Markup:
    """Pictures stand side by side where there is room, and wrap on a phone."""
    return Markup(
        '<figure style="margin:1.2em 0"><figcaption style="font-weight:600;margin-bottom:.5em">{}'
        '</figcaption><div style="display:flex;flex-wrap:wrap;gap:10px;align-items:flex-start">{}'
        "</div></figure>"
    ).format(caption, join(panels))


def table(
    rows: pd.DataFrame,
    caption: str = "",
    formats: str | dict[str, str] | None = None,
    sections: str | None = None,
    words: Sequence[str] = (),
) -> Styler:
    """`formats` are for its numbers, such as "{:.1%}". The column `sections` groups the rows.

    The first column aligns left, and so do the `words`. The DataFrame is the result's `data`.
    """
    rows = rows.rename_axis(columns=None)
    if sections:
        section_numbers, _ = pd.factorize(rows[sections])  # in the order of their first rows
        rows = rows.iloc[section_numbers.argsort(kind="stable")]
        rows = rows.set_index([sections, pd.RangeIndex(len(rows))]).rename_axis([None, None])
    if isinstance(formats, str):
        formats = dict.fromkeys(rows.select_dtypes("number"), formats)
    left = [k for k, column in enumerate(rows) if k == 0 or column in words]
    styles = {
        "td, th.col_heading": "text-align: right",
        ", ".join(
            [*(f"td.col{k}, th.col_heading.col{k}" for k in left), "th.row_heading"]
        ): "text-align: left",
        "caption": "caption-side: top; text-align: left; font-weight: 600; min-width: 18em",
    }
    return (
        Styler(rows if sections else rows.reset_index(drop=True), cell_ids=False)
        .format(formats, na_rep="–", precision=3, thousands=",", escape="html")
        .format_index(escape="html", axis="index")
        .format_index(escape="html", axis="columns")
        .hide(level=1 if sections else None)
        .set_caption(str(escape(caption)))
        .set_table_attributes(f'class="{NO_MATHS}{" sections" if sections else ""}"')
        .set_table_styles([{"selector": key, "props": value} for key, value in styles.items()])
    )
