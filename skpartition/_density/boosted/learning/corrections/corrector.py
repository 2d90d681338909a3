"""Correct each column given those before it: by a regression, then by partitions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skpartition._parallel import ordered_map
from skpartition._partition.forest import Binning
from skpartition._typing import Floats

from ...correction import Correction
from ...regression import Regression
from ...spline import Spline
from ...warp import Warp
from ..margins.candidates import Candidates
from ..observations import Feature, Observations
from .booster import Booster, choose_cuts
from .regressor import MAX_TERMS, Regressor
from .scored import Scored
from .terms import category_terms, number_terms

MAX_CLASSES = 200  # a category with more is left to the mixture's tables
# A column is corrected by the earlier ones that it most depends on. One with classes
# tells less in a row, and so needs more of them.
MAX_PREDICTORS, MAX_CLASS_PREDICTORS = 24, 64
# Nats per observation. Less is not worth the closed forms that corrections take away.
MIN_TOTAL_GAIN = 0.04
BOUND_REACH = 0.05  # in spreads, from the last value


def class_edges(feature: Feature, spline: Spline) -> Floats:
    """The scores that part a column's categories, levels or point masses."""
    if feature.n_categories:
        return np.arange(0.5, feature.n_categories - 1, dtype=np.float64)
    edges = (feature.levels[:-1, 1] + feature.levels[1:, 0]) / 2
    if len(feature.masses):
        edges = np.sort(feature.masses, axis=None)
        values = feature.values
        edges = edges[(edges > np.nanmin(values)) & (edges < np.nanmax(values))]
    return np.unique(spline.forward(edges)[0])


def _may_shift(feature: Feature) -> bool:
    """Scaling a number's CDF would make a dip or a pole at a bound that it meets."""
    ends = np.array([np.nanmin(feature.values), np.nanmax(feature.values)])
    return bool(
        not feature.n_categories and np.abs(ends - feature.bounds).min() > BOUND_REACH
    )


@dataclass(frozen=True, eq=False)
class Corrector:
    data: Observations
    warp: Warp
    stand_in: Warp
    dependence: Floats
    max_trees: int
    rate: float
    rng: np.random.Generator
    n_jobs: int | None
    report: Callable[[str], None]

    def learn(
        self, targets: list[int], candidates: list[Candidates]
    ) -> tuple[list[Correction], Floats]:
        """The corrections that pay, and each column's gain per observation."""
        blanks = [
            Correction(j, edges if len(edges) < MAX_CLASSES else np.empty(0))
            for j in targets
            if len(edges := self._edges[j]) < MAX_CLASSES
            or not self.warp.n_categories[j]
        ]
        n_classes = sum(blank.n_classes for blank in blanks)
        rows = Scored.of(self.data, self.stand_in, n_classes, self.rng)
        blanks = [blank for blank in blanks if rows.can_judge(blank.column)]
        if not blanks:
            return [], np.zeros(len(self._edges))
        laws = self._regress(rows, blanks, candidates)
        blanks = [
            replace(blank, regression=laws[blank.column][0])
            if blank.column in laws
            else blank
            for blank in blanks
        ]
        gains, kept = np.zeros(len(self._edges)), []
        for correction, gain in self._boost(rows, blanks):
            gain += laws[correction.column][1] if correction.regression else 0
            if gain > 0:
                kept.append(correction)
                involved = list(correction.features)
                shares = self.dependence[correction.column, involved] + 1e-9
                gains[correction.column] += gain / 2
                gains[involved] += gain / 2 * shares / shares.sum()
        return (kept, gains) if gains.sum() > MIN_TOTAL_GAIN else ([], 0 * gains)

    @cached_property
    def _edges(self) -> list[Floats]:
        return list(
            map(class_edges, self.data.features, self.warp.splines, strict=True)
        )

    def _predictors(self, j: int) -> list[int]:
        earlier = self.warp.order[: self.warp.order.index(j)]
        most = MAX_CLASS_PREDICTORS if len(self._edges[j]) else MAX_PREDICTORS
        return sorted(earlier, key=lambda k: -self.dependence[j, k])[:most]

    def _regress(
        self, rows: Scored, blanks: list[Correction], candidates: list[Candidates]
    ) -> dict[int, tuple[Regression, float]]:
        terms = {
            j: category_terms(feature.n_categories)
            if feature.n_categories
            else number_terms(
                feature, self.warp.splines[j], candidates[j], rows.Z[:, j]
            )
            for j, feature in enumerate(self.data.features)
            if feature.n_categories <= MAX_TERMS and self.dependence[j].any()
        }
        predictors = {b.column: self._predictors(b.column) for b in blanks}
        regressor = Regressor(rows, terms, self.stand_in, self.n_jobs, self.report)
        return regressor.learn(predictors)

    def _boost(
        self, rows: Scored, blanks: list[Correction]
    ) -> list[tuple[Correction, float]]:
        warps = (replace(own, corrections=blanks) for own in (self.warp, self.stand_in))
        U, classes = rows.to_cube(next(warps), next(warps), self.n_jobs)
        cuts = [
            choose_cuts(
                z,
                own[:: len(own) // MAX_CLASSES + 1],
                bool(f.n_categories or len(f.levels)),
            )
            for z, own, f in zip(rows.Z.T, self._edges, self.data.features, strict=True)
        ]
        binning = Binning.of(rows.Z, cuts)
        stops = np.cumsum([c.n_classes + (c.n_classes > 0) for c in blanks])
        cumulatives, seeds = (
            np.split(classes, stops, axis=1),
            self.rng.spawn(len(blanks)),
        )

        def correct(number: int) -> tuple[Correction, float]:
            j = blanks[number].column
            known = rows.known[:, j]
            booster = Booster(
                binning.select(known, np.array(self._predictors(j), np.intp)),
                rows.weights_of(j)[known],
                int(known[: rows.n_held].sum()),
                rows.chance_gain(j),
                self.max_trees,
                self.rate,
                seeds[number],
                lambda message: self.report(f"feature {j}: {message}"),
            )
            levels = U[known, j] if _may_shift(self.data.features[j]) else None
            return booster.correct(
                blanks[number], rows.Z[known, j], levels, cumulatives[number][known]
            )

        return ordered_map(correct, range(len(blanks)), self.n_jobs)
