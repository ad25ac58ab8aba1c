"""Small HTML pieces that look alike in JupyterLab, Colab and the report.

`Markup.format` escapes what it is given, so users' file names and captions stay text.
"""

import base64
from collections.abc import Iterable, Sequence

import pandas as pd
from IPython.display import HTML
from markupsafe import Markup


def show(*pieces: Markup) -> HTML:
    # The classes stop JupyterLab from reading a caption's dollar signs as maths.
    return HTML(Markup('<div class="tex2jax_ignore mathjax_ignore">{}</div>').format(join(pieces)))


def join(pieces: Iterable[Markup | str], between: str = "") -> Markup:
    return Markup(between).join(pieces)


def say(*paragraphs: str) -> HTML:
    return show(*(Markup("<p>{}</p>").format(text) for text in paragraphs))


def bullets(items: Iterable[str]) -> Markup:
    return Markup("<ul>{}</ul>").format(join(Markup("<li>{}</li>").format(item) for item in items))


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
    """Panels stand side by side where there is room, and wrap on a phone."""
    return Markup(
        '<figure style="margin:1.2em 0"><figcaption style="font-weight:600;margin-bottom:.5em">{}'
        '</figcaption><div style="display:flex;flex-wrap:wrap;gap:10px;align-items:flex-start">{}'
        "</div></figure>"
    ).format(caption, join(panels))


def table(
    rows: pd.DataFrame, caption: str = "", sections: str | None = None, words: bool = False
) -> HTML:
    """Numbers align right, `words` left. The column `sections` becomes headings."""
    columns = [column for column in rows.columns if column != sections]

    def line(tag: str, values: Iterable[object]) -> Markup:
        cell = Markup('<{0} style="text-align:{1}">{2}</{0}>')
        cells = (
            cell.format(tag, "left" if words or not i else "right;padding-left:.8em", v)
            for i, v in enumerate(values)
        )
        return Markup("<tr>{}</tr>").format(join(cells))

    body = []
    for heading, part in rows.groupby(sections, sort=False) if sections else [("", rows)]:
        if heading:
            across = Markup(
                '<tr class="section"><th colspan="{}" style="text-align:left">{}</th></tr>'
            )
            body.append(across.format(len(columns), heading))
        body += [line("td", values) for values in part[columns].dropna(how="all").to_numpy(object)]
    frame = Markup(
        '<div style="overflow-x:auto"><table><thead>{}</thead><tbody>{}</tbody></table></div>'
    ).format(line("th", columns), join(body))
    return show(figure(caption, [frame]))
