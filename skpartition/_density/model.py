"""What the estimator gives a density model, and what it asks of one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._typing import Floats, Integers


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Validated rows. The arrays may be the caller's own, and are never written."""

    X: Floats  # C order, within the bounds; NaN is a gap, and a category its code
    weights: Floats  # positive; the largest is 1
    bounds: Floats  # one (low, high) per feature; an open side is infinite
    n_categories: Integers  # 0 for a number
    # The observations that the rows are worth, over Kish's size of their weights.
    worth: float = 1.0


class DensityModel(Protocol):
    """A fitted density: immutable, safe across threads, and in the user's units."""

    @property
    def n_features(self) -> int: ...

    @property
    def chunk_rows(self) -> int:
        """Rows per call of ``log_density``: some tens of milliseconds of work."""

    def log_density(self, X: Floats) -> Floats: ...

    def sample(self, n_samples: int, rng: np.random.Generator) -> Floats: ...

    def probability(self, lower: Floats, upper: Floats) -> float:
        """The mass of a box with ``lower <= upper``, which may be infinite."""

    def marginal(self, features: Integers) -> DensityModel:
        """The density of these distinct features, in this order."""


class LineModel(DensityModel, Protocol):
    """What a model of one feature answers besides."""

    def cdf(self, x: Floats) -> Floats:
        """``x`` is a vector, and may hold infinities."""

    def ppf(self, q: Floats) -> Floats:
        """``q`` is a vector of values from 0 to 1."""
