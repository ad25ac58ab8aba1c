"""A storage in words. A saved grader needs these, so this file must not import torch."""

STORAGES = {
    "ambient": "at room temperature",
    "fridge": "in a fridge",
    "usual": "in the usual storage",
}


def stored(storage: str) -> str:
    """As the words that follow "kept", such as "at 10 °C" or "in a fridge"."""
    name = storage_name(storage)
    return f"at {name}" if name != storage else STORAGES.get(storage, f"in “{storage}”")
