"""Fitting a study's survival models, and testing them against baselines on unseen fruit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..common.cache import cached_array, digest
from ..common.code import read_code
from ..common.threads import chunks, in_threads
from ..common.words import days
from ..evaluation.ensemble import Ensemble
from ..metrics import MIN_FRUIT, paired_interval
from .cues import predict_with_cues
from .series import days_left
from .survival import Covariates, SurvivalModel, covering_width

FEWEST_FRUIT = 2  # in a storage, that are learnt from and were seen to reach the grade
ONE_BY_ONE, FOLDS = 20, 5  # more fruit than the first are left out in so many folds
LEAST_COVERAGE = 0.8
AHEAD = "known and left > 0"  # had days left, and was seen to use them up
ESTIMATE = ["days", "soonest", "latest"]


@dataclass(frozen=True)
class DaysExperiment:
    """One kind of fruit and one event, such as the days until an avocado is overripe."""

    ensemble: Ensemble
    fruit: str
    event: str
    photos: pd.DataFrame  # dated, with `left` and `known`
    covariates: Covariates

    @property
    def grade(self) -> str:
        return self.ensemble.results.data.events[self.event]

    @property
    def first_grade(self) -> str:
        """The least ripe that it learns from."""
        return self.ensemble.results.data.grades[self.photos["low"].min()]

    @property
    def storages(self) -> list[str]:
        return sorted(set(self.photos["storage"]))

    @cached_property
    def set_aside(self) -> np.ndarray:
        """The test photos. With too few fruit there are none, and each is left out in turn."""
        tested = self.photos["split"].isin(self.ensemble.results.test_sets).to_numpy()
        return tested & (self._fruit(tested & self._scored) >= MIN_FRUIT)

    @cached_property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The photos to learn from, and those to tell the days of. The last model is saved."""
        pool, numbers = ~self.set_aside, pd.factorize(self.photos["group"], sort=True)[0]
        fold = numbers if self._fruit(pool) <= ONE_BY_ONE else numbers % FOLDS
        turns = [(pool & (fold != k), pool & (fold == k)) for k in np.unique(fold[pool])]
        return [*turns, (pool, self.set_aside)]

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """Each photo with the estimate of a model that never saw its fruit, and each baseline's."""
        photos = self.photos.copy()
        photos[ESTIMATE] = self.predict(self.covariates, np.arange(len(photos)))
        for learn, tell in self.folds:
            finished = self.photos[learn & self._scored]
            by_storage = photos["storage"].map(finished.groupby("storage")["left"].median())
            by_storage = by_storage.fillna(finished["left"].median())
            medians = finished.groupby(["storage", "y"])["left"].median().rename("median")
            by_grade = photos.join(medians, on=["storage", "y"])["median"].fillna(by_storage)
            photos.loc[tell, "by_storage"] = by_storage[tell]
            photos.loc[tell, "by_grade"] = by_grade[tell]
        return photos.assign(covered=is_covered(photos))

    @cached_property
    def with_controls(self) -> pd.DataFrame:
        """`tested`, with estimates from the score alone, and from the background alone."""
        rows = self.photos.index.get_indexer(self.tested.index)
        score, corners = self.covariates.cues[:, :1], self.corners()
        return self.tested.assign(
            by_score=self.predict_control(score, score[rows], rows, self.covariates.reached),
            by_background=self.predict_control(corners, corners[rows], rows),
        )

    def predict(self, covariates: Covariates, rows: np.ndarray) -> np.ndarray:
        """N × 3 days for the photos at `rows`, each by the model that never saw its fruit."""
        estimates = np.full((len(rows), 3), np.nan)
        for (learn, tell), fitted in zip(self.folds, self._models, strict=True):
            if (own := tell[rows]).any():
                # An interval's width never comes from the fruit that it is tried on.
                estimates[own] = fitted.widened(self._widths(learn)).days(covariates.take(own))
        return estimates

    def predict_control(
        self, learnt: np.ndarray, cues: np.ndarray, rows: np.ndarray, reached: ArrayLike = 0
    ) -> np.ndarray:
        """As `predict`, by a model that has `learnt` from other cues, and always gives a number."""
        storage, estimates = self.covariates.storage, np.full(len(rows), np.nan)
        examples = Covariates(learnt, storage, np.broadcast_to(reached, storage.shape))
        asked = examples.take(rows)._replace(cues=cues)
        for learn, tell in self.folds:
            if (own := tell[rows]).any():
                control = replace(self._fit(examples, learn), reach=np.array([np.inf]))
                estimates[own] = control.days(asked.take(own))[:, 0]
        return estimates

    @property
    def tested(self) -> pd.DataFrame:
        return self.held_out[self.set_aside if self.set_aside.any() else self.unlearnt]

    @cached_property
    def doubt(self) -> str:
        """Why the grader should not show these days, or ""."""
        study, data = self.ensemble.results.study, self.ensemble.results.data
        if data.fruits[1:] and not study.locator:
            return "it has no locator to tell the kinds of fruit apart"
        rows = self.held_out[self._scored & self.unlearnt & ~self.set_aside]
        if rows["group"].nunique() < MIN_FRUIT:
            return f"it takes {MIN_FRUIT} held-out fruit that reach {self.grade} to measure them"
        _, interval = gain(rows, "by_storage")
        if not interval or interval[0] <= 0:
            return "they are not clearly better than a guess from the storage alone"
        off = errors(rows, "days")
        error = np.nanmax([off.mean(), off[rows["split"] != "train"].mean()])
        if study.days and error > (limit := study.days.tolerance or np.inf):
            return f"an error of {days(error)} days is over the study's tolerance of {limit:g}"
        if rows["covered"].mean() < LEAST_COVERAGE:
            return "their interval misses the truth too often"
        return ""

    def final_model(self) -> SurvivalModel:
        """The one to save."""
        return self._models[-1].widened(self._widths(~self.set_aside))

    @property
    def unlearnt(self) -> np.ndarray:
        """Leaving a fruit out of a model means nothing if the networks have learnt its days."""
        learnt_days = self.ensemble.results.study.recipe.days_loss > 0
        return ~((self.photos["split"] == "train").to_numpy() & learnt_days)

    def corners(self) -> np.ndarray:
        """The colour of each photo's four corners, in which there is no fruit."""
        data = self.ensemble.results.data
        rim = data.pixel_cache.shape[1] // 10
        ends = slice(rim), slice(-rim, None)
        corners = (data.pixel_cache[self.photos.index, y, x] for y in ends for x in ends)
        return np.hstack([corner.mean(axis=(1, 2)) for corner in corners])

    @cached_property
    def _scored(self) -> np.ndarray:
        return self.photos.eval(AHEAD).to_numpy()

    def _fruit(self, rows: np.ndarray) -> int:
        return self.photos["group"][rows].nunique()

    def _widths(self, rows: np.ndarray) -> list[float]:
        """One per storage. A storage with few fruit takes that of all of them together."""
        rows = rows & self._scored
        kept = (rows & (self.covariates.storage == k) for k in range(len(self.storages)))
        return [self._width(own if self._fruit(own) >= MIN_FRUIT else rows) for own in kept]

    def _width(self, rows: np.ndarray) -> float:
        """The networks' training fruit are many but flatter, and the others are fair but few."""
        fair = rows & (self.photos["split"] != "train").to_numpy()
        samples = [rows, fair] if self._fruit(fair) >= MIN_FRUIT else [rows]
        return max(covering_width(self._needed[each], self._fruit(each)) for each in samples)

    @cached_property
    def _models(self) -> list[SurvivalModel]:
        return [self._fit(self.covariates, learn) for learn, _ in self.folds]

    @cached_property
    def _needed(self) -> np.ndarray:
        needed, left = np.zeros(len(self.photos)), self.photos["left"].to_numpy()
        for (_, tell), fitted in zip(self.folds, self._models, strict=True):
            if tell.any():
                needed[tell] = fitted.needed_widths(self.covariates.take(tell), left[tell])
        return needed

    def _fit(self, covariates: Covariates, learn: np.ndarray) -> SurvivalModel:
        left, known = self.photos["left"].to_numpy(), self.photos["known"].to_numpy()
        rows = learn & (left > 0)
        return SurvivalModel.fit(covariates.take(rows), left[rows], known[rows], len(self.storages))


