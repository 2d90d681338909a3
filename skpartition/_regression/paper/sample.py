"""The response at the sites of one column, with tied rows averaged."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Floats, Integers
from ..wavelets.design import sum_by
from .table import Table

FARTHEST = 1e6  # in spreads; only an outlier lies beyond, and its size is immaterial


@dataclass(frozen=True)
class Sample:
    y: Floats  # (mean - centre) / spread
    weights: Floats
    scatter: Floats  # the weighted sum of squares among tied rows
    freedom: Floats  # and its degrees of freedom
    centre: float
    spread: float  # the deviation of y over the sites
    origin: float  # where the caller's zero lies
    discreteness: float


def make_sample(site: Integers, y: Floats, table: Table) -> Sample:
    weights = table.weights
    totals = sum_by(site, weights)
    means = sum_by(site, weights * y) / totals
    centre = float(np.median(means))
    deviations = np.sqrt(weights) * (y - means[site])
    spread = _spread(means - centre) or float(np.abs(deviations).max()) or 1.0

    def standardise(values: Floats) -> Floats:
        return values.clip(-FARTHEST * spread, FARTHEST * spread) / spread

    return Sample(
        standardise(means - centre),
        totals,
        sum_by(site, standardise(deviations) ** 2),
        sum_by(site, table.counts) - 1,
        centre,
        spread,
        -(table.centre / table.scale + centre) / spread,
        table.discreteness,
    )


def _spread(y: Floats) -> float:
    largest = np.abs(y).max()
    return float(largest and largest * np.std(y / largest))
