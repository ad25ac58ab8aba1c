"""What the heads are called. It stands apart from them, so that a chart need not import torch."""

HEAD_TITLES = {"ce": "Cross-entropy", "coral": "CORAL", "corn": "CORN"}
ORDINAL_HEADS = ("coral", "corn")  # those that are told the order of the grades
CHANGED = "-changed"  # ends a head's name in a run whose code was changed in a notebook


def head_title(head: str) -> str:
    """A user's own head goes by its name."""
    name = head.removesuffix(CHANGED)
    title = HEAD_TITLES.get(name, name)
    return title if name == head else f"{title} (changed)"
