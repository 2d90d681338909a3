"""The response at the sites of one column, with tied rows averaged."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .._typing import Floats, Integers
from .design import sum_by
from .table import Table

STRAY_QUARTILES = 7.0  # 4.7 deviations of normal noise
# For its spread, y is held within this many ranges of its running median.
SPREAD_MARGIN, SPREAD_WINDOW = 3.0, 5
FARTHEST = 1e6  # in spreads; only an outlier lies beyond, and its size is immaterial


@dataclass(frozen=True)
class Sample:
    y: Floats  # (mean - centre) / spread
    rows: Floats  # each row's own y, in the same units
    weights: Floats
    scatter: Floats  # the weighted sum of squares among tied rows
    freedom: Floats  # and its degrees of freedom
    centre: float
    spread: float  # close to the deviation of y, but unmoved by isolated outliers
    origin: float  # where the caller's zero lies
    discreteness: float


def make_sample(site: Integers, y: Floats, table: Table, robust: bool) -> Sample:
    weights = table.weights
    if robust:
        weights = weights * _trust_within_ties(site, y, weights)
    totals = sum_by(site, weights)
    means = sum_by(site, weights * y) / totals
    centre = float(np.median(means))
    deviations = np.sqrt(weights) * (y - means[site])
    spread = _spread(means - centre, robust) or float(np.abs(deviations).max()) or 1.0

    def standardise(values: Floats) -> Floats:
        return values.clip(-FARTHEST * spread, FARTHEST * spread) / spread

    return Sample(
        standardise(means - centre),
        standardise(y - centre),
        totals,
        sum_by(site, standardise(deviations) ** 2),
        sum_by(site, table.counts) - 1,
        centre,
        spread,
        -(table.centre / table.scale + centre) / spread,
        table.discreteness,
    )


def _spread(y: Floats, robust: bool) -> float:
    if robust and len(y) >= 2 * SPREAD_WINDOW:
        steady = ndimage.median_filter(y, SPREAD_WINDOW, mode="mirror")
        margin = SPREAD_MARGIN * np.ptp(steady)
        if margin > 0:
            y = y.clip(steady.min() - margin, steady.max() + margin)
    largest = np.abs(y).max()
    return float(largest and largest * np.std(y / largest))


def _trust_within_ties(site: Integers, y: Floats, weights: Floats) -> Floats:
    """Below 1 for a row that lies far from the others at its site."""
    sizes = np.bincount(site)
    crowded = sizes >= 3
    if not crowded.any():
        return np.ones(len(y))
    ranked = y[np.lexsort((y, site))]
    firsts = np.cumsum(sizes) - sizes
    lasts = firsts + sizes - 1
    medians = ranked[firsts + (sizes - 1) // 2] / 2 + ranked[firsts + sizes // 2] / 2
    below = medians - ranked[firsts + (sizes - 1) // 4]
    above = ranked[lasts - (sizes - 1) // 4] - medians
    # An outlier in a small group widens one side of it, but seldom both.
    typical = np.median((below + above)[crowded]) / 2
    if typical == 0:
        return np.ones(len(y))
    limits = STRAY_QUARTILES * np.maximum(np.minimum(below, above), typical)[site]
    relative = np.minimum(weights / (sum_by(site, weights) / sizes)[site], 1)
    distances = np.abs(y - medians[site]) * np.sqrt(relative) * crowded[site]
    return (limits / np.maximum(distances, limits)) ** 4
