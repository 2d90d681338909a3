"""The pilot: a first curve that finds the jumps, the outliers and the noise level.

Its roughness is a hidden Markov chain along x. A few rounds of smoothing alternate
with estimates of how common each regime is, and of the noise.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._typing import Floats, Mask
from . import outliers
from .chain import N_SMOOTH, Posterior, run_chain, steady_chain, switching_chain
from .design import Interpolation
from .noise import (
    LEAST_VARIANCE,
    first_level,
    first_local_level,
    fit_level,
    robust_variances,
)
from .sample import Sample
from .table import DISCRETE

# Rounds of estimation. The extra ones run only while the noise level is still falling,
# as it does when a fast oscillation inflated the first estimate.
LEAST_ROUNDS, MOST_ROUNDS, FALLING = 3, 10, 0.93
CLEAR_GAIN = 10.0  # in nats; the local level was fitted to the same data
FIRST_JUMP_RATE = 0.003
PRIOR_JUMPS = 0.5  # added to the number found
PRIOR_SHARE = 0.003  # added to each regime's, so that none dies out
SURE_JUMP = 0.1  # the probability at which half of a sudden rise is kept as a step
LEAST_FREEDOM = 0.05  # below which a residual says more about the curve than the noise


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
    def evidence(self) -> float:
        return float(self.posterior.log_likelihood.sum())

    @cached_property
    def weights(self) -> Floats:
        posterior = self.posterior
        return outliers.robust_weights(posterior.residual, posterior.inlier, self.noise)

    @property
    def values(self) -> Floats:
        return self.y - self.posterior.residual

    def _sudden_rises(self) -> Floats:
        """The part of each gap's rise that the slopes at its ends do not explain."""
        slope = self.posterior.slope
        return np.diff(self.values) - np.diff(self.t) * (slope[1:] + slope[:-1]) / 2

    @cached_property
    def steps(self) -> Floats:
        """The part of the curve that is due to jumps, each as sharp as it is sure."""
        jump = self.posterior.jump[1:]
        kept = jump * (1 + SURE_JUMP) / (jump + SURE_JUMP)
        return np.append(0, np.cumsum(kept * self._sudden_rises()))

    def curve(self, at: Interpolation) -> Floats:
        """The curve between the sites: a cubic, with a straight ramp for a step."""
        bow = -np.diff(self.posterior.slope) * np.diff(self.t) / 2
        twist = self._sudden_rises() - np.diff(self.steps)
        a = at.fraction
        bulge = bow[at.index] + (2 * a - 1) * twist[at.index]
        return at(self.values) + a * (1 - a) * bulge

    def variance(self, at: Interpolation) -> Floats:
        """The posterior variance, which swells between the sites."""
        posterior, gaps = self.posterior, np.diff(self.t)
        inside = at.fraction * (1 - at.fraction)
        sudden = np.diff(self.steps) ** 2 + posterior.drift[1:] * gaps
        gradual = posterior.bend[1:] * gaps**3 / 3
        swell = inside * sudden[at.index] + inside**3 * gradual[at.index]
        return at(posterior.variance) + swell

    def steady(self, noise_scale: float) -> "Pilot":
        """The fit with one roughness all along x, and the noise variance rescaled."""
        noise = np.maximum(self.noise * noise_scale, LEAST_VARIANCE)
        chain = steady_chain(len(self.t), float(np.median(noise)))
        posterior, _ = run_chain(chain, self.t, self.y, noise, self.outlier_rates)
        return replace(self, posterior=posterior, noise=noise)


def fit_pilot(t: Floats, sample: Sample, known: float | None, varying: bool) -> Pilot:
    """``known`` is the noise level, if it is not to be estimated."""
    n = len(t)
    first, floor = first_level(t, sample)
    level = np.full(n, first if known is None else known)
    noise = robust_variances(sample, level)
    typical = float(np.median(noise))
    chain = switching_chain(np.ones(N_SMOOTH), FIRST_JUMP_RATE, n, typical)
    # Ties were screened against their median, which only a majority can corrupt.
    majority = 1 + sample.freedom // 2
    rates = outliers.FIRST_RATE**majority
    posterior, totals = run_chain(chain, t, sample.y, noise, rates)
    # Loud noise that was once fitted as signal would never be recognised, so a noise
    # level that varies must compete from the start.
    local = first_local_level(t, sample, floor) if varying and known is None else None
    if local is not None:
        local_noise = robust_variances(sample, local)
        rival = run_chain(chain, t, sample.y, local_noise, rates)
        gain = rival[0].log_likelihood.sum() - posterior.log_likelihood.sum()
        if gain > CLEAR_GAIN:
            level, noise, (posterior, totals) = local, local_noise, rival

    for done in range(1, MOST_ROUNDS + 1):
        before = level.mean()
        jump_rate = min((totals[-1] + PRIOR_JUMPS) / n, 0.5)
        chain = switching_chain(totals[:-1] / n + PRIOR_SHARE, jump_rate, n, typical)
        if known is None:
            squares, freedom = _noise_squares(posterior, noise)
            level = fit_level(sample, level, squares * level, freedom, floor, varying)
            noise = robust_variances(sample, level)
        rates = _refit_rate(posterior, sample, noise, majority == 1) ** majority
        posterior, totals = run_chain(chain, t, sample.y, noise, rates)
        if done >= LEAST_ROUNDS and level.mean() > FALLING * before:
            break
    return Pilot(t, sample.y, posterior, level, noise, rates, chain.share[-1])


def _noise_squares(posterior: Posterior, noise: Floats) -> tuple[Floats, Floats]:
    """Squared, standardised residuals, and the degrees of freedom in each."""
    # A residual tells of the noise only so far as the curve did not follow its point.
    freedom = (1 - posterior.variance / noise).clip(0, 1)
    squares = posterior.residual**2 / noise * np.minimum(freedom / LEAST_FREEDOM, 1)
    return posterior.inlier * squares, posterior.inlier * freedom


def _refit_rate(
    posterior: Posterior, sample: Sample, noise: Floats, lone: Mask
) -> float:
    rate = outliers.estimate_rate(
        posterior.left_out_residual[lone],
        posterior.left_out_variance[lone],
        noise[lone],
    )
    # Two rare events side by side look just like a peak, so counts are not asked.
    doubtful = rate > outliers.RARE and sample.discreteness <= DISCRETE
    if doubtful and outliers.has_peaks(sample.y, noise):
        return min(rate, outliers.matched_rate(posterior.residual, posterior.inlier))
    return rate
