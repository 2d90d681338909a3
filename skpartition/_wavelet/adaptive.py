"""The default fit of one column: a pilot, wavelet shrinkage, and smoother rivals."""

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
HOPELESS = -30.0  # log odds that no variant of a rival could make up
JUMP_COST = 1.1  # a blurred step fits a little better than any sharp one would
# The pilot's evidence stands in for the wavelets'. These corrections, in nats, are for
# their gain over it, and for the regime shares that it tuned and a steady fit did not.
SMOOTH_CREDIT, STEADY_CREDIT = -2.0, 4.0
TEMPERATURE = 3.0  # no prior is the truth, so Bayes factors overstate the case
NOISE_SCALES = (1.0, 0.4, 0.12, 0.02)  # of the pilot's noise variance
FEW_TIES = 0.1  # per site; more measure the noise directly
ORDINARY = 3.0  # deviations, within which the robust fit has dropped nothing
OVERSHOOT = 0.25  # of the range of y, that the curve may pass beyond it


class Candidate(NamedTuple):
    log_odds: float  # against the wavelet fit
    values: Floats  # at the knots
    variances: Floats
    noise_scale: float = 1.0


def fit_adaptive(
    design: Design,
    sample: Sample,
    table: Table,
    known: float | None,
    settings: Settings,
) -> Estimate:
    pilot = fit_pilot(design.t, sample, known, settings.varying)
    noise_in_doubt = known is None and sample.freedom.sum() < FEW_TIES * len(design.x)
    estimate = restore_mean(
        average_fits(design, pilot, settings, noise_in_doubt), design, sample, table
    )
    low, high = sample.rows.min(), sample.rows.max()
    # The mean of labels or counts lies among them, but a peak may fall between sites.
    margin = OVERSHOOT * (high - low) * (sample.discreteness <= outliers.DISCRETE)
    return estimate._replace(values=estimate.values.clip(low - margin, high + margin))


def average_fits(
    design: Design, pilot: Pilot, settings: Settings, noise_in_doubt: bool
) -> Estimate:
    """The wavelet fit and its rivals, each weighted by its evidence."""
    at_knots = design.at_knots
    fits = [
        Candidate(
            0.0, shrink(pilot, settings.taps, at_knots), pilot.variance(at_knots)
        ),
        *smooth_rivals(design, pilot),
        *steady_rivals(design, pilot, noise_in_doubt),
    ]
    shares = special.softmax([fit.log_odds / TEMPERATURE for fit in fits])
    values = np.average([fit.values for fit in fits], axis=0, weights=shares)
    errors = [fit.variances + (fit.values - values) ** 2 for fit in fits]
    variances = np.average(errors, axis=0, weights=shares)
    noise_scale = shares @ [fit.noise_scale for fit in fits]
    return Estimate(values, variances, pilot.level * noise_scale)


def steady_rivals(
    design: Design, pilot: Pilot, noise_in_doubt: bool
) -> list[Candidate]:
    """Steady fits. A fast oscillation passes for noise, so less noise is tried too."""
    rivals: list[Candidate] = []
    for scale in NOISE_SCALES if noise_in_doubt else NOISE_SCALES[:1]:
        steady, at_knots = pilot.steady(scale), design.at_knots
        gain = steady.evidence - pilot.evidence + STEADY_CREDIT
        rivals.append(
            Candidate(gain, steady.curve(at_knots), steady.variance(at_knots), scale)
        )
        if gain < HOPELESS:
            break
    return rivals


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
    estimate: Estimate, design: Design, sample: Sample, table: Table
) -> Estimate:
    """Give back the tail that a robust fit drops, if the noise itself is skewed.

    Rare events and long right tails are part of the conditional mean, which is what a
    regressor is asked for.
    """
    site = design.site
    deviations = np.sqrt(estimate.level[site] / table.weights)
    z = (sample.rows - estimate.values[design.site_knots][site]) / deviations
    if np.abs(z).max() < ORDINARY or not outliers.is_lopsided(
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
        np.maximum(estimate.variances, variances),
        estimate.level * inflation,
    )
