"""Numbers for the figures and the tables, in the order in which a reader meets them."""

from bs4 import Tag

from ...common.html import parse


def number_figures(blocks: list[Tag]) -> list[Tag]:
    figures = [each for block in blocks for each in block.select("figure:not(figure figure)")]
    return _numbered(figures, "Figure", "figcaption")


def number_tables(blocks: list[Tag]) -> list[Tag]:
    tables = [each for block in blocks for each in block.select("table:not(:is(figure, td) table)")]
    return _numbered(tables, "Table", "caption")


def caption_of(item: Tag) -> str:
    """Without its number."""
    caption = item.select(":scope > :is(caption, figcaption)")[0]
    return " ".join(list(caption.stripped_strings)[1:])


def _numbered(items: list[Tag], word: str, caption_tag: str) -> list[Tag]:
    for number, item in enumerate(items, start=1):
        caption = item.find(caption_tag, recursive=False) or parse(f"<{caption_tag}/>")
        stop = "." if caption.get_text(strip=True) else ""
        caption.insert(0, parse(f'<span class="number">{word} {number}{stop} </span>'))
        item.insert(0, caption)
    return items
