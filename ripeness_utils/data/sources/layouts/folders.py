"""A folder per grade."""

from collections import Counter

from ...photos import is_photo, is_sidecar
from .base import Entry, Folder, Layout, is_kind, split_named


def read(folder: Folder) -> Layout:
    levels = {
        file: [p for p in file.relative_to(folder.root).parent.parts if split_named(p) is None]
        for file in folder.files
        if not is_sidecar(file)
    }
    pictured = [names for file, names in levels.items() if is_photo(file)]
    # The level with the most grades in it; on a tie, a bare number is more likely a fruit's.
    votes: Counter[int] = Counter()
    for names in pictured:
        votes.update({k: 10 - n.isdigit() for k, n in enumerate(names) if folder.is_grade(n)})
    votes = votes or Counter(len(names) - 1 for names in pictured if names)
    depth = max(sorted(votes), key=votes.__getitem__, default=0)
    entries = []
    for file, names in levels.items():
        above, label = names[:depth], "".join(names[depth : depth + 1])
        if is_photo(file) or folder.is_grade(label):  # a grade's folder may hold other formats too
            which = [name for name in above if not is_kind(name)] + names[depth + 1 : depth + 2]
            kind = " ".join(filter(is_kind, above))
            entries.append(Entry(file, label, kind, "/".join(which), folder.split_of(file)))
    return Layout(folder.root, entries)
