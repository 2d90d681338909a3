"""Prepare rows for a likelihood fit: bounded in number, standardised, free of ties."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Floats, Integers
from ..model import TrainingData
from ..recording import Recording, is_point_mass, kish_size, tie_widths

# Larger data is subsampled, which bounds the fit's time and memory.
MAX_ROWS = 400_000
MAX_VALUES = 2_000_000
MAX_CELLS = 600  # the commonest tied values, whose edges a margin may step at
FARTHEST = 1e100  # in spreads; squares of standardised values must not overflow


@dataclass(frozen=True, eq=False)
class Column:
    """One feature, as ``(x - centre) / scale``, with each tie spread over its cell."""

    values: Floats
    centre: float
    scale: float
    bounds: Floats
    rounded: bool
    cells: Floats  # (low, high) of the commonest tied values
    masses: Floats  # those of the cells that hold a point mass

    @property
    def constant(self) -> bool:
        return not self.values.any()


def observe(
    data: TrainingData, recording: Recording, rng: np.random.Generator
) -> tuple[Floats, Floats, list[Column]]:
    """Standardised rows in random order, weights in observations, and the columns."""
    X, weights = data.X, data.weights
    limit = min(MAX_ROWS, max(MAX_VALUES // X.shape[1], 2 * X.shape[1]))
    if recording.binned:
        X = X[_draw_rows(weights, min(round(recording.n_effective), limit), rng)]
        weights = np.ones(len(X))
    elif len(X) > limit:
        rows, counts = np.unique(_draw_rows(weights, limit, rng), return_counts=True)
        X = X[rows]
        weights = np.ones(len(X)) if weights.min() == 1 else counts.astype(np.float64)
    if recording.copied:
        X, weights = _merge_copies(X, weights)
    order = rng.permutation(len(X))
    weights = weights[order] * (kish_size(weights) / weights.sum())
    columns = [
        _spread(X[order, j], data.bounds[j], step, recording.spreads_ties, rng)
        for j, step in enumerate(recording.steps)
    ]
    return np.column_stack([column.values for column in columns]), weights, columns


def _draw_rows(weights: Floats, size: int, rng: np.random.Generator) -> Integers:
    """One row from each of ``size`` equal slices of the total weight."""
    cumulative = weights.cumsum()
    levels = (np.arange(size) + rng.random(size)) * (cumulative[-1] / size)
    return np.searchsorted(cumulative[:-1], levels)


def _merge_copies(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    _, group, repeats = np.unique(X, axis=0, return_inverse=True, return_counts=True)
    group = group.ravel()
    label = np.where(is_point_mass(repeats)[group], -1 - np.arange(len(X)), group)
    _, first, group = np.unique(label, return_index=True, return_inverse=True)
    return X[first], np.bincount(group, weights).astype(np.float64)


def _spread(
    x: Floats, bounds: Floats, step: float, spreads_ties: bool, rng: np.random.Generator
) -> Column:
    distinct, counts = np.unique(x, return_counts=True)
    centre = distinct[np.searchsorted(counts.cumsum(), len(x) / 2)]
    room = float(bounds[1]) - float(bounds[0])
    step = min(step, room)
    if len(distinct) == 1:
        # A normal of this deviation peaks as high as a uniform on the step.
        scale = 0.4 * min(step or _apparent_step(centre), room)
        step, spreads_ties = 0, False
    else:
        quartile = (len(distinct) - 1) // 4
        scale = max(distinct[-1 - quartile] / 2 - distinct[quartile] / 2, step / 2)
    scale = max(scale, np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        values, distinct = (
            np.clip((a - centre) / scale, -FARTHEST, FARTHEST) for a in (x, distinct)
        )
        bounds, step = (bounds - centre) / scale, step / scale

    widths = np.full(len(distinct), step)
    if spreads_ties and counts.max() > 1:
        widths = tie_widths(distinct, counts, step)
    cells = np.clip(distinct[:, None] + widths[:, None] * [-0.5, 0.5], *bounds)
    if widths.any():
        rank = np.empty(len(x), dtype=np.intp)
        rank[np.argsort(values)] = np.repeat(np.arange(len(counts)), counts)
        places = _sloped_uniform(_slopes(distinct, counts, step)[rank], rng)
        values = cells[rank, 0] + places * (cells[:, 1] - cells[:, 0])[rank]

    tied = np.flatnonzero((counts > 2) & (widths > 0))
    tied = tied[np.argsort(-counts[tied], kind="stable")[:MAX_CELLS]]
    padded = np.r_[0, counts, 0]
    neighbours = np.maximum(padded[tied], padded[tied + 2])
    massive = tied[counts[tied] > max(0.01 * len(x), 5) + 4 * neighbours]
    return Column(
        values,
        float(centre),
        float(scale),
        bounds,
        step > 0,
        cells[tied],
        cells[massive],
    )


def _slopes(distinct: Floats, counts: Integers, step: float) -> Floats:
    """The density's relative rise across each cell, limited as by van Leer.

    Spread flat, the cells of many rows make a staircase that the fit would follow.
    """
    rises = np.where(np.diff(distinct) < 1.5 * step, np.diff(counts), 0)
    before, after = np.r_[0, rises], np.r_[rises, 0]
    limit = 2 * np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
    return np.clip((before + after) / 2, -limit, limit) / counts


def _sloped_uniform(slopes: Floats, rng: np.random.Generator) -> Floats:
    """Draws from the density ``1 + slope * (t - 1/2)`` on the unit interval."""
    levels, start = 1 - rng.random(len(slopes)), 1 - slopes / 2
    return 2 * levels / (start + np.sqrt(np.abs(start**2 + 2 * slopes * levels)))


def _apparent_step(value: float) -> float:
    """For a constant column: its last decimal place, to three figures at most."""
    step = 1.0
    while step > abs(value) / 100 and abs(np.sin(np.pi * (value / step))) > 1e-9 * min(
        abs(value) / step, 1
    ):
        step /= 10
    return max(step, 1e-9 * abs(value))
