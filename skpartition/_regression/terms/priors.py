"""Priors on blocks of coefficients, learnt by averaging over a grid of candidates.

A candidate is a shape, which says how the variance falls from coarse coefficients to
fine ones, times an amplitude. One more candidate says that the block is idle.
"""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise

import numpy as np

from ..._typing import Floats
from ._candidates import N_LANES, learn

# Variances that a block may add to y, whose own is 1. Only collinear columns need
# those above 1, so they are given less and less weight.
AMPLITUDES: Floats = np.power(4.0, np.arange(8.0, -24, -1))
COLLINEAR_DECAY, LEAST_AMPLITUDES = 0.25, 9
FAINTEST = 2.0  # in variances of the mean of y; fainter blocks count as idle
SMOOTH_CUTS = (1.5, 2.2, 3.3, 5, 7.5, 11, 17, 25, 38)  # of squared exponential spectra
MATERN = ((1, 1), (1, 2), (3, 2), (8, 2), (2, 3), (5, 3))  # corner and power


@dataclass(eq=False)
class Prior:
    variances: Floats  # (k,), as they now stand
    shapes: Floats | None = None  # (n_shapes, k); None keeps the variances fixed
    kind: str = ""  # blocks of a kind share their chance of being idle
    log_occam: float = 0.0  # what having learnt the variances costs in evidence

    @classmethod
    def among(cls, shapes: Floats, kind: str) -> Prior:
        return cls(shapes.mean(axis=0) * (kind in ("line", "pair")), shapes, kind)


@cache
def curve_shapes(size: int) -> Floats:
    """Spectra for bends of 2, 3, ... half-waves: from very smooth to a random walk.

    Of shape (n_shapes, size), with rows that add up to 1.
    """
    waves = np.arange(2.0, size + 2)
    cuts = [cut for cut in SMOOTH_CUTS if cut < 2 * (size + 1)]
    shapes = np.array(
        [np.exp(-np.minimum((waves / cut) ** 2, 40)) for cut in cuts]
        + [np.exp(-np.minimum((waves / (2 * cut)) ** 5, 40)) for cut in cuts[1:-2]]
        + [(1 + (waves / corner) ** 2) ** -power for corner, power in MATERN]
    )
    return shapes / shapes.sum(axis=1, keepdims=True)


class PriorLearner:
    """Some priors, whose coefficients follow one another, laid out for the kernel."""

    def __init__(self, priors: list[Prior], total_precision: float) -> None:
        self.priors = priors
        self.variances = np.concatenate([prior.variances for prior in priors])
        self.edges = [0, *accumulate(len(prior.variances) for prior in priors)]
        kinds: dict[str, int] = {}
        blocks, tables, offset = [], [np.zeros(0)], 0
        for k, prior in enumerate(priors):
            if prior.shapes is not None:
                kind = kinds.setdefault(prior.kind, len(kinds))
                blocks.append((kind, self.edges[k], offset, *prior.shapes.shape, k))
                tables.append(prior.shapes.ravel())
                offset += prior.shapes.size
        self.blocks = np.array(sorted(blocks), np.intp).reshape(-1, 6)
        self.shapes, self.costs = np.concatenate(tables), np.zeros(0)
        count = int(np.count_nonzero(AMPLITUDES * total_precision > FAINTEST))
        self.grid = _grid(max(count, LEAST_AMPLITUDES))

    def learn(self, precision: Floats, pull: Floats) -> Floats:
        """From the readings of all the coefficients, variances that shrink each as much
        as the candidates do on average. All are of shape (P,)."""
        wanted = self.variances.copy()
        self.costs = learn(
            precision, pull, self.blocks, self.shapes, *self.grid, wanted
        )
        return wanted

    def keep(self, variances: Floats) -> None:
        """Write those variances, and what learning cost, into the priors."""
        for prior, (start, stop) in zip(self.priors, pairwise(self.edges), strict=True):
            prior.variances = variances[start:stop]
        for k, cost in zip(
            self.blocks[:, -1].tolist(), self.costs.tolist(), strict=False
        ):
            self.priors[k].log_occam = cost


@cache
def _grid(count: int) -> tuple[Floats, Floats]:
    """The first amplitudes and their log probabilities, padded to fill the lanes."""
    odds = np.minimum(1, AMPLITUDES[:count] ** -COLLINEAR_DECAY)
    padding = 0, -count % N_LANES
    return (
        np.pad(AMPLITUDES[:count], padding),
        np.pad(np.log(odds / odds.sum()), padding, constant_values=-np.inf),
    )
