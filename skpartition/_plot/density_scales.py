"""What each axis of a DensityDisplay holds: a smooth range, or a few levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._columns import Column
from .._density.recording import Tally
from .._typing import Floats
from .density_marginals import density_on_grid, marginal
from .density_rulers import Ruler, make_ruler

N_DRAWS = 4000  # nearly always enough to meet a value of probability 0.001
CURVE_POINTS = 1200
TAIL = 0.002  # the mass that may fall off each end of an axis
MARGIN = 0.06  # of the range, past each end
MOST_BARS = 20  # more categories have no room for names, and more steps make a curve
IN_CELLS = 0.7  # of the mass, for bars; a fit to few rows leaves some between levels
BAR_WIDTH = 0.8  # of the room between levels
NARROWEST_ROOM = 0.03  # of the range, so that close levels leave the bars visible
CELL_NODES = (np.arange(5) - 2) / 5  # midpoints across a cell of width 1
LEAST_MASS = 0.005  # a smaller point mass has too few draws to be found
CLIFF = 3  # the density drops by this factor on both sides of a point mass
# Where to look for that drop, in widest cells. At a bound it comes at once.
CLIFF_OFFSETS = np.r_[0, np.geomspace(1e-7, 1, 300)]
CLIFF_RUN = 4  # of those offsets, which span a quarter of the distance from the value
SKIRT = 0.2  # of a spike's width, within which it has died away on each side
WIDEST_MASS = 0.06  # of the quartile range; the fit's own limit is 0.05


@dataclass(frozen=True, eq=False)
class Atoms:
    """Values that have a probability: categories, a number's levels, point masses.

    The model spreads a number's atom over a cell. A joint density, summed over the
    cell's ``nodes`` and multiplied by its weight, is integrated over the cell.
    """

    values: Floats
    nodes: Floats  # (n_atoms, n_nodes)
    weights: Floats
    cells: Floats  # (n_atoms, 2)

    def beside(self, values: Floats) -> Floats:
        """Move the values under a spike to its foot, where the smooth part shows."""
        for low, high in self.cells + SKIRT * np.diff(self.cells) * [-1, 1]:
            feet = np.where(values - low < high - values, low, high)
            values = np.where((low < values) & (values < high), feet, values)
        return values


@dataclass(frozen=True, eq=False)
class Scale:
    """One feature along an axis. Categories are placed at 0, 1, ..."""

    feature: int
    column: Column
    ruler: Ruler
    atoms: Atoms
    grid: Floats  # places over a smooth range; empty if there are only atoms
    coverage: float = 1.0  # the probability of that range
    labels: list[str] | None = None  # of atoms that have names

    @property
    def is_smooth(self) -> bool:
        return len(self.grid) > 0

    def place(self, values: Floats) -> Floats:
        """NaN for a gap, and for a value that has no place on the axis."""
        if not self.column.is_category:
            return self.ruler.place(values)
        matches = values[:, None] == self.atoms.values
        return np.where(matches.any(axis=1), matches.argmax(axis=1), np.nan)

    @property
    def atom_places(self) -> Floats:
        return self.place(self.atoms.values)

    @property
    def bar_width(self) -> float:
        places = self.atom_places
        room = np.diff(places).min() if len(places) > 1 else 1.0
        return BAR_WIDTH * max(room, NARROWEST_ROOM * np.ptp(places))

    @property
    def limits(self) -> Floats:
        if self.is_smooth:
            return self.grid[[0, -1]]
        reach = self.bar_width * (0.8 if len(self.atoms.values) > 1 else 2)
        return self.atom_places[[0, -1]] + [-reach, reach]


def draw_rows(estimator: Any) -> Floats:
    """Smooth draws, and draws that repeat each value that has a probability."""
    smooth = recorded = estimator.sample(N_DRAWS, 0, as_recorded=False)
    if estimator.method_ == "boosted":  # which alone records levels and point masses
        table = estimator.sample(N_DRAWS, 0, as_recorded=True, complete=True)
        is_fresh = [column.is_identifier for column in estimator._schema.columns]
        recorded = np.where(is_fresh, smooth, estimator._schema.read(table))
    return np.array([smooth, recorded])


def make_scale(
    estimator: Any, feature: int, draws: Floats, points: Floats, is_log: bool
) -> Scale:
    """``draws`` is the feature's column of :func:`draw_rows`."""
    smooth, recorded = draws
    column, tally = estimator._schema.columns[feature], Tally.of(recorded)
    ruler, step = make_ruler(column, recorded, is_log), estimator.resolution_[feature]
    if column.is_category:
        listed = estimator._layout.details[feature].get("categories", [])
        codes = _commonest_codes(column, tally, list(listed))
        atoms = Atoms(codes, codes[:, None], np.ones(len(codes)), np.empty((0, 2)))
        labels = [str(column.categories[int(code)]) for code in codes]
        return Scale(feature, column, ruler, atoms, np.empty(0), labels=labels)
    is_recorded = estimator.method_ == "boosted"
    if is_recorded and _has_bars(tally, step, smooth):
        atoms = _levels(marginal(estimator, [feature]), column, tally.values, step)
        dtype = estimator._layout.dtypes[feature].lower()
        is_flag = dtype.startswith(("bool", "|b1"))
        flags = [str(bool(value)) for value in tally.values] if is_flag else None
        return Scale(feature, column, ruler, atoms, np.empty(0), labels=flags)
    atoms = Atoms(np.empty(0), np.empty((0, 1)), np.empty(0), np.empty((0, 2)))
    tied = tally.values[tally.point_masses & (tally.counts >= LEAST_MASS * N_DRAWS)]
    if is_recorded and len(tied):
        reach = max(step, WIDEST_MASS * tally.spread)
        atoms = _point_masses(marginal(estimator, [feature]), column, tied, reach)
    # A smooth tail may pass 0, which would stretch a log axis without end.
    spanned = ruler.place(recorded if is_log else smooth)
    grid = _make_grid(spanned, ruler.place(points), column.period * ruler.size)
    places = ruler.place(smooth)
    coverage = np.mean((grid[0] <= places) & (places <= grid[-1]))
    return Scale(feature, column, ruler, atoms, grid, float(coverage))


