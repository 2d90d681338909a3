"""Prepare rows for a likelihood fit: bounded in number, standardised, free of ties."""

from dataclasses import dataclass, field, replace

import numpy as np

from skpartition._typing import Floats, Integers

from ...model import TrainingData
from ...recording import Recording, Tally, constant_step, copies_of, kish_size
from .dependence import monotone_columns
from .folds import plan_folds

# Larger data is subsampled, which bounds the fit's time and memory.
MAX_ROWS = 400_000
MAX_VALUES = 2_000_000
MAX_EFFORT = 4.0  # finer tolerances ask more than the sample can tell
FARTHEST = 1e100  # in spreads; squares of standardised values must not overflow
NARROWEST = 1e-7  # of its distance from the centre, so that a cell survives rounding
# In deviations. A wider cell, as a rare flag has, would add much to the draws' spread.
WIDEST_LEVEL = 2.5
# Values are piled on a point if this share of them is within this many spreads of it.
PILED_SHARE = 0.03
PILE_WIDTH = 1e-4
MIN_EXCESS_TIES = 0.2
MONOTONE_ROWS = 1000


def _no_cells() -> Floats:
    return np.empty((0, 2))


@dataclass(frozen=True, eq=False)
class Feature:
    """A column as ``(x - centre) / scale``, with ties spread out; or else its codes."""

    values: Floats  # NaN is a gap
    bounds: Floats
    centre: float = 0.0
    scale: float = 1.0
    step: float = 0.0  # of its rounding, over the scale
    n_categories: int = 0
    rounded: bool = False
    piled: bool = False  # the values crowd toward 0 over many orders of magnitude
    repeats: float = 1.0  # rows to one observation of this column
    ties: float = 0.0  # the share by which its ties exceed chance
    is_derived: bool = False  # another column rises and falls exactly with it
    levels: Floats = field(default_factory=_no_cells)  # (low, high) of each of its few
    masses: Floats = field(default_factory=_no_cells)  # and of each point mass

    @property
    def is_constant(self) -> bool:
        return 1 in (len(self.levels), self.n_categories)

    @property
    def is_heaped(self) -> bool:
        """Whether rows share values more than rounding explains."""
        return self.ties > MIN_EXCESS_TIES

    @property
    def least_width(self) -> float:
        """Of a component or a bump, in deviations. Narrower ones would each settle on
        a heap, a subject, or a piece of an exact curve.
        """
        share = max(0.5 * self.is_derived, self.is_heaped * min(self.ties, 1))
        return share * 0.9 * len(self.values) ** -0.2  # of Silverman's bandwidth

    def spread_values(self) -> Floats:
        """Sorted, and in the user's units."""
        return self.centre + self.scale * np.sort(self.values[~np.isnan(self.values)])


@dataclass(frozen=True, eq=False)
class Observations:
    """Rows in random order."""

    features: list[Feature]
    X: Floats  # (n_rows, n_features): the features' values
    weights: Floats  # in observations
    places: Integers  # rows that could vouch for each other have places close together
    recorded: Floats  # X as it was given
    tallies: list[Tally]  # of that
    surplus: float = 1.0  # observations in all the data, for each one in these rows

    @property
    def effort(self) -> float:
        """Tolerances fall with more rows as a histogram's divergence does."""
        return min(self.surplus ** (2 / 3), MAX_EFFORT)


