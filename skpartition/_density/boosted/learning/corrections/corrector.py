"""Correct each column's conditional law: by linear terms, and then by partitions.

They are added to the mixture's own conditional, so whatever dependence the mixture has
missed is left in their score equations, and is fitted at about its full size.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skpartition._parallel import ordered_map
from skpartition._partition.forest import Binning
from skpartition._typing import Floats, Mask

from ...correction import SHAPE_LIMITS, Correction
from ...spline import Spline
from ...warp import Warp
from ..dependence import Dependence
from ..margins.candidates import Candidates
from ..margins.smooth import is_outside
from ..observations import Feature, Observations
from .booster import Booster, choose_cuts
from .design import BENDS, Basis, Design, category_basis, number_basis
from .losses import OddsLoss, ShapeLoss, bounded_logit
from .predictor import Target
from .regressor import Regressor
from .scored import MAX_CLASS_VALUES, Scored, chance_evidence

# The cost of a partition grows with its classes and with the columns that it may cut,
# which are those that the target most depends on. Linear terms have neither limit.
MAX_CLASSES = 200
MAX_PREDICTORS, MAX_CLASS_PREDICTORS = 24, 64
MAX_PROTECTED_CLASSES = 3
# Held-out rows must gain this from partitions, in a table that has corrections at all.
LEAST_NATS = 1.0
# Enough rows prove a flaw in any mixture, however slight. If one mixture has every
# covariance in full, its closed forms are given up only for this many nats a row.
LEAST_SMOOTH_GAIN = 0.02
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


def _has_shape(feature: Feature) -> bool:
    """The odds say all that there is to say of two values. Shifting a number's CDF
    would make a dip or a pole at a bound that it meets.
    """
    if feature.n_categories or 0 < len(feature.levels) <= 2:
        return False
    ends = np.array([np.nanmin(feature.values), np.nanmax(feature.values)])
    return bool(np.abs(ends - feature.bounds).min() > BOUND_REACH)


class Corrected(NamedTuple):
    correction: Correction
    gain: float  # nats per observation
    evidence: float  # nats in all


@dataclass(frozen=True, eq=False)
class Corrector:
    data: Observations
    warp: Warp
    stand_in: Warp
    dependence: Dependence
    max_trees: int
    rate: float
    rng: np.random.Generator
    n_jobs: int | None
    report: Callable[[str], None]

    def learn(
        self, targets: list[int], candidates: list[Candidates]
    ) -> tuple[list[Correction], Floats]:
        """The corrections, and each column's share of their gain per observation.

        There are none unless one of them has more evidence than chance would give.
        """
        order, gains = self.warp.order, np.zeros(len(self._edges))
        n_levels = np.cumsum(self.warp.n_categories[order])[np.argsort(order)]
        blanks = [
            Correction(j, self._edges[j])
            for j in targets
            if len(self._edges[j]) * n_levels[j] < MAX_CLASS_VALUES
        ]
        if not blanks:
            return [], gains
        n_classes = sum(blank.n_classes for blank in blanks)
        rows = Scored.of(self.data, self.stand_in, n_classes, self.rng)
        regressor = Regressor(
            rows, self.data, candidates, self.stand_in, self.n_jobs, self.report
        )
        laws = regressor.learn(
            {
                j: self._predictors(j)
                for j in targets
                if self.dependence.strength[j].any() and rows.can_judge(j)
            }
        )
        blanks = [
            replace(blank, regression=laws[blank.column][0])
            if blank.column in laws
            else blank
            for blank in blanks
        ]
        corrected = self._correct_all(rows, blanks)
        # Where a link is already proven, no allowance is due for the other columns.
        is_linked = ((self.dependence.strength > 0) & self._is_approximate).any(axis=1)
        if not laws and all(
            evidence < chance_evidence(1 if is_linked[own.column] else len(order))
            for own, _, evidence in corrected
        ):
            return [], gains
        kept = []
        for correction, gain, _ in corrected:
            if involved := list(correction.features):
                j = correction.column
                gain += laws[j][1] if correction.regression else 0
                shares = self.dependence.strength[j, involved] + 1e-9
                gains[j] += gain / 2
                gains[involved] += gain / 2 * shares / shares.sum()
                kept.append(correction)
        is_smooth = len(self.warp.mixtures) == 1 and not self._is_approximate.any()
        if is_smooth and gains.sum() < LEAST_SMOOTH_GAIN:
            return [], np.zeros_like(gains)
        return kept, gains

    @cached_property
    def _edges(self) -> list[Floats]:
        return list(
            map(class_edges, self.data.features, self.warp.splines, strict=True)
        )

    @cached_property
    def _is_approximate(self) -> Mask:
        """(n_features, n_features): all pairs but those of two smooth numbers, whose
        covariance a mixture of them both has in full.
        """
        has_classes = np.array([len(edges) > 0 for edges in self._edges])
        return has_classes | has_classes[:, None]

    def _predictors(self, j: int) -> list[int]:
        earlier = self.warp.order[: self.warp.order.index(j)]
        most = MAX_CLASS_PREDICTORS if len(self._edges[j]) else MAX_PREDICTORS
        return sorted(earlier, key=lambda k: -self.dependence.strength[j, k])[:most]

    def _basis(self, j: int, z: Floats) -> Basis:
        feature, edges, family = self.data.features[j], self._edges[j], BENDS + 1 + j
        if feature.n_categories:
            return category_basis(z, feature.n_categories, family)
        ends = np.array([np.nanmin(feature.values), np.nanmax(feature.values)])
        borders = np.r_[ends[0], self.warp.splines[j].inverse(edges), ends[1]]
        is_cell = ~is_outside((borders[:-1] + borders[1:]) / 2, feature.masses)
        return number_basis(z, edges, is_cell | bool(len(feature.levels)), family)

    def _correct_all(self, rows: Scored, blanks: list[Correction]) -> list[Corrected]:
        warps = (replace(own, corrections=blanks) for own in (self.warp, self.stand_in))
        U, classes = rows.to_cube(next(warps), next(warps), self.n_jobs)
        stops = np.cumsum([c.n_classes + (c.n_classes > 0) for c in blanks])
        cumulatives = np.split(classes, stops, axis=1)
        seeds = self.rng.spawn(len(blanks))
        design = Design.of({j: self._basis(j, rows.Z[:, j]) for j in self.warp.order})
        cuts = [
            choose_cuts(
                z,
                own[:: len(own) // MAX_CLASSES + 1],
                bool(f.n_categories or len(f.levels)),
            )
            for z, own, f in zip(rows.Z.T, self._edges, self.data.features, strict=True)
        ]
        binning = Binning.of(rows.Z, cuts)

        def correct(number: int) -> Corrected:
            j = blanks[number].column
            known, booster = rows.known[:, j], None
            weights = rows.weights_of(j)[known]

            def report(message: str) -> None:
                self.report(f"feature {j}: {message}")

            if rows.can_judge(j) and len(self._edges[j]) < MAX_CLASSES:
                booster = Booster(
                    binning.select(known, np.array(self._predictors(j), np.intp)),
                    weights,
                    int(known[: rows.n_held].sum()),
                    LEAST_NATS / rows.weights_of(j)[: rows.n_held].sum(),
                    self.rate,
                    seeds[number],
                    report,
                )
            partners = next(m.columns for m in self.warp.mixtures if j in m.modelled)
            is_linked = self.dependence.strength[j] > 0
            protected = self.dependence.is_likely[j] & self._is_approximate[j]
            protected |= is_linked & ~np.isin(np.arange(len(is_linked)), partners)
            target = Target(
                design.before(j, known),
                weights,
                protected,
                is_linked.any(),
                booster,
                report,
            )
            levels = U[known, j] if _has_shape(self.data.features[j]) else None
            z, cumulative = rows.Z[known, j], cumulatives[number][known]
            return self._correct(blanks[number], target, z, levels, cumulative)

        return ordered_map(correct, range(len(blanks)), self.n_jobs)

    def _correct(
        self,
        blank: Correction,
        target: Target,
        z: Floats,
        levels: Floats | None,
        cumulative: Floats,
    ) -> Corrected:
        """``levels`` are the conditional CDF at each score z, and ``cumulative`` is
        that at the edges of the classes.
        """
        correction, gain, evidence = blank, 0.0, 0.0
        if levels is not None:
            terms, forest, sums, gain, evidence = target.fit(
                ShapeLoss(levels), self.max_trees
            )
            correction = replace(correction, shape=forest, shape_terms=terms)
            if correction.has_shape and blank.n_classes:
                shift, log_scale = sums.clip(*SHAPE_LIMITS.T).T[:, :, None]
                moved = (bounded_logit(cumulative) - shift) * np.exp(-log_scale)
                cumulative = expit(moved)
                cumulative[:, 0], cumulative[:, -1] = 0, 1
            if blank.n_classes > MAX_PROTECTED_CLASSES:  # The shape has their trend.
                target = replace(target, protected=np.zeros_like(target.protected))
        if blank.n_classes:
            loss = OddsLoss(np.diff(cumulative), np.searchsorted(blank.edges, z))
            odds = target.fit(loss, self.max_trees - len(correction.shape.trees))
            correction = replace(correction, odds=odds.forest, odds_terms=odds.terms)
            gain, evidence = gain + odds.gain, max(evidence, odds.evidence)
        if not correction.has_odds:  # Each edge would cost a CDF in every score.
            correction = replace(correction, edges=np.empty(0))
        return Corrected(correction, gain, evidence)
