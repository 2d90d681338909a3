"""Priors on blocks of coefficients, learnt by averaging over a grid of candidates.

A candidate is a shape, which says how the variance falls from coarse coefficients to
fine ones, times an amplitude. One more candidate says that the block is idle.
"""

from dataclasses import dataclass
from functools import cache
from math import log

import numpy as np

from ..._typing import Floats
from ._candidates import average

# Variances that a block may add to y, whose own is 1. Only collinear columns need
# those above 1, so they are given less and less weight.
AMPLITUDES: Floats = np.power(4.0, np.arange(8.0, -24, -1))
COLLINEAR_DECAY, LEAST_AMPLITUDES = 0.25, 9
FAINTEST = 2.0  # in variances of the mean of y; fainter blocks count as idle
SMOOTH_CUTS = (1.5, 2.2, 3.3, 5, 7.5, 11, 17, 25, 38)  # of squared exponential spectra
MATERN = ((1, 1), (1, 2), (3, 2), (8, 2), (2, 3), (5, 3))  # corner and power
EM_STEPS = 8


@dataclass(eq=False)
class Prior:
    variances: Floats  # (k,), as they now stand
    shapes: Floats | None = None  # (n_shapes, k); None keeps the variances fixed
    kind: str = ""  # blocks of a kind share their chance of being idle
    log_occam: float = 0.0  # what having learnt the variances costs in evidence

    @classmethod
    def among(cls, shapes: Floats, kind: str) -> "Prior":
        return cls(shapes.mean(axis=0) * (kind in ("line", "pair")), shapes, kind)


@cache
def curve_shapes(size: int) -> Floats:
    """Spectra for bends of 2, 3, ... half-waves: from very smooth to a random walk."""
    waves = np.arange(2.0, size + 2)
    cuts = [cut for cut in SMOOTH_CUTS if cut < 2 * (size + 1)]
    shapes = np.array(
        [np.exp(-np.minimum((waves / cut) ** 2, 40)) for cut in cuts]
        + [np.exp(-np.minimum((waves / (2 * cut)) ** 5, 40)) for cut in cuts[1:-2]]
        + [(1 + (waves / corner) ** 2) ** -power for corner, power in MATERN]
    )
    return shapes / shapes.sum(axis=1, keepdims=True)


def learn_priors(
    priors: list[Prior], precision: Floats, pull: Floats, total_precision: float
) -> Floats:
    """Variances that shrink each coefficient as much as the candidates do on average.

    ``precision`` and ``pull`` are the readings of all the coefficients, in order.
    """
    count = max(int(np.sum(AMPLITUDES * total_precision > FAINTEST)), LEAST_AMPLITUDES)
    wanted = np.concatenate([prior.variances for prior in priors])
    kinds: dict[str, dict[int, list[tuple[Prior, int]]]] = {}
    start = 0
    for prior in priors:
        if prior.shapes is not None:
            alike = kinds.setdefault(prior.kind, {}).setdefault(id(prior.shapes), [])
            alike.append((prior, start))
        start += len(prior.variances)

    for groups in kinds.values():
        weighed = []
        for members in groups.values():
            shapes = np.ascontiguousarray(members[0][0].shapes)
            places = np.add.outer([at for _, at in members], np.arange(shapes.shape[1]))
            s, q = precision[places], pull[places]
            weighed.append(
                (members, places, s, q, *average(s, q, shapes, *_grid(count)))
            )
        rate = _busy_rate(np.concatenate([group[4] for group in weighed]))
        for members, places, s, q, log_factor, (gained, kept) in weighed:
            log_evidence = np.logaddexp(log(rate) + log_factor, log(1 - rate))
            idle = np.exp(log(1 - rate) - log_evidence)[:, None]
            new = wanted[places] = (1 - idle) * gained / (idle + (1 - idle) * kept)
            spread = 1 + new * s
            own = (new * q**2 / spread - np.log(spread)).sum(axis=1) / 2
            for (prior, _), cost in zip(members, log_evidence - own, strict=True):
                prior.log_occam = min(cost, 0.0)
    return wanted


@cache
def _grid(count: int) -> tuple[Floats, Floats]:
    """The first amplitudes, and their log probabilities."""
    odds = np.minimum(1, AMPLITUDES[:count] ** -COLLINEAR_DECAY)
    return AMPLITUDES[:count], np.log(odds / odds.sum())


def _busy_rate(log_factors: Floats) -> float:
    """The share of blocks that are not idle, given each one's Bayes factor."""
    if len(log_factors) == 1:
        return 0.5
    factors, rate = np.exp(log_factors.clip(-30, 30)), 0.5
    for _ in range(EM_STEPS):
        busy = rate * factors / (rate * factors + 1 - rate)
        rate = (busy.sum() + 0.5) / (len(factors) + 1)
    return float(rate)
