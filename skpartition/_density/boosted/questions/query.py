"""The one question: some columns are known, to a value or a range, and the rest not.

The mixtures answer it in closed form. Where bounds, partitions or a tree of pairs make
the model differ from them, the unknown columns are drawn from the mixtures given the
known ones, and each draw is weighed by that difference. The weights' mean is the
density of what is known, and the weighted draws are the law of the rest.

The mixtures are a poor proposal just where a correction is strong. There, half of the
draws are made *in order* from the model itself, and the balance heuristic of multiple
importance sampling weighs each draw by the two proposals together.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from skpartition._parallel import row_chunks
from skpartition._partition.flow import Flow
from skpartition._typing import Floats, Integers, Mask

from .._gaps import Completer
from ..cycles import Cycles
from ..mixture import by_pattern
from ..warp import CHUNK_ROWS, Warp
from .points import Points, fixed_points
from .region import Region

FEW_DRAWS, MANY_DRAWS = 32, 256
N_SLOTS, SLOT_DRAWS = 64, 32
# Nats by which the gaps' own corrections may differ from the mixtures that draw them.
MAX_DIVERGENCE = 0.5
MAX_ERROR = 0.02  # the standard error, in nats, at which few draws are enough
ROUGH_ERROR = 0.1  # and past which a row mixes its proposals, whatever the divergence


@dataclass(frozen=True, eq=False)
class Query:
    """Rows are (n_rows, n_features), with NaN for a gap, which lies in the region."""

    warp: Warp
    flow: Flow
    region: Region
    cycles: Cycles | None = None
    max_divergence: float = MAX_DIVERGENCE

    @property
    def n_features(self) -> int:
        return self.flow.n_features

    @property
    def n_picks(self) -> int:
        return len(self.warp.mixtures) + 1

    def points(self, size: int) -> Points:
        return fixed_points(self.n_features, self.n_picks, size)

    def on_own_laps(self, X: Floats) -> Floats:
        """With each cycle's values where the warp has them."""
        return self.cycles.wrap(X, self.cycles.seams) if self.cycles else X

    def random_points(self, size: int, rng: np.random.Generator) -> Points:
        U = rng.random((size, self.n_features + self.n_picks))
        return Points(U, self.n_features)

    @cached_property
    def ancestry(self) -> Mask:
        """(n_features, n_features): what each column's law depends on, and itself."""
        ancestry = self.warp.ancestry.copy()
        ancestry[ancestry[:, self._cut].any(axis=1)] |= ancestry[self._cut].any(axis=0)
        return ancestry

    @cached_property
    def is_changed(self) -> Mask:
        """The columns whose law is not that of one plain mixture."""
        return self.warp.is_changed | self._cut

    @cached_property
    def _cut(self) -> Mask:
        features = [j for tree in self.flow.trees for j in tree.feature.tolist()]
        return np.isin(np.arange(self.n_features), features)

    def is_open(self, X: Floats, wanted: Mask | bool = False) -> Mask:
        """Which rows have no closed form, if the ``wanted`` gaps are to be drawn."""
        gaps = np.isnan(X)
        differs = self._follows(gaps) & self._matters(gaps, wanted) & self.is_changed
        differs |= gaps & self.region.has_holes
        return differs.any(axis=1) | ((gaps & self.region.is_ranged).sum(axis=1) > 1)

    def _follows(self, gaps: Mask) -> Mask:
        return gaps.astype(np.float32) @ self.ancestry.T > 0

    def _matters(self, gaps: Mask, wanted: Mask | bool = False) -> Mask:
        """Any other column sums to 1, whatever has been done to it."""
        told = ~gaps | self.region.is_confined | wanted
        return told.astype(np.float32) @ self.ancestry > 0

    def log_density(self, X: Floats, slots: Integers | None = None) -> Floats:
        """Of each row's known part. Draws are added where they disagree.

        But a row with a slot gets just the few draws of that slot. That is for a
        caller who adds up many rows, in which different draws' errors cancel.
        """
        if not (self.cycles or math.isnan(X.min(initial=0))):
            return self._log_density_of_whole(*self.warp.to_scores(X))
        gaps, scores = np.isnan(X), np.empty(len(X))
        is_whole, is_open = gaps.sum(axis=1) == 0, self.is_open(X)
        order = by_pattern(gaps)
        for kind in is_whole, ~is_whole & ~is_open:
            rows = order[kind[order]]
            scores[rows] = self._estimate(X[rows], 1)[0]
        if not is_open.any():
            return scores
        lost = gaps & self._matters(gaps)
        choices = np.where(self.warp.n_categories, self.warp.n_categories, 1e9)
        # Missing categories are summed exactly, where that costs no more than draws.
        is_few = is_open & (lost @ np.log2(choices) <= np.log2(FEW_DRAWS) + 1e-9)
        if is_few.any():
            scores[is_few] = self._summed(X[is_few], lost[is_few].argmax(axis=1))
        rows = order[(is_open & ~is_few)[order]]
        if slots is not None:
            scores[rows] = self._estimate(X[rows], SLOT_DRAWS, slots[rows])[0]
            return scores
        scores[rows], errors = self._estimate(X[rows], FEW_DRAWS)
        rows = rows[errors > MAX_ERROR]
        scores[rows], errors = self._estimate(X[rows], MANY_DRAWS)
        is_plain = lost[rows] @ self.warp.divergences <= self.max_divergence
        if len(rows := rows[is_plain & (errors > ROUGH_ERROR)]):
            mixed = replace(self, max_divergence=0)
            scores[rows] = mixed._estimate(X[rows], MANY_DRAWS)[0]
        return scores

    def _summed(self, X: Floats, columns: Integers) -> Floats:
        """Add up the density over the codes of one missing category in each row."""
        sizes = self.warp.n_categories[columns]
        starts, columns = sizes.cumsum() - sizes, columns.repeat(sizes)
        choices, places = X.repeat(sizes, axis=0), np.arange(len(columns))
        choices[places, columns] = places - starts.repeat(sizes)
        scores = self.log_density(choices)
        scores[self.region.forbids(choices)] = -np.inf
        return np.logaddexp.reduceat(scores, starts)

    def _estimate(
        self, X: Floats, n_draws: int, slots: Integers | None = None
    ) -> tuple[Floats, Floats]:
        means, errors = np.empty((2, len(X)))
        for chunk in row_chunks(len(X), max(CHUNK_ROWS // n_draws, 1)):
            points = self.points(n_draws)
            if slots is not None:
                U = self.points(N_SLOTS * n_draws).U.reshape(N_SLOTS, n_draws, -1)
                points = replace(points, U=np.concatenate(U[slots[chunk] % N_SLOTS]))
            log_weights = self.log_weights(X[chunk], points, n_draws)
            top = log_weights.max(axis=1)
            weights = relative_weights(log_weights)
            means[chunk] = top + np.log(weights.mean(axis=1))
            errors[chunk] = weights.std(axis=1) / weights.mean(axis=1) + np.isinf(top)
        return means, errors / np.sqrt(n_draws)

    def log_weights(self, X: Floats, points: Points, n_draws: int = 0) -> Floats:
        """(n_rows, n_draws), by default for all the points."""
        laps = [
            log_weights
            for _, log_weights in self._laps(X, points, n_draws or len(points))
        ]
        return logsumexp(laps, axis=0) if self.cycles else laps[0]

    def draw(
        self, X: Floats, points: Points, n_draws: int, wanted: Mask | bool
    ) -> tuple[Floats, Floats]:
        """Scores of whole rows (n_rows, n_draws, n_features), and their log weights.

        Weighted, the ``wanted`` columns follow the model, given the known ones.
        """
        draws = np.zeros((len(X), n_draws, self.n_features))
        total, level = np.full(draws.shape[:2], -np.inf), 2 * points.picks[-1] % 1
        level = np.resize(level, total.shape)
        for Z, log_weights in self._laps(X, points, n_draws, wanted):
            # Each lap replaces the ones before it, with its share of the weight.
            total = np.logaddexp(total, log_weights)
            share = np.exp(log_weights - total.clip(-1e300)) + np.isinf(total)
            taken = level < share
            draws[taken] = Z[taken]
            level = (level - share * ~taken) / np.where(taken, share, 1 - share)
        return draws, total

    def rows_of(self, Z: Floats) -> Floats:
        X = self.warp.from_scores(Z.reshape(-1, self.n_features)).reshape(Z.shape)
        X[..., self.warp.n_categories > 0] = X[..., self.warp.n_categories > 0].round()
        return self.cycles.wrap(X) if self.cycles else X

    @property
    def must_weigh_all(self) -> bool:
        """A flow mixes its columns, so none can be left for ``finish``."""
        return bool(self.flow.trees)

    def finish(self, X: Floats, Z: Floats, U: Floats) -> Floats:
        """Rows from a draw Z of each row of X, whose weight wanted no gap.

        The gaps that nothing known depends on are drawn again, exactly, from uniform U.
        """
        is_free = ~self._matters(np.isnan(X))
        if (is_free & self.warp.is_corrected).any() and not self.must_weigh_all:
            Z = np.where(is_free, np.nan, Z)
            self.warp.fill_in_order(Z, np.ascontiguousarray(U), monotone=True)
        return self.rows_of(Z)

    def _laps(
        self, X: Floats, points: Points, n_draws: int, wanted: Mask | bool = False
    ) -> Iterator[tuple[Floats, Floats]]:
        """The draws' scores and log weights, for each way to unroll the cycles."""
        gaps = np.isnan(X)
        matters = self._matters(gaps, wanted)
        X = self.on_own_laps(X)
        for shift, limits in self._limits:
            Z, log_jacobian = self.warp.to_scores(X + shift)
            # A gap that is free to lie anywhere has had all its laps in the first.
            log_jacobian[(gaps & ~self.region.is_ranged) @ (shift != 0)] = -np.inf
            Z = Z.repeat(n_draws, axis=0)
            log_weights = log_jacobian.repeat(n_draws)
            if not gaps.any():
                log_weights = self._log_density_of_whole(Z, log_weights)
            else:
                log_weights += self._weigh(Z, points, limits, gaps, matters)
            if self.region.holes:
                log_weights[self.region.in_holes(self.warp.from_scores(Z))] = -np.inf
            yield Z.reshape(len(X), n_draws, -1), log_weights.reshape(len(X), n_draws)

    def _log_density_of_whole(self, Z: Floats, log_jacobian: Floats) -> Floats:
        if not self.flow.trees:
            return self.warp.add_log_density(Z, log_jacobian)
        U, log_density = self.warp.to_cube(Z)
        self.flow.forward.push(U, log_density)
        return log_density + log_jacobian

    def _weigh(
        self, Z: Floats, points: Points, limits: Floats, gaps: Mask, matters: Mask
    ) -> Floats:
        """Draw the gaps of Z in place, and give each draw's log weight.

        Z has several draws for each row of the masks.
        """
        n_draws, varies = len(Z) // len(gaps), self._follows(gaps)
        by_mixtures = self._complete(Z, points, limits)
        drawn = gaps & matters
        is_mixed = drawn @ self.warp.divergences > self.max_divergence
        if n_draws == 1 or self.flow.trees or not is_mixed.any():
            return by_mixtures + self._log_ratios(Z, varies, matters)

        def each(array: np.ndarray) -> np.ndarray:
            return array.repeat(n_draws, axis=0)

        in_order = (np.resize(points.picks[-1], len(Z)) < 0.5) & each(is_mixed)
        Z[each(drawn) & in_order[:, None]] = np.nan
        U = np.resize(points.U[:, : self.n_features], Z.shape)
        terms, ratios = self.warp.conditionals(Z, each(matters & varies), U)
        once = self.warp.conditionals(Z[::n_draws].copy(), matters & ~varies)
        # Each weight is the model's density over that of one proposal.
        ratios = ratios.sum(axis=1) + each(once[1].sum(axis=1))
        by_model = terms.sum(axis=1, where=each(~gaps))
        by_model += each(once[0].sum(axis=1, where=~gaps))
        typical = logsumexp(by_mixtures.reshape(-1, n_draws), axis=1, b=1 / n_draws)
        with np.errstate(invalid="ignore"):
            balanced = np.log(2) - np.logaddexp(-by_model, -each(typical) - ratios)
            balanced += np.where(in_order, 0, by_mixtures - each(typical))
        region = Region(limits, self.region.allowed)
        is_outside = in_order & region.excludes(np.where(each(gaps), Z, np.nan))
        balanced[is_outside | np.isnan(balanced)] = -np.inf
        return np.where(each(is_mixed), balanced, by_mixtures + ratios)

    def _complete(self, Z: Floats, points: Points, limits: Floats) -> Floats:
        """Draw the gaps in place. A weight is the mixtures' density over the draw's.

        The mixtures may draw in any order, since each weighs what the others drew.
        """
        log_weights, mixtures = np.zeros(len(Z)), self.warp.mixtures
        is_done = np.zeros((len(mixtures), len(Z)), dtype=bool)

        def complete(k: int, rows: Mask) -> None:
            own, noise, picks = Z, points.noise, points.picks[k]
            if not rows.all():
                used = np.flatnonzero(rows) % len(points)
                own, noise, picks = Z[rows], noise[used], picks[used]
            log_weights[rows] += self._completers[k].complete(own, noise, picks, limits)
            if mixtures[k].n_given:
                log_weights[rows] -= mixtures[k].given.complete(own, noise, picks)
            Z[rows], is_done[k, rows] = own, True

        # In a tree of pairs, the tightest link to a known value draws next, as in
        # Prim's algorithm. A draw from the parent could miss a child that pins it.
        pairs = np.array(self.warp.pairs, np.intp)
        ends = np.reshape([mixtures[k].columns for k in pairs], (-1, 2)).astype(np.intp)
        while (is_next := np.isnan(Z[:, ends]).sum(axis=2) == 1).any():
            chosen = np.where(is_next.any(axis=1), pairs[is_next.argmax(axis=1)], -1)
            for k in np.unique(chosen[chosen >= 0]).tolist():
                complete(k, chosen == k)
        for k in range(len(mixtures)):
            if not is_done[k].all():
                complete(k, ~is_done[k])
        return log_weights

    def _log_ratios(self, Z: Floats, varies: Mask, matters: Mask) -> Floats:
        """The model's density over the mixtures', at each of the rows' draws."""
        n_draws = len(Z) // len(varies)
        once = self.warp.log_ratios(Z[::n_draws].copy(), matters & ~varies)
        ratios = self.warp.log_ratios(Z, (matters & varies).repeat(n_draws, axis=0))
        log_ratios = ratios.sum(axis=1) + once.sum(axis=1).repeat(n_draws)
        if (cut := (matters & self._cut).any(axis=1)).any():
            moved = np.zeros(len(Z))
            self.flow.forward.push(self.warp.to_cube(Z)[0], moved)
            log_ratios += moved * cut.repeat(n_draws)
        return log_ratios

    @cached_property
    def _limits(self) -> list[tuple[Floats, Floats]]:
        """Each lap's shift, and the region's bounds there as scores."""
        if not self.cycles:
            return [(np.zeros(self.n_features), self.warp.limits(self.region.bounds))]
        bounds = self.cycles.own_arcs(self.region.bounds)
        return [
            (shift, self.warp.limits(bounds + shift[:, None]))
            for shift in self.cycles.shifts
        ]

    @cached_property
    def _completers(self) -> list[Completer]:
        if not self.region.is_confined.any():
            return [mixture.completer for mixture in self.warp.mixtures]
        # The last range is taken in closed form, so it should be the least likely.
        low, high = self._limits[0][1].clip(-40, 40).T
        rarity = np.maximum(low, -high) + 1 / (high - low + 1e-9)
        return [
            mixture.confined(self.region.allowed).completer_by(rarity)
            for mixture in self.warp.mixtures
        ]


def relative_weights(log_weights: Floats) -> Floats:
    """Over each row's largest. Where none is possible, all count alike."""
    top = log_weights.max(axis=-1, keepdims=True)
    return np.exp(log_weights - top.clip(-1e300)) + np.isinf(top)
