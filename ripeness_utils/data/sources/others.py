"""Photos that have no grade: to learn what is a fruit and what to refuse, and to test both."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from pydantic import Field, PositiveInt

from ...common.cache import digest
from ..photos import is_photo, list_files
from .base import Listing, Places, Source, Specimen, stem_in
from .download import GitFiles, Unavailable

NOTHING, PRODUCE = "", "produce"  # what a photo shows, if it is none of the study's fruit


class Others(Source):
    limit: PositiveInt | None = None  # take only so many, at random
    shows: dict[str, str] = Field(default_factory=dict)  # pattern of names → fruit, or PRODUCE
    group_by: re.Pattern[str] | None = None  # names in which it finds the same text share a split

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        root = places.downloads / name
        photos = {stem_in(root, path): path for path in filter(is_photo, list_files(root))}
        if isinstance(git := self.download, GitFiles):  # an earlier download may hold more
            names = {stem: path.relative_to(root).as_posix() for stem, path in photos.items()}
            photos = {s: photos[s] for s, n in names.items() if git.lists(n) or not git.matches(n)}
        if not photos:
            raise Unavailable("the data folder holds none of its photos")
        taken = sorted(sorted(photos, key=digest)[: self.limit])
        return Listing([Specimen(photos[s], s, self._shown(s), self._group(s), "") for s in taken])

    def _shown(self, name: str) -> str:
        matching = (what for pattern, what in self.shows.items() if fnmatchcase(name, pattern))
        return next(matching, NOTHING)

    def _group(self, name: str) -> str:
        match = self.group_by and self.group_by.search(name)
        return match[0] if match else name
