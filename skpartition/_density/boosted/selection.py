"""Choose how each group of linked columns is warped.

The alternatives are tried with small mixtures on a few thousand rows, so that only
the winner need be fitted in full.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from ..._parallel import ordered_map
from ..._typing import Floats
from .columns import Candidates, ColumnWarp
from .components import Components, Rows
from .dependence import strongest_links
from .em import log_densities
from .sizing import TRIAL_ROWS, trial_mixture, univariate_mixture

MIN_ROWS_FOR_LINKS = 200  # with fewer, the strongest links are largely chance
MAX_RECHOSEN = 100  # columns; the cost grows with their fourth power
MAX_UNIVARIATE_SIZE = 16
# Of Schwarz's penalty: all of it smooths away real shoulders in small samples.
UNIVARIATE_COST = 0.8

Warps: TypeAlias = dict[int, ColumnWarp]


@dataclass(frozen=True, eq=False)
class Plan:
    warps: Warps
    # The columns of each mixture. After the first, each is given its first column.
    # With none, the warped column is taken as standard normal.
    blocks: list[list[int]]
    score: float  # penalised log-likelihood of the trial rows
    components: Components | None = None  # of the last block


def apply_warps(X: Floats, warps: Warps, block: list[int]) -> Floats:
    return np.column_stack([warps[j].spline.forward(X[:, j])[0] for j in block])


def best_of(plans: list[Plan]) -> Plan:
    return max(plans, key=lambda plan: plan.score)


class Trials:
    """Compares plans, on standardised rows in random order."""

    def __init__(
        self, X: Floats, weights: Floats, candidates: list[Candidates], seed: int
    ) -> None:
        self.all_X, self.all_weights = X, weights
        self.X, self.weights = X[:TRIAL_ROWS], weights[:TRIAL_ROWS]
        self.share = self.weights.sum() / weights.sum()
        self.candidates, self.seed = candidates, seed

    def flat_score(self, j: int) -> float:
        """The score of a column taken as independent, under its own CDF."""
        flat = {j: self.candidates[j].flat}
        z = apply_warps(self.X, flat, [j])[:, 0]
        return self._jacobian(flat) - 0.5 * self.weights @ (z**2 + np.log(2 * np.pi))

    def plan_flat(self, j: int) -> Plan:
        return Plan({j: self.candidates[j].flat}, [], self.flat_score(j))

    def plan_alone(self, j: int) -> Plan:
        """A lone column takes a mixture only if that describes it more briefly."""
        linear, curved, flat = self.candidates[j]
        best = Plan({j: flat}, [], flat.score)
        cost = UNIVARIATE_COST * 0.5 * np.log(self.all_weights.sum() + 1)
        # Twice as many components as could cost less than the flat warp does.
        most = np.clip(2 * int(flat.penalty / (3 * cost)) + 1, 3, MAX_UNIVARIATE_SIZE)
        for warp in () if flat.final else dict.fromkeys([linear, curved]):
            z, log_slope = warp.spline.forward(self.all_X[:, j])
            fit, score = univariate_mixture(z, self.all_weights, most, cost, self.seed)
            score += float(self.all_weights @ log_slope) - warp.penalty
            if len(fit) > 1:
                best = best_of([best, Plan({j: warp}, [[j]], score, fit)])
        gain = self.share * (best.score - flat.score)
        return replace(best, score=self.flat_score(j) + gain)

    def plan_group(
        self, group: list[int], dependence: Floats, n_jobs: int | None
    ) -> Plan:
        # Rosenblatt's map mixes later columns with earlier ones. The most intricate
        # go first, where the partitions can still see their own structure.
        group = sorted(group, key=lambda j: -self.candidates[j].flat.penalty)
        alike = dict.fromkeys(zip(*(self.candidates[j] for j in group), strict=True))
        options = [dict(zip(group, warps, strict=True)) for warps in alike]
        best = best_of(ordered_map(partial(self._try, [group]), options, n_jobs))
        rechoose = len(options) > 1 and len(group) <= MAX_RECHOSEN
        if rechoose and (warps := self._rechosen(best)) not in options:
            best = best_of([best, self._try([group], warps)])
        if len(group) > 2 and len(self.X) >= MIN_ROWS_FOR_LINKS:
            links = strongest_links(dependence[np.ix_(group, group)])
            pairs = [[group[parent], group[child]] for parent, child in links]
            best = best_of([best, self._try(pairs, best.warps)])
        return best

    def _try(self, blocks: list[list[int]], warps: Warps) -> Plan:
        score = self._jacobian(warps)
        for block in blocks:
            Z = apply_warps(self.X, warps, block)
            components, fit = trial_mixture(Rows.of(Z, self.weights), self.seed)
            score += fit
            if block is not blocks[0]:
                given = Rows.of(Z[:, :1], self.weights)
                margin = log_densities(components.first_margin(), given)
                score -= float(self.weights @ margin)
        return Plan(warps, blocks, score, components)

    def _rechosen(self, plan: Plan) -> Warps:
        """Each column's best warp in turn, with the rows kept in their components."""
        assert plan.components is not None
        (group,) = plan.blocks
        rows = Rows.of(apply_warps(self.X, plan.warps, group), self.weights)
        shares = plan.components.shares(rows) * self.weights + 1e-12
        counts = shares.sum(axis=1)
        options = [(j, w) for j in group for w in dict.fromkeys(self.candidates[j])]
        jacobians = np.array([self._jacobian({j: warp}) for j, warp in options])
        Z = np.hstack([apply_warps(self.X, {j: warp}, [j]) for j, warp in options])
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
        return dict(options[k] for k in chosen)

    def _jacobian(self, warps: Warps) -> float:
        """The warps' log Jacobian, less the trial rows' share of their penalties."""
        return sum(
            self.weights @ warp.spline.forward(self.X[:, j])[1]
            - self.share * warp.penalty
            for j, warp in warps.items()
        )
