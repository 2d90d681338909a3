"""The mass of a region, on as many points as it needs."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from skpartition._typing import Floats

from .points import Points, SampledMean, estimates
from .query import Query
from .region import Region
lazy from .view import View

MAX_ERROR = 2.5e-4  # a standard error: a quarter of the 1e-3 that is promised
MAX_RELATIVE_ERROR = 3e-3  # of the mass that a conditional density is divided by
# Each draw is costly with corrections or a condition, so there the work is limited. It
# is counted in components times columns, for a few nanoseconds each.
MAX_WORK, POINT_WORK = 3e8, 50
MIN_POINTS = 20_000  # fewer counted draws might all miss a box that holds 1e-3
EVEN_GAIN = 2  # about how much less a count varies on Sobol' points


def _settle(
    sequence: Iterator[SampledMean],
    query: Query,
    is_good: Callable[[SampledMean], bool],
) -> SampledMean:
    work = sum(len(m.weights) * len(m.modelled) for m in query.warp.mixtures)
    most = max(MAX_WORK / (work + POINT_WORK * query.n_features), MIN_POINTS)
    return next(e for e in sequence if is_good(e) or e.n_points > most)


def log_mass(query: Query, row: Floats) -> float:
    """The log density of one row's known part, with its gaps in the region."""
    rough = float(query.log_density(row)[0])
    if not query.is_open(row)[0]:
        return rough

    def terms(points: Points) -> tuple[Floats, Floats]:
        return np.exp(query.log_weights(row, points)[0] - rough), np.ones(len(points))

    sequence = estimates(terms, query.n_features, query.n_picks)
    mean = _settle(sequence, query, lambda e: e.error < MAX_RELATIVE_ERROR * e.value)
    return rough + float(np.log(mean.value))


def share_of_box(view: View, box: Region) -> float:
    """The view's mass in a part of its region."""
    if not box.is_confined.any():
        return 1.0
    told = np.flatnonzero(box.is_confined)
    if not view.is_conditional and view.joint.has_margin(told):
        view, box = view.joint.margin(told).view, box.select(told.tolist())
    outer, inner, row = view.query, replace(view.query, region=box), view.given
    scale = float(outer.log_density(row)[0])
    is_open = outer.is_open(row)[0]
    if not (is_open or inner.is_open(row)[0]):
        return min(float(np.exp(inner.log_density(row)[0] - scale)), 1.0)

    def weighted(points: Points) -> tuple[Floats, Floats]:
        below = outer.log_weights(row, points)[0] if is_open else scale
        above = inner.log_weights(row, points)[0]
        return np.exp(above - scale), np.exp(below - scale) * np.ones(len(points))

    def counted(points: Points) -> tuple[Floats, Floats]:
        rows = view.joint.draws_at(points)
        return np.where(view.excludes(rows, box), 0.0, 1.0), np.ones(len(points))

    def is_good(estimate: SampledMean) -> bool:
        return estimate.error < MAX_ERROR and estimate.n_points > least

    sequence, least = estimates(weighted, outer.n_features, outer.n_picks), 0
    first = next(sequence)
    if is_good(first):
        return min(first.value, 1.0)
    # Where the model is far from its mixtures, its own draws do better.
    counts_variance = first.value * (1 - first.value) / EVEN_GAIN
    if not view.is_conditional and first.error**2 * first.n_points > counts_variance:
        sequence = estimates(counted, outer.n_features, outer.n_picks)
        least = MIN_POINTS
    if view.is_conditional or outer.warp.corrections:
        return min(_settle(sequence, outer, is_good).value, 1.0)
    return min(next(filter(is_good, sequence)).value, 1.0)
