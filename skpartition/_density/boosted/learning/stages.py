"""Learn the boosted model's parts, in order: splines, mixtures, partitions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skpartition._parallel import ordered_map
from skpartition._partition.flow import Flow
from skpartition._typing import Floats, Mask

from ...blocks import BlockedRows
from ...recording import kish_size
from ..correction import Correction
from ..mixture import Mixture, standard_normal
from ..warp import Warp
from .corrections.boxes import fit_boxes, trial_gain
from .corrections.corrector import Corrector
from .corrections.scored import Scored
from .dependence import (
    Dependence,
    collinear_columns,
    linked_groups,
    pairwise_dependence,
)
from .margins.candidates import Candidates, propose_warps
from .margins.tails import bound_tails
from .mixtures.ensemble import fit_blend, pooled, to_mixture
from .mixtures.merging import merged
from .mixtures.passes import Part, refit_on_all
from .observations import Observations
from .selection import Plan, Trials, Warps
from .spreading import Spreader

MIN_ROWS_TO_BOOST = 200  # a tenth of fewer could not vouch for any partition
DEPENDENCE_VALUES = 200_000  # the pairwise tests cost rows times features squared
NEGLIGIBLE_GAPS = 0.02  # a share too small to bias a margin
AMPLE_SURPLUS = 4
TIGHT_DEVIATION = 0.05  # in scores, which a marginal's own estimate moves about as far
RELATION_WIDTH = 3e-4  # given to an exact linear relation, which has no density
MIN_BOXES_GAIN = 0.05  # nats a row; a few odd rows do not make a density of boxes
BOXES_HANDICAP = 10.0  # nats, since boxes look wrong unless they are right


@dataclass(frozen=True)
class Learner:
    everything: BlockedRows  # the rows of which the observations may be a sample
    max_partitions: int
    learning_rate: float
    rng: np.random.Generator
    n_jobs: int | None
    report: Callable[[str], None]

    def learn(self, data: Observations, bounds: Floats) -> tuple[Warp, Flow, Floats]:
        """The warp, the flow, and each feature's share of the gain."""
        n_rows, d = data.X.shape
        propose = partial(propose_warps, weights=data.weights)
        candidates = ordered_map(propose, data.features, self.n_jobs)
        self.report(f"fitted {d} margin(s) to {n_rows} rows")

        is_number = np.array([not feature.n_categories for feature in data.features])
        tests = self._dependence(data, is_number)
        dependence = tests.strength
        widths = self._widen_collinear(data, candidates)
        trials = Trials(data, candidates, int(self.rng.integers(2**31)))
        plans = self._plan(trials, dependence)
        corrects = d > 1 and self.max_partitions > 0
        boosts = corrects and data.weights.sum() >= MIN_ROWS_TO_BOOST
        boxes = _boxes_plans(trials, plans, is_number) if boosts else None
        plans = boxes or plans
        warp, stand_in = self._fit_warps(plans, trials, widths, bool(boxes))

        gains = _margin_gains(trials) + _mixture_gains(plans, trials, dependence)
        flow = Flow(d, [], [])
        corrections: list[Correction] = []
        if boxes:
            rows = Scored.of(data, stand_in, 0, self.rng)
            U = rows.to_cube(warp, stand_in, self.n_jobs)[0]
            flow, more = fit_boxes(rows, U, is_number)
            self.report(f"1 partition(s) gain {more.sum():.3f} nats a row")
            gains += more
        targets = [j for j in warp.order[1:] if not data.features[j].is_constant]
        targets = [j for j in targets if not (flow.trees and is_number[j])]
        if corrects and targets:
            settings = self.learning_rate, self.rng, self.n_jobs, self.report
            corrector = Corrector(
                data, warp, stand_in, tests, self.max_partitions, *settings
            )
            corrections, more = corrector.learn(targets, candidates)
            gains += more
        splines = [
            replace(spline, centre=feature.centre, scale=feature.scale)
            for spline, feature in zip(warp.splines, data.features, strict=True)
        ]
        gains = np.maximum(gains, 0)
        in_user_units = Warp(splines, warp.mixtures, bounds, corrections)
        return in_user_units, flow, gains / (gains.sum() or 1)

    def _dependence(self, data: Observations, is_number: Mask) -> Dependence:
        head = slice(DEPENDENCE_VALUES // max(len(is_number), 20))
        X = data.X[head].copy()
        X[:, ~is_number] += self.rng.random(X[:, ~is_number].shape)
        repeats = np.array([feature.repeats for feature in data.features])
        varies = [not feature.is_constant for feature in data.features]
        dependence = pairwise_dependence(
            X, data.weights[head], repeats * _rows_per_observation(data), ~is_number
        )
        both = np.outer(varies, varies)
        return Dependence(dependence.strength * both, dependence.is_likely & both)

    def _widen_collinear(
        self, data: Observations, candidates: list[Candidates]
    ) -> Floats:
        """Give exact relations a width, or later stages chase them. Each column's."""
        X, features, widths = data.X, data.features, np.zeros(len(candidates))
        exact = [j for j, f in enumerate(features) if not (f.n_categories or f.piled)]
        head = X[: DEPENDENCE_VALUES // max(X.shape[1], 20), exact]
        for j in np.compress(collinear_columns(head), exact).astype(int):
            linear, _, flat = candidates[j]
            widths[j] = RELATION_WIDTH
            X[:, j] += self.rng.normal(0, RELATION_WIDTH, len(X))
            X[:, j] = X[:, j].clip(*features[j].bounds)
            # A bend would weigh each point of the line twice by its slope, so it
            # is kept only where it gains a whole nat a row.
            if flat.score - linear.score < data.weights.sum():
                candidates[j] = Candidates(linear, linear, linear)
        return widths

    def _plan(self, trials: Trials, dependence: Floats) -> list[Plan]:
        groups = linked_groups(dependence)
        alone = [group[0] for group in groups if len(group) == 1]
        return ordered_map(trials.plan_alone, alone, self.n_jobs) + [
            trials.plan_group(group, dependence, self.n_jobs)
            for group in groups
            if len(group) > 1
        ]

    def _fit_mixtures(
        self, plans: list[Plan], trials: Trials, warps: Warps, widths: Floats
    ) -> list[tuple[Mixture, ...]]:
        """Each with its stand-in."""
        data, parts, stand_ins, n_given = trials.data, [], [], []
        for plan in plans:
            for block in plan.blocks:
                rows = trials.rows(warps, block, whole=True)
                rows = replace(rows, n_jobs=self.n_jobs, effort=data.effort)
                if len(block) == 1 and plan.components is not None:
                    blend = stand_in = [(plan.components, 1.0)]
                else:
                    self.report(f"fitting mixtures to features {sorted(block)}")
                    blend, stand_in = fit_blend(
                        rows, data.places, self.rng, self.report
                    )
                parts.append(Part(block, blend, rows))
                stand_ins.append(stand_in)
                n_given.append(int(block is not plan.blocks[0]))
        if data.surplus > 1 and parts:
            self.report("refitting the mixtures to every row")
            splines = [warps[j].spline for j in range(len(warps))]
            spreader = Spreader.of(data, widths)
            blocks = self.everything.then(spreader.spread)
            parts = refit_on_all(parts, splines, blocks, data, self.n_jobs)
        pairs = []
        for part, stand_in, given in zip(parts, stand_ins, n_given, strict=True):
            order = part.columns
            if trials.n_categories[order].any():
                order = sorted(order, key=trials.precedence)
            layout = order, trials.n_categories[order] > 0, given
            fit = merged(pooled(part.blend), self.rng)
            # A fit to far more rows than the sample has not overfitted the sample.
            fits = fit, fit if data.surplus > AMPLE_SURPLUS else pooled(stand_in)
            pairs.append(tuple(to_mixture(own, *layout) for own in fits))
        return pairs

    def _fit_warps(
        self, plans: list[Plan], trials: Trials, widths: Floats, has_boxes: bool
    ) -> tuple[Warp, Warp]:
        """The warp, and a stand-in for it that has not overfitted the held-out rows."""
        data = trials.data
        warps = {j: warp for plan in plans for j, warp in plan.warps.items()}
        normal = [j for plan in plans if not plan.blocks for j in plan.warps]
        plans = sorted(plans, key=lambda plan: min(map(trials.precedence, plan.warps)))
        pairs = self._fit_mixtures(plans, trials, warps, widths)
        if normal:
            # Boxes take no corrections, so the other columns must be given them.
            place = 0 if has_boxes else len(pairs)
            normal.sort(key=trials.precedence)
            pairs.insert(place, (standard_normal(normal),) * 2)
        bounds = np.array([feature.bounds for feature in data.features])
        splines = [warps[j].spline for j in range(len(warps))]
        mixtures, stand_ins = map(list, zip(*pairs, strict=True))
        for mixture in mixtures:
            for place, j in list(enumerate(mixture.columns.tolist()))[
                mixture.n_given :
            ]:
                margin, feature = mixture.margin([j]), data.features[j]
                # The spline owns a marginal that no sum of normals could draw. But with
                # missing values its estimate may be biased, and it would move the rows
                # off a tight relation.
                is_whole = np.isnan(feature.values).mean() <= NEGLIGIBLE_GAPS
                is_loose = mixture.deviations[place] > TIGHT_DEVIATION
                if warps[j].exact and is_whole and is_loose and j not in normal:
                    exact = trials.candidates[j].flat.spline
                    splines[j] = exact.then_inverse(margin.normal_scores())
                splines[j] = bound_tails(splines[j], margin, feature, data.weights)
        return Warp(splines, mixtures, bounds), Warp(splines, stand_ins, bounds)


def _rows_per_observation(data: Observations) -> float:
    return kish_size(data.weights) / data.weights.sum()


def _boxes_plans(
    trials: Trials, plans: list[Plan], is_number: Mask
) -> list[Plan] | None:
    """Plans with no mixture of numbers, if one partition of them does better."""
    numbers = np.flatnonzero(is_number).tolist()
    rivals = [plan for plan in plans if is_number[list(plan.warps)].all()]
    whole = ~np.isnan(trials.X[:, numbers]).any(axis=1)
    if len(numbers) < 2 or sum(len(plan.warps) for plan in rivals) < len(numbers):
        return None
    if any(feature.is_heaped for feature in trials.data.features):
        return None  # no rows are held out, so boxes would close in on each heap
    # A partition learns from whole rows, which must not be a biased few.
    if whole.mean() < 1 - NEGLIGIBLE_GAPS:
        return None
    U = np.column_stack(
        [trials.candidates[j].flat.spline.cdf(trials.X[whole, j]) for j in numbers]
    )
    flat = list(map(trials.plan_flat, numbers))
    gain = trial_gain(U, trials.weights[whole], is_number[numbers]) - BOXES_HANDICAP
    if gain < MIN_BOXES_GAIN * trials.weights.sum():
        return None
    if gain + sum(plan.score for plan in flat) < sum(plan.score for plan in rivals):
        return None
    return flat + [plan for plan in plans if plan not in rivals]


def _margin_gains(trials: Trials) -> Floats:
    """Each column's own gain per observation, over a uniform density on its range."""
    X, weights = trials.X, trials.weights
    ranges = np.fmax.reduce(X) - np.fmin.reduce(X) + (trials.n_categories > 0)
    scores = trials.flat_scores.copy()
    scores += weights @ ~np.isnan(X) * np.log(np.fmax(ranges, 1e-300))
    return np.maximum(scores / weights.sum(), 0)


def _mixture_gains(plans: list[Plan], trials: Trials, dependence: Floats) -> Floats:
    """Each group's gain over its margins, shared out by strength of dependence."""
    gains, strength = np.zeros(len(dependence)), dependence.sum(axis=1) + 1e-300
    for plan in plans:
        group = list(plan.warps)
        gain = max(plan.score - trials.flat_scores[group].sum(), 0)
        gains[group] = gain * strength[group] / strength[group].sum()
    return gains / trials.weights.sum()
