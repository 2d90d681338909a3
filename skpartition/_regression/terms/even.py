"""The first prior on a curve: evenly smooth but for its jumps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..._typing import Floats, Integers
from ..joint import solve_and_learn
from ..posterior import Equations, TallPosterior
from .basis import AxisBasis
from .priors import Prior
from .sites import Sites
from .steps import HEIGHT, Scan, Steps, revise

EXPECTED = 0.3  # jumps in the whole model, before any is found
SUDDEN = 4.0  # deviations between neighbours, which seed a step
SLOPE_WINDOW = 7  # differences, whose median is the slope
# The odds at which a step is added. Bends that were learnt without it hide most of its
# evidence, so doubtful ones get a trial for as long as they stand it.
TRIAL_ODDS, ADDING_ODDS = 0.003, 1.0
TRIAL_FREEDOM = 20  # that the bends must have for that
MOST_PASSES, LEARNING = 8, 2  # of the search, and steps of the priors in each
STRICT_PASSES = 4  # the last ones hold no trials, so that doubtful steps can leave
# A curve is no sum of steps, and more of them only take time, if the bins' mean squared
# misfit exceeds the noise's by the first number, and two passes left the second share.
LASTING, SLOW = 0.7, 0.55
N_CUTS = 128  # gaps that are searched evenly; those near a known step always are
NEARBY = np.unique(np.geomspace(1, 2**20, 50).astype(np.intp)) - 1
VAGUE = 100.0  # the prior variance of the constant


@dataclass(frozen=True)
class Bins:
    """Runs of sites between the cuts, on which the search works."""

    cuts: Integers  # (n_bins - 1,)
    edges: Integers  # (n_bins + 1,)
    middles: Integers  # (n_bins,), by weight
    smooth: Floats  # (n_bins, 1 + width): a constant and the smooth functions there

    @classmethod
    def around(
        cls,
        steps: Steps,
        likely: Integers,
        x: Floats,
        weights: Floats,
        smooth: AxisBasis,
    ) -> Bins:
        n = len(x)
        cuts = np.arange(1, n)
        if n > 2 * N_CUTS:
            nearby = NEARBY[n / N_CUTS > NEARBY]
            near = np.add.outer(steps.centres(), np.append(-nearby, nearby))
            is_cut = np.zeros(n + 1, bool)
            is_cut[likely] = is_cut[near.clip(0, n)] = True
            cuts = cuts[is_cut[1:n]]
        edges = np.concatenate([[0], cuts, [n]])
        before = np.append(0, np.cumsum(weights))
        halves = (before[edges[:-1]] + before[edges[1:]]) / 2
        middles = np.searchsorted(before[1:], halves).clip(edges[:-1], edges[1:] - 1)
        table = np.column_stack([np.ones(len(middles)), smooth.at(x[middles])])
        return cls(cuts, edges, middles, table)

    def gather(
        self, y: Floats, weights: Floats, trend: Floats
    ) -> tuple[Floats, Floats]:
        """The response at the middles, and its precision."""
        totals = np.add.reduceat(weights, self.edges[:-1])
        rest = np.add.reduceat(weights * (y - trend), self.edges[:-1])
        return trend[self.middles] + rest / totals, totals


@dataclass(frozen=True)
class Even:
    x: Floats
    smooth: AxisBasis
    priors: list[Prior]  # of the smooth functions
    steps: Steps
    bins: Bins
    design: Floats  # (n_bins, 1 + smooth.width + n_steps)
    posterior: TallPosterior  # given the calm response

    @cached_property
    def curve(self) -> Floats:
        """At the sites, fitted to the calm response."""
        smooth, passed = self._parts(self.posterior.mean, self.x)
        return smooth + passed

    @property
    def trend(self) -> Floats:
        return self._parts(self.posterior.mean, self.x)[0]

    @property
    def freedom(self) -> float:
        return float(np.sum(1 - self.posterior.unlearnt)) + len(self.steps)

    @property
    def log_occam(self) -> float:
        """The evidence, less the log-likelihood of ``curve``."""
        learning = sum(prior.log_occam for prior in self.priors)
        return self.posterior.log_occam + learning - self.steps.cost

    def fit(self, sites: Sites, knots: Floats) -> Floats:
        """The posterior mean and variance, of shape (2, len(knots))."""
        y, weights = self.bins.gather(sites.y, sites.precision, sites.trend)
        weighted = self.design * weights[:, None]
        equations = Equations(weighted.T @ self.design, y @ weighted)
        posterior = equations.solve(self.posterior.variances)
        smooth, passed = self._parts(posterior.mean, knots)
        variances = np.sum((self.design @ posterior.root) ** 2, axis=1)
        halves = knots / 2, self.x / 2
        return np.array(
            [
                smooth + np.interp(*halves, passed),
                np.interp(halves[0], halves[1][self.bins.middles], variances),
            ]
        )

    def _parts(self, coefficients: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The smooth part at x, and the steps at the sites."""
        smooth, heights = np.split(coefficients[1:], [self.smooth.width])
        rises = np.zeros(len(self.x))
        rises[self.steps.cuts] = self.steps.chances @ heights
        return coefficients[0] + self.smooth.merge(smooth).at(x)[:, 0], rises.cumsum()


