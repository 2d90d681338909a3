"""Skewed noise, whose tail a robust fit drops but the conditional mean includes."""

import numpy as np

from .._typing import Floats
from .curve import Estimate
from .design import Design, sum_by
from .noise import LEAST_VARIANCE
from .sample import Sample
from .smooth import fit_smooth
from .table import Table

ORDINARY = 3.0  # deviations, within which the robust fit has dropped nothing
CORE = 5.0  # deviations, within which the skew is measured
CLEAR_SKEW = 2.5  # standard errors
TAIL_GAP = 4.0  # a ratio between successive extreme residuals that ends the tail


def restore_mean(
    estimate: Estimate, design: Design, sample: Sample, table: Table
) -> Estimate:
    """Add a smooth of the residuals, if their tail is part of the noise."""
    site, counts = design.site, table.counts
    deviations = np.sqrt(estimate.level[site] / table.weights)
    z = (sample.rows - estimate.values[design.site_knots][site]) / deviations
    if np.abs(z).max() < ORDINARY or not (table.is_discrete or is_skewed(z, counts)):
        return estimate
    # A lone event among n zeros stands sqrt(n) deviations out, with nothing between.
    start = max(CORE, np.sqrt(counts.sum()) * table.is_discrete)
    z *= np.abs(z) <= end_of_tail(z, start)
    inflation = max(np.sum(z**2) / counts.sum(), 1)
    totals = sum_by(site, table.weights)
    means = sum_by(site, table.weights * z * deviations) / totals
    weights = np.minimum(totals / (inflation * estimate.level), 1 / LEAST_VARIANCE)
    fit = fit_smooth(design.unit_x, np.zeros(len(means)), means, weights)
    at_knots = design.at_knots(design.unit_x)
    tail, variances = fit(at_knots, np.zeros(len(at_knots)))
    return Estimate(
        estimate.values + tail,
        np.maximum(estimate.variances, variances),
        estimate.level * inflation,
    )


def is_skewed(z: Floats, counts: Floats) -> bool:
    """Whether standardised residuals are skewed at their core, as outliers are not."""
    core = np.abs(z) < CORE
    if not core.any():
        return False
    z, counts = z[core], counts[core]
    z = z - np.average(z, weights=counts)
    # Taking out the linear term allows for the mean having been estimated.
    cubes = z**3 - 3 * np.average(z**2, weights=counts) * z
    return bool(abs(counts @ cubes) > CLEAR_SKEW * np.sqrt(counts @ cubes**2))


def end_of_tail(z: Floats, start: float) -> float:
    """The size at which the tail beyond ``start`` ends. Past a gap lie outliers."""
    tail = np.sort(np.append(np.abs(z[np.abs(z) > start]), start))
    return float(tail[np.append(tail[1:] > TAIL_GAP * tail[:-1], True).argmax()])