def _commonest_codes(column: Column, tally: Tally, listed: list[Any]) -> Floats:
    """In the order of the frame's own list, if it has one; or else sorted."""
    counts = np.zeros(len(column.categories))
    counts[tally.values.astype(np.intp)] = tally.counts
    codes = np.sort(np.argsort(-counts, kind="stable")[:MOST_BARS]).astype(np.float64)
    order = column.encode(listed) if listed else codes
    return order[np.isin(order, codes)]


def _has_bars(tally: Tally, step: float, smooth: Floats) -> bool:
    """Whether the density lives on a few values, or on a comb of scattered ones.

    Ties alone do not show it: a smooth fit to few rows draws their values again.
    """
    values = tally.values
    if len(values) == 1:
        return True
    is_sparse = tally.has_levels and 2 * len(values) * step < np.ptp(values)
    if len(values) > MOST_BARS and not is_sparse:
        return False
    if step > 1.5 * np.median(np.diff(values)):  # a stated step smooths over them
        return False
    distances = np.abs(np.subtract.outer(smooth, values)).min(axis=1)
    return bool(np.mean(distances <= step / 2) >= IN_CELLS)


def _levels(model: Any, column: Column, values: Floats, step: float) -> Atoms:
    """Each value takes the probability as far as halfway to the next."""
    period = column.period or np.inf
    around = np.r_[values[-1] - period, values, values[0] + period]
    borders = around[:-1] / 2 + around[1:] / 2
    gaps = np.diff(around)
    widths = np.minimum(gaps[:-1], gaps[1:]).clip(max=step)
    nodes = values[:, None] + np.outer(widths, CELL_NODES)
    return _weigh(model, column, values, nodes, np.c_[borders[:-1], borders[1:]])


def _point_masses(model: Any, column: Column, tied: Floats, reach: float) -> Atoms:
    """The tied values at which the density is a spike, with the extent of each.

    A peak that falls away by degrees, however steeply, is part of the curve.
    """
    offsets = reach * np.array([-CLIFF_OFFSETS, CLIFF_OFFSETS])
    beside = tied[:, None, None] + offsets
    heights = density_on_grid(model, [column], [beside.ravel()]).reshape(beside.shape)
    is_past = CLIFF * heights[..., CLIFF_RUN:] < heights[..., :-CLIFF_RUN]
    first = CLIFF_RUN + is_past.argmax(axis=2, keepdims=True)
    cells = np.take_along_axis(beside, first, axis=2)[..., 0]
    is_spike = np.all(is_past.sum(axis=2), axis=1)
    cells = cells[is_spike]
    nodes = cells.mean(axis=1, keepdims=True) + np.diff(cells) * CELL_NODES
    return _weigh(model, column, tied[is_spike], nodes, cells)


def _weigh(
    model: Any, column: Column, values: Floats, nodes: Floats, cells: Floats
) -> Atoms:
    if not len(values):
        return Atoms(values, nodes, np.empty(0), cells)
    probabilities = np.array([model.probability(*cell) for cell in cells])
    heights = density_on_grid(model, [column], [nodes.ravel()]).reshape(nodes.shape)
    return Atoms(values, nodes, probabilities / heights.sum(axis=1), cells)


def _make_grid(draws: Floats, points: Floats, period: float) -> Floats:
    """Places over a cycle; or nearly all of the mass, and the rows not far outside it.

    Half of them are quantiles, so that narrow peaks are drawn in full.
    """
    quantiles = np.quantile(draws, np.linspace(TAIL, 1 - TAIL, CURVE_POINTS // 2))
    low, high = quantiles[[0, -1]]
    near = points[np.abs(points - (low + high) / 2) < high - low]
    low, high = near.min(initial=low), near.max(initial=high)
    margin = MARGIN * (high - low) or max(abs(low), 1.0) * 1e-9
    low, high = (0, period) if period else (low - margin, high + margin)
    return np.union1d(np.linspace(low, high, CURVE_POINTS // 2), quantiles)
