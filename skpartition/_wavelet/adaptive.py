"""The default fit of one column: pilot, wavelet shrinkage, and the smooth rival."""

import numpy as np
from scipy import special

from .._typing import Floats
from . import outliers
from .curve import Estimate
from .design import Design
from .noise import LEAST_VARIANCE, winsorise
from .pilot import Pilot, fit_pilot
from .sample import Sample
from .settings import Settings
from .shrink import shrink
from .smooth import fit_smooth, number_segments
from .table import Table

MOST_JUMPS = 24  # with more, the curve is not one that the smooth prior suits
# Neither prior is the truth, so their log Bayes factor is tempered. It also lacks the
# gain of the wavelets over the pilot, whose evidence stands in for theirs.
TEMPERATURE, WAVELET_CREDIT = 3.0, 2.0
JUMP_COST = 1.1  # a blurred step fits a little better than any sharp one would
OVERSHOOT = 0.25  # of the range of y, that the curve may pass beyond it


def fit_adaptive(
    design: Design, sample: Sample, known: float | None, settings: Settings
) -> Estimate:
    pilot = fit_pilot(design.t, sample, known, settings.varying)
    values = shrink(pilot, settings.taps, design.at_knots)
    variances = pilot.variance(design.at_knots)
    share, rival = smooth_rival(design, pilot)
    variances += share * (1 - share) * (rival - values) ** 2
    values += share * (rival - values)
    margin = OVERSHOOT * np.ptp(sample.y)
    values = values.clip(sample.y.min() - margin, sample.y.max() + margin)
    return Estimate(values, variances, pilot.level)


def smooth_rival(design: Design, pilot: Pilot) -> tuple[float, Floats]:
    """The posterior probability of the smooth prior, and its curve at the knots."""
    at_knots = design.at_knots
    segment = number_segments(pilot.posterior.jump)
    if segment[-1] > MOST_JUMPS:
        return 0.0, np.zeros(len(at_knots.index))
    fit = fit_smooth(design.unit_x, segment, pilot.y, pilot.weights)
    curve = fit(at_knots(design.unit_x), at_knots(segment))
    squares = (pilot.y - curve[design.site_knots]) ** 2
    likelihoods = outliers.likelihood(
        squares, pilot.noise, np.zeros(1), pilot.outlier_rates
    )
    placing = special.rel_entr(np.diff(segment), pilot.jump_rate).sum()
    evidence = np.log(likelihoods).sum() + fit.log_occam - JUMP_COST * placing
    gain = evidence - pilot.posterior.log_likelihood.sum() - WAVELET_CREDIT
    return float(special.expit(gain / TEMPERATURE)), curve


def restore_mean(
    estimate: Estimate, design: Design, y: Floats, table: Table
) -> Estimate:
    """Give back the tail that a robust fit drops, if the noise itself is skewed.

    ``y`` is the response of each row. Rare events and long right tails are part of
    the conditional mean, which is what a regressor is asked for.
    """
    site = design.site
    deviations = np.sqrt(estimate.level[site] / table.weights)
    z = (y - estimate.values[design.site_knots][site]) / deviations
    if np.abs(z).max() < 3 or not outliers.is_lopsided(
        z, table.counts, table.discreteness
    ):
        return estimate
    z = winsorise(z, 2)
    inflation = max(np.sum(z**2) / table.counts.sum(), 1)
    totals = np.bincount(site, table.weights)
    means = np.bincount(site, table.weights * z * deviations) / totals
    weights = np.minimum(totals / (inflation * estimate.level), 1 / LEAST_VARIANCE)
    fit = fit_smooth(design.unit_x, np.zeros(len(means)), means, weights)
    at_knots = design.at_knots(design.unit_x)
    return Estimate(
        estimate.values + fit(at_knots, np.zeros(len(at_knots))),
        estimate.variances * inflation,
        estimate.level * inflation,
    )
