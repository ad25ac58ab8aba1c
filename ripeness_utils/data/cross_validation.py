"""Dealing a study's fruit into folds, so that each is tested once."""

from collections.abc import Iterator
from dataclasses import replace

from ..common.errors import WorkbookError
from ..study import Study
from .dataset import Dataset
from .manifest import NEIGHBOUR


def deal_folds(data: Dataset, study: Study, folds: int) -> Iterator[Dataset]:
    """Per fold, the photos of the sources that are trained on, with that fold as the test.

    The rest is trained on, but for the validation photos, and for those that their source finds
    too close to a test photo.
    """
    from sklearn.model_selection import StratifiedGroupKFold  # a second to import, for one notebook

    rows, test = data.manifest, next(iter(study.test_sets))
    in_use = (rows["split"] != "excluded") | (rows["reason"] == NEIGHBOUR)
    pool = rows[in_use & rows["source"].isin(data.familiar()["source"])]
    folds = min(folds, pool["group"].nunique(), pool["grade"].value_counts().max())
    if folds < 3:
        raise WorkbookError("Cross-validation takes at least 3 folds, and as many fruit.")
    parts = StratifiedGroupKFold(folds).split(pool, pool["grade"], pool["group"])
    members = [pool.index[places] for _, places in parts]
    for k, tested in enumerate(members):
        validated = pool.index[pool["split"] == "val"].difference(tested)
        dealt = pool.assign(split="train", reason="")
        # In a tiny study, the fold may hold all the validation photos.
        dealt.loc[members[k - 1] if validated.empty else validated, "split"] = "val"
        dealt.loc[tested, "split"] = test
        for name, own in dealt.groupby("source"):
            too_close = study.sources[str(name)].too_close(own)
            dealt.loc[too_close, ["split", "reason"]] = "excluded", NEIGHBOUR
        yield replace(data, manifest=dealt)
