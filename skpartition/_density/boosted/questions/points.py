"""The points that fix a set of draws, and means over ever more of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from skpartition._typing import Floats

BITS = 30
N_REPLICATES = 12  # enough for their spread to measure the error
ROUND_POINTS = 256  # in each replicate at first, and in each call after that


@dataclass(frozen=True, eq=False)
class Points:
    """Uniform: one column for each feature, and then the picks."""

    U: Floats
    n_features: int

    def __len__(self) -> int:
        return len(self.U)

    @cached_property
    def noise(self) -> Floats:
        return ndtri(self.U[:, : self.n_features].clip(2.0**-54))

    @cached_property
    def picks(self) -> Floats:
        """(n_picks, n_points): they choose each mixture's component. The leading digit
        of the last chooses a proposal, and its other digits a lap.
        """
        return self.U[:, self.n_features :].T.copy()


class _OwnChild(np.random.SeedSequence):
    def spawn(self, n_children: int) -> list[Self]:
        return [self] * n_children


def _sobol(n_dimensions: int) -> qmc.Sobol:
    """SciPy scrambles with a child of ``rng``. Saved models' answers need seed 0."""
    return qmc.Sobol(n_dimensions, bits=BITS, rng=np.random.default_rng(_OwnChild(0)))


@lru_cache(maxsize=16)
def fixed_points(n_features: int, n_picks: int, size: int) -> Points:
    """Every row gets the same, so that its answer does not depend on other rows."""
    U = _sobol(n_features + n_picks).random(size)
    return Points(U + 2.0 ** -(BITS + 1), n_features)


class SampledMean(NamedTuple):
    value: float
    error: float  # its standard error
    n_points: int


def estimates(
    terms: Callable[[Points], tuple[Floats, Floats]], n_features: int, n_picks: int
) -> Iterator[SampledMean]:
    """The ratio of two terms' means, on twice as many Sobol' points each time."""
    sequence = _sobol(n_features + n_picks)
    shifts = np.random.default_rng(0).integers(
        2**BITS, size=(N_REPLICATES, 1, sequence.d)
    )
    sums = np.zeros((2, N_REPLICATES))
    while True:
        for _ in range(max(sequence.num_generated // ROUND_POINTS, 1)):
            digits = (sequence.random(ROUND_POINTS) * 2**BITS).astype(np.int64)
            U = ((digits ^ shifts) + 0.5).reshape(-1, sequence.d) / 2**BITS
            values = terms(Points(U, n_features))
            sums += np.reshape(values, (2, N_REPLICATES, -1)).sum(axis=2)
        above, below = sums / sums[1].mean()
        spread = np.std(above - above.mean() * below, ddof=1)
        n_points = N_REPLICATES * sequence.num_generated
        yield SampledMean(above.mean(), spread / np.sqrt(N_REPLICATES), n_points)
