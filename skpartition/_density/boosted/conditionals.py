"""Set up the boosting of each column on the columns before it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._parallel import ordered_map, row_chunks
from ..._partition.forest import Binning
from ..._typing import Floats, Integers
from .boosting import Booster, choose_cuts
from .correction import Correction
from .ensemble import count_held_out
from .observations import Feature, Observations
from .spline import Spline
from .warp import CHUNK_ROWS, Warp

BOOSTING_ROWS = 60_000  # mapping more to the cube costs more than it gains
MAX_CLASS_VALUES = 10_000_000  # rows times classes, which bounds the memory
MAX_CLASSES = 200  # a category with more is left to the mixture's tables
MAX_PREDICTORS = 64  # the earlier columns that a column most depends on
# Nats per observation. Less is not worth the closed forms that partitions take away.
MIN_TOTAL_GAIN = 0.02
BOUND_REACH = 0.05  # in spreads, from the last value
MIN_HELD_OUT = 40  # and one for each column, to vouch for any partition


@dataclass(frozen=True, eq=False)
class Mapped:
    """Rows through a warp, with the held-out ones first and gaps drawn."""

    Z: Floats
    known: np.ndarray
    U: Floats
    classes: Floats
    weights: Floats
    n_held: int


def map_rows(
    data: Observations,
    warp: Warp,
    stand_in: Warp,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Mapped:
    """The held-out rows go through the stand-in, which has not overfitted them."""
    width = sum(c.n_classes + 1 for c in warp.corrections if c.n_classes)
    is_held = data.places < count_held_out(len(data.X))
    limit = min(BOOSTING_ROWS, MAX_CLASS_VALUES // max(width, 1))
    held = np.flatnonzero(is_held)[: limit // 5]
    rows = np.r_[held, np.flatnonzero(~is_held)[: limit - len(held)]]
    Z, classes = warp.to_scores(data.X[rows])[0], np.empty((len(rows), width))
    known, U = ~np.isnan(Z), np.empty_like(Z)
    n_drawn = 0 if known.all() else len(Z)
    noise = rng.standard_normal((n_drawn, Z.shape[1]))
    picks = rng.random((len(warp.mixtures), n_drawn))

    def convert(task: tuple[Warp, slice]) -> None:
        model, chunk = task
        for mixture, own in zip(model.mixtures, picks, strict=True):
            if not known[chunk].all():
                mixture.completer.complete(Z[chunk], noise[chunk], own[chunk])
        U[chunk] = model.to_cube(Z[chunk], classes[chunk])[0]

    tasks = [(stand_in, slice(len(held)))] + [
        (warp, slice(len(held) + chunk.start, len(held) + chunk.stop))
        for chunk in row_chunks(len(rows) - len(held), CHUNK_ROWS)
    ]
    ordered_map(convert, tasks, n_jobs)
    return Mapped(Z, known, U, classes, data.weights[rows], len(held))


def class_edges(feature: Feature, spline: Spline) -> Floats:
    """The scores that part a column's categories, levels or point masses."""
    if feature.n_categories:
        return np.arange(0.5, feature.n_categories - 1, dtype=np.float64)
    edges = (feature.levels[:-1, 1] + feature.levels[1:, 0]) / 2
    if len(feature.masses):
        edges = np.sort(feature.masses, axis=None)
        values = feature.values
        edges = edges[(edges > np.nanmin(values)) & (edges < np.nanmax(values))]
    return np.unique(spline.forward(edges)[0])


def _may_shift(feature: Feature) -> bool:
    """Scaling a number's CDF would make a dip or a pole at a bound that it meets."""
    ends = np.array([np.nanmin(feature.values), np.nanmax(feature.values)])
    return (
        not feature.n_categories and np.abs(ends - feature.bounds).min() > BOUND_REACH
    )


@dataclass(frozen=True)
class Corrector:
    max_trees: int
    rate: float
    rng: np.random.Generator
    n_jobs: int | None
    report: Callable[[str], None]

    def learn(
        self,
        data: Observations,
        warp: Warp,
        stand_in: Warp,
        targets: list[int],
        dependence: Floats,
    ) -> tuple[list[Correction], Floats]:
        """The corrections that pay, and each column's gain per observation."""
        edges = list(map(class_edges, data.features, warp.splines))
        blanks = [
            Correction(j, edges[j] if len(edges[j]) < MAX_CLASSES else np.empty(0))
            for j in targets
            if len(edges[j]) < MAX_CLASSES or not warp.n_categories[j]
        ]
        warps = (replace(own, corrections=blanks) for own in (warp, stand_in))
        rows = map_rows(data, next(warps), next(warps), self.rng, self.n_jobs)
        cuts = [
            choose_cuts(
                z,
                own[:: len(own) // MAX_CLASSES + 1],
                bool(f.n_categories or len(f.levels)),
            )
            for z, own, f in zip(rows.Z.T, edges, data.features, strict=True)
        ]
        binning = Binning.of(rows.Z, cuts)
        stops = np.cumsum([c.n_classes + (c.n_classes > 0) for c in blanks])
        classes = np.split(rows.classes, stops, axis=1)
        seeds = self.rng.spawn(len(blanks))

        def correct(number: int) -> tuple[Correction, float]:
            blank, j = blanks[number], blanks[number].column
            earlier = np.array(warp.order[: warp.order.index(j)], np.intp)
            earlier = earlier[np.argsort(-dependence[j, earlier], kind="stable")]
            return self._correct(
                blank,
                rows,
                earlier[:MAX_PREDICTORS],
                binning,
                classes[number],
                _may_shift(data.features[j]),
                seeds[number],
            )

        gains, kept = np.zeros(len(edges)), []
        for correction, gain in ordered_map(correct, range(len(blanks)), self.n_jobs):
            if gain > 0:
                kept.append(correction)
                involved = correction.features
                gains[correction.column] += gain / 2
                gains[list(involved)] += gain / 2 / max(len(involved), 1)
        return (kept, gains) if gains.sum() > MIN_TOTAL_GAIN else ([], 0 * gains)

    def _correct(
        self,
        blank: Correction,
        rows: Mapped,
        earlier: Integers,
        binning: Binning,
        cumulative: Floats,
        may_shift: bool,
        rng: np.random.Generator,
    ) -> tuple[Correction, float]:
        j, known = blank.column, rows.known[:, blank.column]
        n_held = int(known[: rows.n_held].sum())
        if min(n_held, known.sum() - n_held) < max(MIN_HELD_OUT, len(binning.features)):
            return blank, 0.0
        booster = Booster(
            binning.select(known, earlier),
            rows.weights[known],
            n_held,
            self.max_trees,
            self.rate,
            rng,
            lambda message: self.report(f"feature {j}: {message}"),
        )
        levels = rows.U[known, j] if may_shift else None
        return booster.correct(blank, rows.Z[known, j], levels, cumulative[known])
