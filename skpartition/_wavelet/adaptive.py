"""The default fit of one column: pilot, wavelet shrinkage, and the smooth rival."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._typing import Floats
from . import outliers
from .curve import Estimate
from .design import Design
from .noise import LEAST_VARIANCE
from .pilot import Pilot, fit_pilot
from .sample import Sample
from .settings import Settings
from .shrink import shrink
from .smooth import fit_smooth, number_segments
from .table import Table

JUMP_CUTS = (0.5, 0.04)  # the probabilities of a sure jump and of a doubtful one
MOST_JUMPS = 24  # with more, the curve is not one that the smooth prior suits
HOPELESS = -30.0  # log odds that no doubtful jump could make up
JUMP_COST = 1.1  # a blurred step fits a little better than any sharp one would
# The pilot's evidence stands in for the wavelets'. These corrections, in nats, are for
# their gain over it, and for the regime shares that it tuned and a steady fit did not.
SMOOTH_CREDIT, STEADY_CREDIT = -2.0, 3.0
TEMPERATURE = 3.0  # no prior is the truth, so Bayes factors overstate the case
OVERSHOOT = 0.25  # of the range of y, that the curve may pass beyond it


class Candidate(NamedTuple):
    log_odds: float  # against the wavelet fit
    values: Floats  # at the knots
    variances: Floats


def fit_adaptive(
    design: Design, sample: Sample, known: float | None, settings: Settings
) -> Estimate:
    pilot = fit_pilot(design.t, sample, known, settings.varying)
    at_knots = design.at_knots
    fits = [
        Candidate(
            0.0, shrink(pilot, settings.taps, at_knots), pilot.variance(at_knots)
        ),
        *smooth_rivals(design, pilot),
        *steady_rivals(design, pilot),
    ]
    shares = special.softmax([fit.log_odds / TEMPERATURE for fit in fits])
    values = np.average([fit.values for fit in fits], axis=0, weights=shares)
    errors = [fit.variances + (fit.values - values) ** 2 for fit in fits]
    variances = np.average(errors, axis=0, weights=shares)
    margin = OVERSHOOT * np.ptp(sample.y)
    values = values.clip(sample.y.min() - margin, sample.y.max() + margin)
    return Estimate(values, variances, pilot.level)


def steady_rivals(design: Design, pilot: Pilot) -> list[Candidate]:
    steady = pilot.steady()
    gain = steady.evidence - pilot.evidence + STEADY_CREDIT
    return [
        Candidate(gain, steady.curve(design.at_knots), steady.variance(design.at_knots))
    ]


def smooth_rivals(design: Design, pilot: Pilot) -> list[Candidate]:
    """The smooth fit with the pilot's sure jumps, and with its doubtful ones too."""
    rivals, tried = [], set()
    for least in JUMP_CUTS:
        segment = number_segments(pilot.posterior.jump, least)
        n_jumps = round(segment[-1])
        if n_jumps <= MOST_JUMPS and n_jumps not in tried:
            tried.add(n_jumps)
            rivals.append(_smooth_rival(design, pilot, segment))
            if rivals[-1].log_odds < HOPELESS:
                break
    return rivals


def _smooth_rival(design: Design, pilot: Pilot, segment: Floats) -> Candidate:
    at_knots = design.at_knots
    fit = fit_smooth(design.unit_x, segment, pilot.y, pilot.weights)
    curve, variances = fit(at_knots(design.unit_x), at_knots(segment))
    squares = (pilot.y - curve[design.site_knots]) ** 2
    likelihoods = outliers.likelihood(
        squares, pilot.noise, np.zeros(1), pilot.outlier_rates
    )
    placing = special.rel_entr(np.diff(segment), pilot.jump_rate).sum()
    evidence = np.log(likelihoods).sum() + fit.log_occam - JUMP_COST * placing
    gain = evidence - pilot.evidence + SMOOTH_CREDIT
    return Candidate(float(gain), curve, variances)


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
    z = z * (np.abs(z) <= outliers.end_of_tail(z, table.discreteness))
    inflation = max(np.sum(z**2) / table.counts.sum(), 1)
    totals = np.bincount(site, table.weights)
    means = np.bincount(site, table.weights * z * deviations) / totals
    weights = np.minimum(totals / (inflation * estimate.level), 1 / LEAST_VARIANCE)
    fit = fit_smooth(design.unit_x, np.zeros(len(means)), means, weights)
    at_knots = design.at_knots(design.unit_x)
    tail, variances = fit(at_knots, np.zeros(len(at_knots)))
    return Estimate(
        estimate.values + tail,
        estimate.variances + variances,
        estimate.level * inflation,
    )