def observe(
    data: TrainingData,
    recording: Recording,
    rng: np.random.Generator,
    sampled_share: float = 1.0,
) -> Observations:
    """``data`` may itself be a sample, of this share of the rows."""
    X, weights = _bounded_rows(data, recording, rng)
    order = rng.permutation(len(X))
    X, weights = (
        X[order],
        weights[order] * (data.worth * kish_size(weights) / weights.sum()),
    )
    tallies = list(map(Tally.of, X.T))
    features = []
    for j, (x, tally) in enumerate(zip(X.T, tallies, strict=True)):
        bounds, step = data.bounds[j], recording.steps[j]
        if size := int(data.n_categories[j]):
            features.append(Feature(x.copy(), bounds, n_categories=size))
            continue
        # With no step to spread them over, even named values are spread as heaps.
        spreads_ties = recording.spreads_ties and not (step and j in recording.named)
        features.append(_read_number(x, tally, bounds, step, spreads_ties, rng))
    lengths = weights.sum() / recording.n_runs
    places, repeats = plan_folds(
        X, features, tallies, recording.named, lengths, order, rng
    )
    derived = recording.smooth[monotone_columns(X[:MONOTONE_ROWS, recording.smooth])]
    features = [
        replace(feature, repeats=float(own / repeats.min()), is_derived=j in derived)
        for j, (feature, own) in enumerate(zip(features, repeats, strict=True))
    ]
    spread = np.column_stack([feature.values for feature in features])
    weights, surplus = weights / repeats.min(), 1.0
    # Where the sample's rows repeat one another, the others have little to add.
    if repeats.min() == 1 and not (recording.copied or recording.binned):
        surplus = max(
            round(kish_size(data.weights) / sampled_share / weights.sum(), 2), 1
        )
    return Observations(features, spread, weights, places, X, tallies, surplus)