def fit_even(
    sites: Sites,
    x: Floats,
    smooth: AxisBasis,
    priors: list[Prior],
    steps: Steps | None,
    most_steps: int,
    n_columns: int,
) -> Even:
    """Start from those priors and steps, and improve each in turn."""
    priors = [replace(prior) for prior in priors]
    steps = _sudden_changes(sites, most_steps) if steps is None else steps
    likely = _likely_cuts(sites)
    is_settled, freedom, odds = False, 0.0, TRIAL_ODDS
    misfits: list[float] = []
    for done in range(MOST_PASSES + 1):
        if not is_settled and (not done or len(x) > 2 * N_CUTS):
            bins = Bins.around(steps, likely, x, sites.nominal, smooth)
            y, weights = bins.gather(sites.calm, sites.nominal, sites.trend)
        design = np.hstack([bins.smooth, steps.passed(bins.middles)])
        weighted = design * weights[:, None]
        blocks = [Prior(np.full(1, VAGUE)), *priors, Prior(steps.variances)]
        equations = Equations(weighted.T @ design, y @ weighted)
        posterior = solve_and_learn(
            equations, blocks, LEARNING * bool(len(steps) or done)
        )
        freedom, earlier = np.sum(1 - posterior.unlearnt), freedom
        if (is_settled and abs(freedom - earlier) < 1) or done == MOST_PASSES:
            break
        residuals = y - design @ posterior.mean
        misfits.append(weights @ residuals**2 / len(y) - 1)
        if done > 1 and misfits[-1] > max(LASTING, SLOW * misfits[-3]):
            break
        split = bins.smooth.shape[1]
        loadings, roots = _after(weighted) @ posterior.root, posterior.root[split:]
        expected = EXPECTED / n_columns + np.sum(steps.variances > HEIGHT / 2)
        scan = Scan(
            bins.cuts,
            _after(weights) - np.einsum("ij,ij->i", loadings, loadings),
            _after(weights * residuals),
            np.log(expected / len(x) * np.sqrt((bins.edges[2:] - bins.edges[:-2]) / 2)),
            loadings @ roots.T,
            posterior.mean[split:],
            roots @ roots.T,
        )
        before, steps = (
            steps,
            revise(
                steps,
                scan,
                most_steps,
                odds if freedom > len(steps) + TRIAL_FREEDOM else ADDING_ODDS,
            ),
        )
        if not (len(before) or len(steps)):
            break
        if (done and len(steps) <= len(before)) or done > MOST_PASSES - STRICT_PASSES:
            odds = ADDING_ODDS
        is_settled = done > 0 and np.array_equal(before.centres(), steps.centres())
    return Even(x, smooth, priors, steps, bins, design, posterior)


def _sudden_changes(sites: Sites, most: int) -> Steps:
    """A first guess. Seeking many steps one by one would take many passes."""
    changes = np.diff(sites.calm)
    changes = (
        changes - ndimage.median_filter(changes, SLOPE_WINDOW, mode="mirror")
    ) ** 2
    changes /= 1 / sites.nominal[1:] + 1 / sites.nominal[:-1]
    cuts = np.flatnonzero(changes > SUDDEN**2)
    return Steps.at(1 + np.sort(cuts[np.argsort(-changes[cuts])[:most]]))


def _likely_cuts(sites: Sites) -> Integers:
    """In each of many short runs of sites, the gap whose two sides differ most."""
    t, n = sites.t, len(sites.t)
    run = -(-n // N_CUTS)
    pulls, totals = (
        np.append(0, np.cumsum(a))
        for a in (sites.nominal * (sites.calm - sites.trend), sites.nominal)
    )
    first, last = np.searchsorted(t, t - run), np.searchsorted(t, t + run)
    least = 1e-12 * totals[-1]  # rounding can leave a light run no weight at all
    left = np.maximum(totals[:-1] - totals[first], least)
    right = np.maximum(totals[last] - totals[:-1], least)
    change = (pulls[last] - pulls[:-1]) / right - (pulls[:-1] - pulls[first]) / left
    scores = change**2 * left / (left + right) * right
    starts = np.flatnonzero(np.diff(t // run, prepend=-1))
    tops = np.repeat(np.maximum.reduceat(scores, starts), np.diff(starts, append=n))
    best = np.flatnonzero(scores == tops)
    return best[np.searchsorted(best, starts)]


def _after(values: Floats) -> Floats:
    """The sum of the rows after each cut: from (n_bins, ...) to (n_bins - 1, ...)."""
    return np.cumsum(values[::-1], axis=0)[-2::-1]
