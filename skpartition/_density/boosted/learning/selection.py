"""Choose how each group of linked columns is warped.

The alternatives are tried with small mixtures on a few thousand rows, so that only
the winner need be fitted in full.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from skpartition._parallel import ordered_map
from skpartition._typing import Floats, Mask

from .dependence import strongest_links
from .margins.candidates import Candidates, ColumnWarp
from .mixtures.components import Components, Rows
from .mixtures.em import log_densities, single_normal
from .mixtures.sizing import TRIAL_ROWS, trial_mixture, univariate_mixture
from .observations import Observations

MIN_ROWS_FOR_LINKS = 200  # with fewer, the strongest links are largely chance
MAX_RECHOSEN = 100  # columns; the cost grows with their fourth power
MIN_WHOLE_SHARE = 0.25  # of rows with no gap, on which the warps are chosen again
FAR = 12  # half quartile ranges, or eight deviations, in two columns at once
MAX_FAR_ROWS = 400  # with more, the first rows hold enough of them
MAX_UNIVARIATE_SIZE = 16
# Of Schwarz's penalty: all of it smooths away real shoulders in small samples.
UNIVARIATE_COST = 0.8

type Warps = dict[int, ColumnWarp]


@dataclass(frozen=True, eq=False)
class Plan:
    warps: Warps
    # The columns of each mixture. After the first, each is given its first column.
    # With none, the warped column is taken as standard normal.
    blocks: list[list[int]]
    score: float  # penalised log-likelihood of the trial rows
    components: Components | None = None  # of the last block


def best_of(plans: list[Plan]) -> Plan:
    return max(plans, key=lambda plan: plan.score)


def _trial_rows(data: Observations, is_number: Mask) -> tuple[Floats, Floats]:
    """The first rows. A far cluster that they might miss is there whole, and light."""
    X, weights = data.X, data.weights
    is_far = (np.abs(X[:, is_number]) > FAR).sum(axis=1) > 1
    if len(X) <= TRIAL_ROWS or not 0 < is_far.sum() <= MAX_FAR_ROWS:
        return X[:TRIAL_ROWS], weights[:TRIAL_ROWS]
    near = np.flatnonzero(~is_far)[: TRIAL_ROWS - is_far.sum()]
    light = weights[is_far] * (len(near) / (len(X) - is_far.sum()))
    return np.r_[X[near], X[is_far]], np.r_[weights[near], light]


class Trials:
    """Compares plans, on standardised rows in random order."""

    def __init__(
        self, data: Observations, candidates: list[Candidates], seed: int
    ) -> None:
        self.data, self.candidates, self.seed = data, candidates, seed
        self.n_categories = np.array([f.n_categories for f in data.features])
        self.X, self.weights = _trial_rows(data, self.n_categories == 0)
        self.share = self.weights.sum() / data.weights.sum()

    @cached_property
    def flat_scores(self) -> Floats:
        return np.array(list(map(self._flat_score, range(len(self.candidates)))))

    def _flat_score(self, j: int) -> float:
        """The score of a column taken as independent, under its own CDF."""
        flat = {j: self.candidates[j].flat}
        rows = self.rows(flat, [j])
        if self.n_categories[j]:
            scores = np.append(np.log(rows.frequencies), 0)[rows.levels[:, 0]]
        else:
            scores = np.nan_to_num(-0.5 * (rows.Z[1] ** 2 + np.log(2 * np.pi)))
        return self._jacobian(flat) + float(self.weights @ scores)

    def plan_flat(self, j: int) -> Plan:
        return Plan({j: self.candidates[j].flat}, [], self.flat_scores[j])

    def plan_alone(self, j: int) -> Plan:
        """A lone column takes a mixture only if that describes it more briefly."""
        linear, curved, flat = self.candidates[j]
        if self.n_categories[j]:
            table = single_normal(self.rows({j: flat}, [j], whole=True))
            return Plan({j: flat}, [[j]], self.flat_scores[j], table)
        known = ~np.isnan(self.data.X[:, j])
        x = self.data.X[known, j]
        weights = self.data.weights[known] / self.data.features[j].repeats
        best = Plan({j: flat}, [], flat.score)
        cost = UNIVARIATE_COST * 0.5 * np.log(weights.sum() + 1)
        # Twice as many components as could cost less than the flat warp does.
        most = np.clip(2 * int(flat.penalty / (3 * cost)) + 1, 3, MAX_UNIVARIATE_SIZE)
        for warp in (
            ()
            if flat.final or self.data.features[j].is_heaped
            else dict.fromkeys([linear, curved])
        ):
            z, log_slope = warp.spline.forward(x)
            fit, score = univariate_mixture(z, weights, most, cost, self.seed)
            score += float(weights @ log_slope) - warp.penalty
            if len(fit) > 1:
                best = best_of([best, Plan({j: warp}, [[j]], score, fit)])
        gain = self.share * (best.score - flat.score)
        return replace(best, score=self.flat_scores[j] + gain)

    def plan_group(
        self, group: list[int], dependence: Floats, n_jobs: int | None
    ) -> Plan:
        group = sorted(
            group, key=lambda j: (not self.n_categories[j], self.precedence(j))
        )
        alike = dict.fromkeys(zip(*(self.candidates[j] for j in group), strict=True))
        options = [dict(zip(group, warps, strict=True)) for warps in alike]
        best = best_of(ordered_map(partial(self._try, [group]), options, n_jobs))
        rechoose = len(options) > 1 and len(group) <= MAX_RECHOSEN
        if rechoose and (warps := self._rechosen(best)) not in options:
            best = best_of([best, self._try([group], warps)])
        is_plain = not self.n_categories[group].any()
        if is_plain and len(group) > 2 and self.weights.sum() >= MIN_ROWS_FOR_LINKS:
            links = strongest_links(dependence[np.ix_(group, group)])
            pairs = [[group[parent], group[child]] for parent, child in links]
            best = best_of([best, self._try(pairs, best.warps)])
        return best

    def precedence(self, j: int) -> tuple[int, int, bool, float]:
        """The key that orders the columns, each of which is given the earlier ones.

        A value that is missing after the last known one is summed out for nothing, so
        the most complete columns come first. Then come the discrete ones, which
        partitions cut best.
        """
        feature, flat = self.data.features[j], self.candidates[j].flat
        return (
            round(10 * np.isnan(feature.values).mean()),
            -int(self.n_categories[j]),
            not len(feature.levels),
            -round(flat.penalty, 6),  # Rounding error must not break a tie.
        )

    def rows(self, warps: Warps, block: list[int], whole: bool = False) -> Rows:
        """The trial rows, or the ``whole`` data, warped. Categories come first."""
        source = self.data if whole else self
        X, features = source.X, [self.data.features[j] for j in block]
        Z = np.column_stack([warps[j].spline.forward(X[:, j])[0] for j in block])
        sizes = [feature.n_categories for feature in features if feature.n_categories]
        floors = [feature.least_width**2 for feature in features]
        return Rows.of(Z, source.weights, sizes, floors)

    def _try(self, blocks: list[list[int]], warps: Warps) -> Plan:
        score = self._jacobian(warps)
        for block in blocks:
            components, fit = trial_mixture(self.rows(warps, block), self.seed)
            score += fit
            if block is not blocks[0]:
                given = self.rows(warps, block[:1])
                margin = log_densities(components.first_margin(), given)
                score -= float(self.weights @ margin)
        return Plan(warps, blocks, score, components)

    def _rechosen(self, plan: Plan) -> Warps:
        """Each column's best warp in turn, with the rows kept in their components."""
        assert plan.components is not None
        rows = self.rows(plan.warps, plan.blocks[0])
        group = plan.blocks[0][len(rows.sizes) :]
        whole: Mask = np.isnan(self.X[:, group]).sum(axis=1) == 0
        if whole.mean() < MIN_WHOLE_SHARE or whole.sum() < 3:
            return plan.warps
        shares = plan.components.shares(rows[whole]) * self.weights[whole] + 1e-12
        counts = shares.sum(axis=1)
        options = [(j, w) for j in group for w in dict.fromkeys(self.candidates[j])]
        warped = [warp.spline.forward(self.X[whole, j]) for j, warp in options]
        Z, log_slopes = np.transpose(warped, (1, 2, 0))
        penalties = np.array([warp.penalty for _, warp in options])
        jacobians = self.weights[whole] @ log_slopes - self.share * penalties
        covariances = np.array([np.cov(Z.T, aweights=s, ddof=0) for s in shares])
        pooled = np.average(covariances, 0, counts) + 1e-6 * np.eye(len(options))
        covariances += pooled * (len(group) / (counts + 1))[:, None, None]

        chosen = [options.index((j, plan.warps[j])) for j in group]
        for place, j in enumerate(group):
            own = [k for k, (column, _) in enumerate(options) if column == j]
            rest = chosen[:place] + chosen[place + 1 :]
            cross = covariances[:, rest][:, :, own]
            slopes = np.linalg.solve(covariances[:, rest][:, :, rest], cross)
            unexplained = covariances[:, own, own] - (cross * slopes).sum(axis=1)
            fits = -0.5 * counts @ np.log(np.maximum(unexplained, 1e-12))
            chosen[place] = own[np.argmax(jacobians[own] + fits)]
        return plan.warps | dict(options[k] for k in chosen)

    def _jacobian(self, warps: Warps) -> float:
        """The warps' log Jacobian, less the trial rows' share of their penalties."""
        return sum(
            self.weights @ warp.spline.forward(self.X[:, j])[1]
            - self.share * warp.penalty * self.data.features[j].repeats
            for j, warp in warps.items()
        )
