"""Learn the boosted model's parts, in order: splines, mixtures, partitions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._parallel import ordered_map, row_chunks
from ..._partition.flow import Flow, grow_tree
from ..._typing import Floats, Mask
from ..model import TrainingData
from ..recording import Recording
from .boosting import Booster, gentle_style, sharp_style
from .columns import Candidates, propose_warps
from .components import Rows
from .dependence import collinear_columns, linked_groups, pairwise_dependence
from .ensemble import count_held_out, fit_blend, to_mixture
from .mixture import Mixture, standard_normal
from .observations import observe
from .selection import Plan, Trials, apply_warps
from .warp import CHUNK_ROWS, Warp

MIN_ROWS_TO_BOOST = 200  # a tenth of fewer could not vouch for any partition
BOOSTING_ROWS = 100_000  # mapping more to the cube costs more than it gains
DEPENDENCE_VALUES = 200_000  # the pairwise tests cost rows times features squared
RELATION_WIDTH = 3e-4  # given to an exact linear relation, which has no density
BOXES_HANDICAP = 10.0  # nats, since boxes look wrong unless they are right


@dataclass(frozen=True)
class Learner:
    max_partitions: int
    learning_rate: float
    rng: np.random.Generator
    n_jobs: int | None
    report: Callable[[str], None]

    def learn(
        self, data: TrainingData, recording: Recording
    ) -> tuple[Warp, Flow, Floats]:
        """The warp, the flow, and each feature's share of the gain."""
        X, weights, columns = observe(data, recording, self.rng)
        n_rows, d = X.shape
        bounds = np.array([column.bounds for column in columns])
        propose = partial(propose_warps, weights=weights)
        candidates = ordered_map(propose, columns, self.n_jobs)
        self.report(f"fitted {d} margin(s) to {n_rows} rows")

        head = slice(DEPENDENCE_VALUES // max(d, 20))
        dependence = pairwise_dependence(X[head], weights[head])
        gains = _margin_gains(X, weights, candidates)
        self._widen_degenerate(X, weights, candidates, collinear_columns(X[head]))
        trials = Trials(X, weights, candidates, int(self.rng.integers(2**31)))
        plans = self._plan(trials, dependence)
        boosts = d > 1 and n_rows >= MIN_ROWS_TO_BOOST and self.max_partitions > 0
        boxes = boosts and self._boxes_score(trials, bounds) > sum(
            p.score for p in plans
        )
        if boxes:
            plans = list(map(trials.plan_flat, range(d)))
        warp, stand_in = self._fit_warps(plans, X, weights, bounds)

        flow = Flow(d, [], [])
        if boosts:
            U = self._to_cube(X[:BOOSTING_ROWS], warp, stand_in)
            flow, cut_gains = self._boost(U, weights[:BOOSTING_ROWS], boxes)
            gains += cut_gains
        gains += _mixture_gains(plans, trials, dependence)
        gains = np.maximum(gains, 0)
        splines = [
            replace(spline, centre=column.centre, scale=column.scale)
            for spline, column in zip(warp.splines, columns, strict=True)
        ]
        in_user_units = Warp(splines, warp.mixtures, data.bounds)
        return in_user_units, flow, gains / (gains.sum() or 1)

    def _widen_degenerate(
        self, X: Floats, weights: Floats, candidates: list[Candidates], collinear: Mask
    ) -> None:
        """Give constants and exact relations a width, or later stages chase them."""
        for j, (linear, _, flat) in enumerate(candidates):
            if not X[:, j].any():
                X[:, j] = self.rng.standard_normal(len(X))
            elif collinear[j]:
                X[:, j] += self.rng.normal(0, RELATION_WIDTH, len(X))
                # A bend would weigh each point of the line twice by its slope, so it
                # is kept only where it gains a whole nat a row.
                if flat.score - linear.score < weights.sum():
                    candidates[j] = Candidates(linear, linear, linear)

    def _plan(self, trials: Trials, dependence: Floats) -> list[Plan]:
        groups = linked_groups(dependence)
        alone = [group[0] for group in groups if len(group) == 1]
        return ordered_map(trials.plan_alone, alone, self.n_jobs) + [
            trials.plan_group(group, dependence, self.n_jobs)
            for group in groups
            if len(group) > 1
        ]

    def _boxes_score(self, trials: Trials, bounds: Floats) -> float:
        """The trial score of one sharp partition of the flattened columns."""
        d, splines = len(bounds), [warps.flat.spline for warps in trials.candidates]
        flat = Warp(splines, [standard_normal([*range(d)])], bounds)
        style = replace(sharp_style(trials.weights.sum(), d), tries=2)
        U = flat.forward(trials.X)[0]
        tree, _, gains = grow_tree(U, trials.weights, style, self.rng)
        penalty = style.penalty * (tree.n_leaves - 1) + BOXES_HANDICAP
        return sum(map(trials.flat_score, range(d))) + gains.sum() - penalty

    def _fit_warps(
        self, plans: list[Plan], X: Floats, weights: Floats, bounds: Floats
    ) -> tuple[Warp, Warp]:
        """The warp, and a stand-in for it that has not overfitted the held-out rows."""
        warps = {j: warp for plan in plans for j, warp in plan.warps.items()}
        normal = [j for plan in plans if not plan.blocks for j in plan.warps]
        pairs: list[tuple[Mixture, ...]] = []
        if normal:
            pairs.append((standard_normal(normal),) * 2)
        for plan in plans:
            for block in plan.blocks:
                if len(block) == 1 and plan.components is not None:
                    blends = ([(plan.components, 1.0)],) * 2
                else:
                    self.report(f"fitting mixtures to features {sorted(block)}")
                    rows = Rows.of(apply_warps(X, warps, block), weights, self.n_jobs)
                    blends = fit_blend(rows, self.rng, self.report)
                n_given = int(block is not plan.blocks[0])
                pairs.append(tuple(to_mixture(b, block, n_given) for b in blends))
        splines = [warps[j].spline for j in range(len(warps))]
        for mixture, _ in pairs:
            # An edge lies in the mixture's far tail, where a small misfit would be a
            # dip or a spike. Undoing the mixture's own margin restores the column's.
            for j in mixture.columns[mixture.n_given :].tolist():
                if warps[j].edged and j not in normal:
                    splines[j] = splines[j].then_inverse(mixture.normal_scores(j))
        warp, stand_in = (Warp(splines, [*m], bounds) for m in zip(*pairs, strict=True))
        return warp, stand_in

    def _to_cube(self, X: Floats, warp: Warp, stand_in: Warp) -> Floats:
        held, rest = np.split(X, [count_held_out(len(X))])
        parts = ordered_map(
            lambda chunk: warp.forward(rest[chunk])[0],
            row_chunks(len(rest), CHUNK_ROWS),
            self.n_jobs,
        )
        return np.concatenate([stand_in.forward(held)[0], *parts])

    def _boost(self, U: Floats, weights: Floats, boxes: bool) -> tuple[Flow, Floats]:
        booster = Booster(U, weights, self.rng, self.n_jobs)
        if boxes:
            style = sharp_style(weights.sum(), U.shape[1])
            booster.boost(style, self.max_partitions, self.report)
        n_sharp = len(booster.trees)
        booster.boost(
            gentle_style(self.learning_rate), self.max_partitions, self.report
        )
        flow, gains = booster.best_flow(n_sharp)
        self.report(f"kept {len(flow.trees)} partition(s)")
        return flow, gains


def _margin_gains(X: Floats, weights: Floats, candidates: list[Candidates]) -> Floats:
    """Each column's own gain per observation, over a uniform density on its range."""
    scores = np.array([warps.flat.score for warps in candidates]) / weights.sum()
    return np.maximum(scores + np.log(np.maximum(np.ptp(X, axis=0), 1e-300)), 0)


def _mixture_gains(plans: list[Plan], trials: Trials, dependence: Floats) -> Floats:
    """Each group's gain over its margins, shared out by strength of dependence."""
    gains, strength = np.zeros(len(dependence)), dependence.sum(axis=1) + 1e-300
    for plan in plans:
        group = list(plan.warps)
        gain = max(plan.score - sum(map(trials.flat_score, group)), 0)
        gains[group] = gain * strength[group] / strength[group].sum()
    return gains / trials.weights.sum()
