"""How ordinary a row is to one density, and which of its values are not.

A density rewards a row for each value that sits on a point mass or in a narrow cell,
which can outweigh all that is odd in its other values. So scores are taken on the
scale of the model's warps, in which such a value is no likelier than its neighbours.
Only the sparse stretches of a column keep their own, lower, density.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._density.boosted import BoostedModel, expected_rows, map_completions
from .._density.estimator import AdaptivePartitionDensity
from .._density.predictive import PredictiveCategory, predict_feature
from .._persistence import require, require_array, stored
from .._typing import Floats, Mask
from .folds import COMMON_SHARE

SPARSE_SHARE = 0.25  # of the rows, that lie where a column's warp is the least steep
LEVELS = (np.arange(15) + 0.5) / 15  # the quantiles at which a law's peak is sought
N_COMPLETIONS = 32
DECISIVE_NOVELTY = -2.0  # past which the error of a single completion hardly counts
UNSEEN_ROWS = 0.01  # so that a new level has a chance where every known one repeats
LEVEL_TOLERANCE = 1e-6  # a level is the same in single precision


class Evidence(NamedTuple):
    """What a judge finds in each row."""

    score: Floats  # with missing values, the mean score of the row's completions
    typical: Floats  # that of a row with no value at all
    known: Floats  # the share of the values that were there to be judged
    log_novelty: Floats  # how much rarer than ordinary it is to have its new levels


@stored("reference")
@dataclass(frozen=True, eq=False)
class Reference:
    """What a judge keeps of the rows that its density saw."""

    sparse: Floats  # each column's log slope, below which a stretch of it is sparse
    levels: list[Floats]  # of a category or a discrete number; empty for the rest
    log_novelty: Floats  # each column's log chance of a level that is not among them
    typical: float | None = None  # None leaves the density to judge incomplete rows

    def __post_init__(self) -> None:
        require(len(self.levels) == len(self.sparse), "a reference's columns differ")
        require_array("log_novelty", self.log_novelty, np.float64, self.sparse.shape)

    def is_novel(self, rows: Floats) -> Mask:
        novel = np.zeros(rows.shape, dtype=bool)
        for j, (levels, x) in enumerate(zip(self.levels, rows.T, strict=True)):
            if len(levels):
                nearest = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, x)]
                novel[:, j] = np.abs(x - nearest) > LEVEL_TOLERANCE * np.abs(nearest)
        return novel


@dataclass(frozen=True, eq=False)
class Judge:
    density: AdaptivePartitionDensity
    reference: Reference

    @classmethod
    def of(cls, density: AdaptivePartitionDensity, rows: Floats) -> Self:
        """From the rows that the density was fitted to."""
        model, d = density._model, rows.shape[1]
        sparse = np.nanquantile(_log_slopes(density, rows), SPARSE_SHARE, axis=0)
        levels, log_novelty = [np.empty(0)] * d, np.zeros(d)
        judge = cls(density, Reference(sparse, levels, log_novelty))
        if not isinstance(model, BoostedModel):  # the others take only complete rows
            return judge
        for j, x in enumerate(rows.T):
            atoms = model.atoms(j)
            if model.warp.n_categories[j] or (atoms and atoms.is_discrete):
                levels[j], counts = np.unique_counts(x[~np.isnan(x)])
                # Good and Turing: a new level is as likely as one that was seen once.
                # It is steadier to expect how many would be, in half of the rows.
                n_new = 2 * counts @ 0.5**counts + UNSEEN_ROWS
                log_novelty[j] = np.log(n_new / (counts.sum() + 1))
        typical = float(judge._mean_scores(np.full((1, d), np.nan), N_COMPLETIONS)[0])
        return cls(density, replace(judge.reference, typical=typical))

    def evidence(self, rows: Floats) -> Evidence:
        typical, zeros = self.reference.typical, np.zeros(len(rows))
        if typical is None:
            return Evidence(self._scores(rows), zeros, zeros + 1, zeros)
        is_novel = self.reference.is_novel(rows)
        rows = np.where(
            is_novel & (self.density._schema.n_categories > 0), np.nan, rows
        )
        known, scores = 1 - np.isnan(rows).mean(axis=1), np.empty(len(rows))
        scores[known == 1] = self._scores(rows[known == 1])
        rarity = self.reference.log_novelty - np.log(COMMON_SHARE)
        novelty = is_novel @ np.minimum(rarity, 0)
        n_draws = np.where(novelty < DECISIVE_NOVELTY, 1, N_COMPLETIONS) * (known < 1)
        for size in np.unique(n_draws[known < 1]).tolist():
            scores[n_draws == size] = self._mean_scores(rows[n_draws == size], size)
        return Evidence(scores, zeros + typical, known, novelty)

    def _scores(self, rows: Floats) -> Floats:
        rewards = np.maximum(_log_slopes(self.density, rows), self.reference.sparse)
        return self.density._score_rows(rows) - np.nansum(rewards, axis=1)

    def _mean_scores(self, rows: Floats, n_draws: int) -> Floats:
        def mean(rows: Floats, draws: Floats, weights: Floats) -> Floats:
            scores = np.zeros(weights.shape)
            scores[weights > 0] = self._scores(draws[weights > 0])
            return np.vecdot(weights, scores)

        query = self.density._view("score_samples").query
        return map_completions(mean, query, rows, n_draws, self.density.n_jobs)

    def surprises(self, rows: Floats) -> Floats:
        """The log of how many times less likely than the likeliest each value is."""
        model = self.density._view("explain").joint
        low, high = model.warp.bounds.T
        is_outside, is_novel = (
            (rows < low) | (rows > high),
            self.reference.is_novel(rows),
        )
        surprises = np.where(is_outside, np.inf, np.nan)
        rest = np.where(is_outside, np.nan, rows)
        # The likeliest category stands in for a new one, which is slow to sum out.
        if (is_new := is_novel & (model.warp.n_categories > 0)).any():
            filled = expected_rows(model, np.where(is_new, np.nan, rest), None)
            rest = np.where(is_new, filled, rest)
        for j in range(rows.shape[1]):
            if (known := ~np.isnan(rest[:, j])).any():
                surprises[known, j] = self._surprises_of(model, rest[known], j)
        return surprises - is_novel * self.reference.log_novelty

    def _surprises_of(self, model: BoostedModel, rows: Floats, j: int) -> Floats:
        column, n_jobs = self.density._schema.columns[j], self.density.n_jobs
        law = predict_feature(model.view, rows, j, column, n_jobs)
        if isinstance(law, PredictiveCategory):
            scores = np.log(law.probabilities + 1e-300)
            return scores.max(axis=1) - scores[range(len(rows)), rows[:, j].astype(int)]
        values = np.column_stack([rows[:, j], law.ppf(LEVELS[None])])
        unrolled = values.ravel()
        if column.period and model.cycles:
            seam = model.cycles.seams[j]
            unrolled = (unrolled - seam) % column.period + seam
        slopes = model.warp.splines[j].forward(unrolled)[1].reshape(values.shape)
        scores = law.logpdf(values) - np.maximum(slopes, self.reference.sparse[j])
        return scores.max(axis=1) - scores[:, 0]


def _log_slopes(density: AdaptivePartitionDensity, rows: Floats) -> Floats:
    model = density._model
    slopes = np.where(np.isnan(rows), np.nan, 0)
    if isinstance(model, BoostedModel):  # the other methods have no warps
        rows = model.query.on_own_laps(rows)
        for j, spline in enumerate(model.warp.splines):
            slopes[:, j] += spline.forward(rows[:, j])[1]
    return slopes
