"""Photos that show none of a study's fruit: to learn what to refuse, and to test that it does."""

from collections.abc import Sequence

from pydantic import PositiveInt

from ...common.cache import digest
from ..photos import is_photo, list_files
from .base import Listing, Places, Source, Specimen, stem_in
from .download import GitFiles, Unavailable


class Others(Source):
    limit: PositiveInt | None = None  # take only so many, at random

    def read(self, name: str, grades: Sequence[str], places: Places) -> Listing:
        root = places.downloads / name
        photos = {stem_in(root, path): path for path in filter(is_photo, list_files(root))}
        if isinstance(git := self.download, GitFiles):  # an earlier download may hold more
            names = {stem: path.relative_to(root).as_posix() for stem, path in photos.items()}
            photos = {s: photos[s] for s, n in names.items() if git.lists(n) or not git.matches(n)}
        if not photos:
            raise Unavailable("the data folder holds none of its photos")
        taken = sorted(sorted(photos, key=digest)[: self.limit])
        return Listing([Specimen(photos[stem], stem, "", stem, "") for stem in taken])
