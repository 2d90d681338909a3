"""How ordinary a row is to one density, and which of its values are not.

A density rewards a row for each value that sits on a point mass or in a narrow cell,
which can outweigh all that is odd in its other values. So scores are taken on the
scale of the model's warps, in which such a value is no likelier than its neighbours.
Only the sparse stretches of a column keep their own, lower, density.
"""

from dataclasses import dataclass

import numpy as np

from .._density.boosted import BoostedModel
from .._density.estimator import AdaptivePartitionDensity
from .._density.predictive import PredictiveCategory, predict_feature
from .._typing import Floats

SPARSE_SHARE = 0.25  # of the rows, that lie where a column's warp is the least steep
LEVELS = (np.arange(15) + 0.5) / 15  # the quantiles at which a law's peak is sought


def sparse_slopes(density: AdaptivePartitionDensity, rows: Floats) -> Floats:
    """Each column's log slope, below which a stretch of it counts as sparse."""
    return np.nanquantile(_log_slopes(density, rows), SPARSE_SHARE, axis=0)


def _log_slopes(density: AdaptivePartitionDensity, rows: Floats) -> Floats:
    model = density._model
    slopes = np.where(np.isnan(rows), np.nan, 0)
    if isinstance(model, BoostedModel):  # the other methods have no warps
        rows = model.query.on_own_laps(rows)
        for j, spline in enumerate(model.warp.splines):
            slopes[:, j] += spline.forward(rows[:, j])[1]
    return slopes


@dataclass(frozen=True, eq=False)
class Judge:
    density: AdaptivePartitionDensity
    sparse: Floats

    def scores(self, rows: Floats) -> Floats:
        return self.density._score_rows(rows) - np.nansum(self._rewards(rows), axis=1)

    def _rewards(self, rows: Floats) -> Floats:
        return np.maximum(_log_slopes(self.density, rows), self.sparse)

    def surprises(self, rows: Floats) -> Floats:
        """The log of how many times less likely than the likeliest each value is."""
        model = self.density._view("explain").joint
        low, high = model.warp.bounds.T
        is_outside = (rows < low) | (rows > high)
        rest = np.where(is_outside, np.nan, rows)
        surprises = np.where(is_outside, np.inf, np.nan)
        for j in range(rows.shape[1]):
            if (known := ~np.isnan(rest[:, j])).any():
                surprises[known, j] = self._surprises_of(model, rest[known], j)
        return surprises

    def _surprises_of(self, model: BoostedModel, rows: Floats, j: int) -> Floats:
        column, n_jobs = self.density._schema.columns[j], self.density.n_jobs
        law = predict_feature(model.view, rows, j, column, n_jobs)
        if isinstance(law, PredictiveCategory):
            scores = np.log(law.probabilities + 1e-300)
            scores = np.column_stack([scores, np.full(len(rows), model.log_unseen)])
            return scores.max(axis=1) - scores[range(len(rows)), rows[:, j].astype(int)]
        values = np.column_stack([rows[:, j], law.ppf(LEVELS[None])])
        unrolled = values.ravel()
        if column.period and model.cycles:
            seam = model.cycles.seams[j]
            unrolled = (unrolled - seam) % column.period + seam
        slopes = model.warp.splines[j].forward(unrolled)[1].reshape(values.shape)
        scores = law.logpdf(values) - np.maximum(slopes, self.sparse[j])
        return scores.max(axis=1) - scores[:, 0]
