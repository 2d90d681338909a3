"""The rows that corrections learn from: as scores, and in the unit cube."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skpartition._parallel import ordered_map, row_chunks
from skpartition._typing import Floats, Mask

from ...warp import CHUNK_ROWS, Warp
from ..mixtures.ensemble import count_held_out
from ..observations import Observations

MAX_ROWS = 60_000  # mapping more to the cube costs more than it gains
MAX_CLASS_VALUES = 10_000_000  # rows times classes, which bounds the memory
MIN_HELD_OUT = 20  # and one for each column, to vouch for any correction
FALSE_RATE = 0.1  # bounds the chance that any column keeps an idle correction


def chance_evidence(n_tests: int) -> float:
    """In nats. By chance a likelihood ratio passes k at most once in k (Ville)."""
    return float(np.log(n_tests / FALSE_RATE))


@dataclass(frozen=True, eq=False)
class Scored:
    """The held-out rows come first. They go through a stand-in for the warp, which has
    not overfitted them.
    """

    Z: Floats  # (n_rows, n_features), with the gaps drawn
    known: Mask
    weights: Floats
    repeats: Floats  # rows to one observation, of each column given the earlier ones
    n_held: int

    @classmethod
    def of(
        cls,
        data: Observations,
        stand_in: Warp,
        n_classes: int,
        rng: np.random.Generator,
    ) -> Self:
        is_held = data.places < count_held_out(len(data.X), data.effort)
        limit = min(int(MAX_ROWS * data.effort), MAX_CLASS_VALUES // max(n_classes, 1))
        held = np.flatnonzero(is_held)[: limit // 5]
        rows = np.r_[held, np.flatnonzero(~is_held)[: limit - len(held)]]
        Z = stand_in.to_scores(data.X[rows])[0]
        known = ~np.isnan(Z)
        if not known.all():
            noise = rng.standard_normal(Z.shape)
            for mixture in stand_in.mixtures:
                mixture.completer.complete(Z, noise, rng.random(len(Z)))
        # A subject's value can be learned by heart only through another of its own.
        repeats = np.array([data.features[j].repeats for j in stand_in.order])
        earlier = np.maximum.accumulate(np.r_[1, repeats[:-1]])
        repeats = np.minimum(repeats, earlier)[np.argsort(stand_in.order)]
        return cls(Z, known, data.weights[rows], repeats, len(held))

    def weights_of(self, j: int) -> Floats:
        """In observations of column j, and 0 where it is a gap."""
        return self.weights * self.known[:, j] / self.repeats[j]

    def can_judge(self, j: int) -> bool:
        counts = map(np.count_nonzero, np.split(self.known[:, j], [self.n_held]))
        return bool(min(counts) >= max(MIN_HELD_OUT, self.Z.shape[1]))

    def chance_gain(self, j: int) -> float:
        """The evidence that chance might give, for each held-out observation."""
        weight = self.weights_of(j)[: self.n_held].sum()
        return chance_evidence(self.Z.shape[1]) / weight

    def to_cube(
        self, warp: Warp, stand_in: Warp, n_jobs: int | None
    ) -> tuple[Floats, Floats]:
        """Each number's conditional CDF, and those of each correction's classes."""
        width = sum(c.n_classes + 1 for c in warp.corrections if c.n_classes)
        U, classes = np.empty_like(self.Z), np.empty((len(self.Z), width))

        def convert(task: tuple[Warp, slice]) -> None:
            model, chunk = task
            U[chunk] = model.to_cube(self.Z[chunk], classes[chunk])[0]

        tasks = [(stand_in, slice(self.n_held))] + [
            (warp, slice(self.n_held + chunk.start, self.n_held + chunk.stop))
            for chunk in row_chunks(len(U) - self.n_held, CHUNK_ROWS)
        ]
        ordered_map(convert, tasks, n_jobs)
        return U, classes
