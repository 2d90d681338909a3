"""The pilot: a first curve that finds the jumps, the outliers and the noise level.

Its roughness is a hidden Markov chain along x. A few rounds of smoothing alternate
with estimates of how common each regime is, and of the noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._parallel import row_chunks
from .._typing import Floats
from . import noise, outliers
from ._regimes import N_REGIMES, smooth
from .design import Interpolation
from .sample import Sample

ROUNDS = 4
# Variances are relative to that of y.
ROUGHEST_BEND = 20.0  # lets the curve follow a peak one site wide
JUMP_VARIANCE = 8.0  # wide, so that small wiggles are not explained as jumps
VAGUE_VARIANCE = 10.0
DRIFTS = (0.1, 2.0)  # of the random-walk regimes, in noise variances per site
# The smoothest regime averages over this share of the sites, or this many.
SMOOTHEST_SHARE, SMOOTHEST_SITES = 0.33, 400
# Chances per site of moving to a regime of similar roughness, and to any regime.
STEP_RATE, LEAP_RATE = 0.1, 0.02
STEP_REACH = 3.0  # in log variance
FIRST_JUMP_RATE = 0.003
PRIOR_JUMPS = 0.2  # added to the number found
PRIOR_SHARE = 0.003  # added to each regime's, so that none dies out
# The filters run on overlapping stretches, which bounds their memory.
STRETCH, OVERLAP = 16384, 2048
SURE_JUMP = 0.1  # the probability at which half of a sudden rise is kept as a step


class Posterior(NamedTuple):
    """The pilot at each site. ``jump``, ``bend`` and ``drift`` are of the gap before."""

    residual: Floats
    variance: Floats
    slope: Floats
    inlier: Floats
    left_out_residual: Floats
    left_out_variance: Floats
    jump: Floats
    bend: Floats
    drift: Floats
    log_likelihood: Floats


class Chain(NamedTuple):
    transition: Floats
    share: Floats
    bend: Floats
    drift: Floats
    vague: float


@dataclass(frozen=True)
class Pilot:
    t: Floats
    y: Floats
    posterior: Posterior
    level: Floats
    noise: Floats  # the variance of each y
    outlier_rates: Floats
    jump_rate: float

    @property
    def weights(self) -> Floats:
        posterior = self.posterior
        return outliers.robust_weights(posterior.residual, posterior.inlier, self.noise)

    def steps(self) -> Floats:
        """The part of the curve that is due to jumps, each as sharp as it is sure."""
        slope, jump = self.posterior.slope, self.posterior.jump[1:]
        rises = np.diff(self.y - self.posterior.residual)
        sudden = rises - np.diff(self.t) * (slope[1:] + slope[:-1]) / 2
        return np.append(
            0, np.cumsum(sudden * jump * (1 + SURE_JUMP) / (jump + SURE_JUMP))
        )

    def curve(self, at: Interpolation) -> Floats:
        """The curve between the sites, bent by the change in its slope."""
        bow = -np.diff(self.posterior.slope) * np.diff(self.t) / 2
        straight = at(self.y - self.posterior.residual)
        return straight + at.fraction * (1 - at.fraction) * bow[at.index]

    def variance(self, at: Interpolation) -> Floats:
        """The posterior variance, which swells between the sites."""
        posterior, gaps = self.posterior, np.diff(self.t)
        inside = at.fraction * (1 - at.fraction)
        sudden = np.diff(self.steps()) ** 2 + posterior.drift[1:] * gaps
        gradual = posterior.bend[1:] * gaps**3 / 3
        swell = inside * sudden[at.index] + inside**3 * gradual[at.index]
        return at(posterior.variance) + swell


def fit_pilot(t: Floats, sample: Sample, known: float | None, varying: bool) -> Pilot:
    """``known`` is the noise level, if it is not to be estimated."""
    n = len(t)
    squares = noise.neighbour_squares(t, sample)
    floor = noise.least_level(squares, sample)
    first = max(noise.first_level(squares, sample), floor)
    level = np.full(n, first if known is None else known)
    variances = noise.site_variances(sample, level)
    typical = float(np.median(variances))
    chain = make_chain(np.ones(N_REGIMES - 1), FIRST_JUMP_RATE, n, typical)
    lone = sample.freedom < 2  # three tied rows have been screened against each other
    rate = outliers.FIRST_RATE
    for _ in range(ROUNDS - 1):
        posterior, totals = run_chain(t, sample.y, variances, rate * lone, chain)
        jump_rate = min((totals[-1] + PRIOR_JUMPS) / n, 0.5)
        chain = make_chain(totals[:-1] / n + PRIOR_SHARE, jump_rate, n, typical)
        if known is None:
            level = _refit_level(sample, posterior, level, variances, varying)
            level = np.maximum(level, floor)
            variances = noise.site_variances(sample, level)
        rate = _refit_rate(posterior, variances, rate)
    posterior, _ = run_chain(t, sample.y, variances, rate * lone, chain)
    return Pilot(t, sample.y, posterior, level, variances, rate * lone, chain.share[-1])


def _refit_level(
    sample: Sample,
    posterior: Posterior,
    level: Floats,
    variances: Floats,
    varying: bool,
) -> Floats:
    # A residual tells of the noise only so far as the curve did not follow its point.
    freedom = (1 - posterior.variance / variances).clip(0, 1)
    squares = posterior.residual**2 * sample.weights * np.minimum(freedom / 0.05, 1)
    inlier = posterior.inlier
    return noise.fit_level(sample, level, inlier * squares, inlier * freedom, varying)


def _refit_rate(posterior: Posterior, variances: Floats, rate: float) -> float:
    likeliest = outliers.estimate_rate(
        posterior.left_out_residual, posterior.left_out_variance, variances
    )
    z = posterior.residual / np.sqrt(variances)
    return min(likeliest, outliers.rate_without_peaks(z, posterior.inlier))


def make_chain(shares: Floats, jump_rate: float, n: int, typical: float) -> Chain:
    """A reversible chain that spends time in each regime as ``shares`` says."""
    n_bends = N_REGIMES - 1 - len(DRIFTS)
    # A bend of v / h^4 averages noise of variance v over about h sites.
    reach = max(min(SMOOTHEST_SHARE * n, SMOOTHEST_SITES), 10)
    size = 1 + typical
    logs = np.linspace(
        np.log(typical / reach**4), np.log(ROUGHEST_BEND * size), n_bends
    )
    bend = np.append(np.exp(logs), np.zeros(len(DRIFTS) + 1))
    drift = np.concatenate(
        [np.zeros(n_bends), np.multiply(DRIFTS, typical), [JUMP_VARIANCE * size]]
    )

    share = np.append(shares / shares.sum() * (1 - jump_rate), jump_rate)
    flows = LEAP_RATE / N_REGIMES * np.sqrt(np.outer(share, share))
    near = np.exp(-np.abs(logs[:, None] - logs) / STEP_REACH)
    np.fill_diagonal(near, 0)
    common = np.minimum.outer(share[:n_bends], share[:n_bends])
    flows[:n_bends, :n_bends] += 2 * STEP_RATE * near / near.sum(axis=1).max() * common
    flows[-1] = flows[:, -1] = jump_rate * share
    transition = flows / share[:, None]
    transition[np.diag_indices(N_REGIMES)] += np.maximum(1 - transition.sum(axis=1), 0)
    return Chain(transition, share, bend, drift, VAGUE_VARIANCE * size)


def run_chain(
    t: Floats, y: Floats, variances: Floats, outlier_rates: Floats, chain: Chain
) -> tuple[Posterior, Floats]:
    """The posterior, and the expected number of sites in each regime."""
    points = np.column_stack([t, y, variances, outlier_rates])
    columns = np.empty((len(Posterior._fields), len(t)))
    totals = np.zeros(N_REGIMES)
    for rows in row_chunks(len(t), STRETCH):
        first = max(rows.start - OVERLAP, 0)
        stretch = points[first : rows.stop + OVERLAP]
        part, counts = smooth(stretch, rows.start - first, rows.stop - first, *chain)
        columns[:, rows] = part.T
        totals += counts
    return Posterior(*columns), totals
