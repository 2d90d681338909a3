"""The mass of a region, on as many points as it needs."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..._typing import Floats
from .points import Estimate, Points, estimates
from .query import Query
from .region import Region
from .rejection import Sampler

if TYPE_CHECKING:
    from .view import View

MAX_ERROR = 2.5e-4  # a standard error: a quarter of the 1e-3 that is promised
MAX_RELATIVE_ERROR = 3e-3  # of the mass that a conditional density is divided by
# Weighted draws can be too uneven ever to get there, and a question must end.
MAX_POINTS = 90_000
MIN_COUNTED = 20_000  # fewer draws might all miss a box that holds 1e-3


def log_mass(query: Query, row: Floats) -> float:
    """The log density of one row's known part, with its gaps in the region."""
    rough = float(query.log_density(row)[0])
    if not query.is_open(row)[0]:
        return rough

    query = Sampler.of(query, row).query

    def terms(points: Points) -> tuple[Floats, Floats]:
        return np.exp(query.log_weights(row, points)[0] - rough), np.ones(len(points))

    for value, error, n_points in estimates(terms, query.n_features, query.n_picks):
        if error < MAX_RELATIVE_ERROR * value or n_points > MAX_POINTS:
            break
    return rough + float(np.log(value))


def share_of_box(view: "View", box: Region) -> float:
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

    if is_open:
        outer, inner = (Sampler.of(query, row).query for query in (outer, inner))

    def weighted(points: Points) -> tuple[Floats, Floats]:
        below = outer.log_weights(row, points)[0] if is_open else scale
        above = inner.log_weights(row, points)[0]
        return np.exp(above - scale), np.exp(below - scale) * np.ones(len(points))

    def counted(points: Points) -> tuple[Floats, Floats]:
        rows = view.joint.rows_at(points.noise, points.picks[:-1].T, monotone=True)
        return np.where(view.excludes(rows, box), 0.0, 1.0), np.ones(len(points))

    for estimate in estimates(weighted, outer.n_features, outer.n_picks):
        if estimate.error < MAX_ERROR or estimate.n_points > MAX_POINTS:
            break
        if not view.is_conditional and _is_noisier_than_counting(estimate):
            break
    if estimate.error > MAX_ERROR and not view.is_conditional:
        for estimate in estimates(counted, outer.n_features, outer.n_picks):
            if estimate.error < MAX_ERROR and estimate.n_points > MIN_COUNTED:
                break
    return min(estimate.value, 1.0)


def _is_noisier_than_counting(estimate: Estimate) -> bool:
    """Where partitions change the mixtures much, the model's own draws do better."""
    value, error, n_points = estimate
    return error**2 * n_points > min(value * (1 - value), MAX_ERROR**2 * MAX_POINTS * 4)