def days_experiments(ensemble: Ensemble) -> list[DaysExperiment]:
    """For each kind of fruit with dated photos, and each event that enough of them reach."""
    data, found = ensemble.results.data, []
    dated = data.familiar().query("series != ''") if data.events else data.photos[:0]
    if dated.empty:
        return []
    raw, seen = np.split(_readings(ensemble, dated), [len(data.grades)], axis=1)
    raw = ensemble.with_colour(raw, dated, ensemble.colour_rule)
    probabilities = ensemble.calibration.probabilities(raw)
    for fruit, own in dated.groupby("fruit"):
        for event, grade in data.events.items():
            photos = own.join(days_left(data.manifest, data.grades, grade))
            finished = photos.query(f"{AHEAD} and split in ('train', 'val')")
            counts = finished.groupby("storage")["group"].nunique()
            photos = photos[photos["storage"].isin(counts.index[counts >= FEWEST_FRUIT])]
            if len(photos):
                places = dated.index.get_indexer(photos.index)
                reached = probabilities[places, data.grades.index(grade) :].sum(axis=1)
                storage = pd.factorize(photos["storage"], sort=True)[0]
                found.append(
                    DaysExperiment(
                        ensemble,
                        str(fruit),
                        event,
                        photos,
                        Covariates(seen[places], storage, reached),
                    )
                )
    return found


def errors(photos: pd.DataFrame, column: str) -> pd.Series:
    """In days. A photo that gets no number is scored on the storage's guess, not dropped."""
    return (photos[column].fillna(photos["by_storage"]) - photos["left"].clip(lower=0)).abs()


def is_covered(photos: pd.DataFrame) -> pd.Series:
    return photos["left"].clip(lower=0).between(photos["soonest"], photos["latest"])


def gain(photos: pd.DataFrame, baseline: str) -> tuple[float, tuple[float, float] | None]:
    """The days of error that the model saves on a baseline, with a 95% interval."""
    saved = (errors(photos, baseline) - errors(photos, "days")).to_frame()
    return saved.to_numpy().mean(), paired_interval(saved, pd.Index(photos["group"]))


def _readings(ensemble: Ensemble, photos: pd.DataFrame) -> np.ndarray:
    """Several notebooks need them, and they take the grader through the training photos too."""
    members, study = ensemble.members, ensemble.results.study
    colour = bool(study.days and study.days.colour)
    key = digest(
        [run.record()["files"] for run in members],
        photos["checksum"].tolist(),
        colour,
        read_code(predict_with_cues).key,
    )

    def compute() -> Iterator[np.ndarray]:
        networks = [run.predictor("cpu") for run in members]
        return in_threads(
            lambda part: np.hstack(predict_with_cues(networks, members[0].pixels(part), colour)),
            chunks(photos, 32),
        )

    return cached_array(members[0].study_folder / "cache" / f"cues-{key}.npy", compute, len(photos))