def _bounded_rows(
    data: TrainingData, recording: Recording, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """One row for each observation, or a sample of them, in the order given."""
    X, weights = data.X, data.weights
    limit = min(MAX_ROWS, max(MAX_VALUES // X.shape[1], 2 * X.shape[1]))
    if recording.binned:
        X = X[_draw_rows(weights, min(round(recording.n_effective), limit), rng)]
        weights = np.ones(len(X))
    elif len(X) > limit:
        rows, counts = np.unique(_draw_rows(weights, limit, rng), return_counts=True)
        X = X[rows]
        weights = np.ones(len(X)) if weights.min() == 1 else counts.astype(np.float64)
    if (lost := np.isnan(X).all(axis=0)).any():
        raise ValueError(
            f"Feature {lost.argmax()} has no value in the rows that are fitted: those "
            f"of positive weight, or a sample of {limit} of them. Drop it."
        )
    return copies_of(X).merge(X, weights) if recording.copied else (X, weights)


def _draw_rows(weights: Floats, size: int, rng: np.random.Generator) -> Integers:
    """One row from each of ``size`` equal slices of the total weight."""
    cumulative = weights.cumsum()
    levels = (np.arange(size) + rng.random(size)) * (cumulative[-1] / size)
    return np.searchsorted(cumulative[:-1], levels)


def _read_number(
    x: Floats,
    tally: Tally,
    bounds: Floats,
    step: float,
    spreads_ties: bool,
    rng: np.random.Generator,
) -> Feature:
    step = min(step, float(bounds[1]) - float(bounds[0]))
    if len(tally.values) == 1:
        step = step or constant_step(tally.values[0])
        step = min(step, float(bounds[1]) - float(bounds[0]))
    # A stated step that spans several levels asks for them to be smoothed over.
    has_levels = tally.has_levels and step > 0
    if has_levels and not spreads_ties:
        has_levels = float(np.diff(tally.values / 2).min(initial=np.inf)) > 0.49 * step
    centre = tally.values[
        np.searchsorted(tally.counts.cumsum(), tally.counts.sum() / 2)
    ]
    scale = (
        step
        if has_levels
        else max(Tally(tally.values / 2, tally.counts).spread, step / 2)
    )
    scale = max(scale, np.finfo(float).tiny)
    pile = None if has_levels else _find_pile(tally.values, scale)
    centre = centre if pile is None else pile
    with np.errstate(over="ignore"):
        values = np.clip((x - centre) / scale, -FARTHEST, FARTHEST)
        bounds, step = (bounds - centre) / scale, step / scale
    feature = Feature(
        values, bounds, float(centre), float(scale), step, 0, step > 0, pile is not None
    )
    if step == 0 and not (spreads_ties and tally.counts.max() > 1):
        return feature
    return _spread(feature, step, has_levels, spreads_ties, rng)


def _find_pile(values: Floats, scale: float) -> float | None:
    """Zero or an end, if values crowd toward it. Another centre would lose them."""
    for point in (0.0, values[0], values[-1]):
        near = np.searchsorted(values, point + PILE_WIDTH * scale * np.array([-1, 1]))
        if near[1] - near[0] >= max(PILED_SHARE * len(values), 5):
            return float(point)
    return None


def _spread(
    feature: Feature,
    step: float,
    has_levels: bool,
    spreads_ties: bool,
    rng: np.random.Generator,
) -> Feature:
    """Move each row to a random place in the range that its value stands for."""
    tally = Tally.of(feature.values)
    rows = np.argsort(feature.values, kind="stable")[: tally.counts.sum()]
    owners = np.repeat(np.arange(len(tally.counts)), tally.counts)
    cells, slopes = _cells(tally.values, step), _slopes(tally, step)[owners]
    if has_levels:
        cells = _level_cells(tally, step).clip(*feature.bounds)
        feature = replace(feature, levels=cells)
    ranges = cells[owners]
    if spreads_ties and not has_levels:
        heights = np.arange(len(rows)) - (tally.counts.cumsum() - tally.counts)[owners]
        widths = tally.heap_widths(owners, heights, step)
        ranges, slopes = _cells(tally.values[owners], widths), slopes * (widths == step)
        # Only a step may reach past the values seen: a heap may sit on a hard edge.
        ranges = ranges.clip(cells[0, 0], cells[-1, 1])
        cells[tally.point_masses] = _mass_cells(tally, step).clip(*feature.bounds)
        massive = tally.point_masses[owners]
        ranges[massive], slopes[massive] = cells[owners[massive]], 0
        masses, repeats = cells[tally.point_masses], tally.repeats(step)
        feature = replace(
            feature,
            masses=masses,
            repeats=repeats,
            ties=tally.excess_ties(step),
            rounded=True,
        )
    low, high = ranges.clip(*feature.bounds).T
    values = feature.values.copy()
    values[rows] = low + (high - low) * _sloped_uniform(slopes, rng)
    return replace(feature, values=values)


def _cells(values: Floats, widths: Floats | float) -> Floats:
    return values[:, None] + np.multiply.outer(widths, [-0.5, 0.5])


def _level_cells(tally: Tally, step: float) -> Floats:
    values = tally.values
    if len(values) > 1:
        deviation = np.sqrt(np.cov(values, fweights=tally.counts, ddof=0))
        step = min(step, WIDEST_LEVEL * float(deviation))
    gaps = np.r_[step, np.diff(values), step]
    widths = np.minimum(gaps[:-1], gaps[1:]).clip(max=step)
    cells = _cells(values, np.maximum(widths, NARROWEST * np.abs(values)))
    middles = values[:-1] + np.diff(values) / 2
    meet = cells[1:, 0] - cells[:-1, 1] < 1e-3 * widths[1:]
    cells[1:, 0][meet] = cells[:-1, 1][meet] = middles[meet]
    return cells


def _mass_cells(tally: Tally, step: float) -> Floats:
    values = tally.values[tally.point_masses]
    widths = np.maximum(tally.mass_widths(step), NARROWEST * np.abs(values))
    cells = _cells(values, widths)
    # At an end of the range it reaches inward, and outward only as rounding does.
    room = widths / 2 - np.maximum(step / 2, widths / 50)
    inward = (values == tally.values[0]) * 1 - (values == tally.values[-1])
    return cells + (inward * room)[:, None]


def _slopes(tally: Tally, step: float) -> Floats:
    """The density's relative rise across each cell, limited as by van Leer.

    Spread flat, the cells of many rows make a staircase that the fit would follow.
    """
    rises = np.where(np.diff(tally.values) < 1.5 * step, np.diff(tally.counts), 0)
    before, after = np.r_[0, rises], np.r_[rises, 0]
    limit = 2 * np.minimum(np.abs(before), np.abs(after)) * (before * after > 0)
    return np.clip((before + after) / 2, -limit, limit) / tally.counts


def _sloped_uniform(slopes: Floats, rng: np.random.Generator) -> Floats:
    """Draws from the density ``1 + slope * (t - 1/2)`` on the unit interval."""
    levels, start = 1 - rng.random(len(slopes)), 1 - slopes / 2
    return 2 * levels / (start + np.sqrt(np.abs(start**2 + 2 * slopes * levels)))
