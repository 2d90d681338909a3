"""The learned map from rows to the unit cube: splines, then Gaussian mixtures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._persistence import require, require_array, stored
from ..._typing import Floats
from ._rosenblatt import MixtureMap, Mode
from ._spline import SplineTable
from .mixture import Mixture
from .spline import Spline

CHUNK_ROWS = 8192  # about a millisecond of work, even with a small mixture


@stored("warp")
@dataclass(frozen=True, eq=False)
class Warp:
    splines: list[Spline]
    mixtures: list[Mixture]
    bounds: Floats

    def __post_init__(self) -> None:
        d = len(self.splines)
        require_array("bounds", self.bounds, np.float64, (d, 2))
        modelled: list[int] = []
        for mixture in self.mixtures:
            columns = mixture.columns.tolist()
            given = set(columns[: mixture.n_given])
            require(given <= set(modelled), "a mixture is given a later column")
            modelled += columns[mixture.n_given :]
        require(d > 0 and sorted(modelled) == [*range(d)], "a warp's columns differ")

    @cached_property
    def _table(self) -> SplineTable:
        return SplineTable(self.splines)

    @cached_property
    def _map(self) -> MixtureMap:
        limits = self._table.forward(self.bounds.T)[0].T
        limits = np.where(np.isfinite(self.bounds), limits, self.bounds)
        return MixtureMap(self.mixtures, np.ascontiguousarray(limits))

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).any())

    def log_density(self, X: Floats) -> Floats:
        """The log Jacobian alone, which is much cheaper than ``forward``."""
        Z, log_jacobian = self._table.forward(X)
        self._map.run(Mode.DENSITY, Z, Z, log_jacobian)
        return self._confined(X, log_jacobian)

    def forward(self, X: Floats) -> tuple[Floats, Floats]:
        Z, log_jacobian = self._table.forward(X)
        U = np.empty_like(Z)
        self._map.run(Mode.FORWARD, Z, U, log_jacobian)
        return U, self._confined(X, log_jacobian)

    def inverse(self, U: Floats) -> Floats:
        return self._to_rows(Mode.INVERSE, U)

    def draw(self, noise: Floats, picks: Floats) -> Floats:
        """Rows of an unbounded warp, with no equation to solve.

        The noise is normal, and uniform ``picks`` choose a component of each mixture.
        """
        return self._to_rows(Mode.DRAW, np.hstack([noise, picks]))

    def margin(self, features: list[int]) -> "Warp | None":
        """The warp of these features alone, where it has a closed form."""
        if self.bounded or any(m.n_given for m in self.mixtures):
            return None
        used = [m for m in self.mixtures if np.isin(m.columns, features).any()]
        mixtures = [mixture.margin(features) for mixture in used]
        return Warp(
            [self.splines[j] for j in features], mixtures, self.bounds[features]
        )

    def _to_rows(self, mode: Mode, U: Floats) -> Floats:
        Z = np.empty((len(U), len(self.splines)))
        self._map.run(mode, Z, U, np.zeros(len(U)))
        X = self._table.inverse(Z)
        return np.clip(X, *self.bounds.T) if self.bounded else X

    def _confined(self, X: Floats, log_density: Floats) -> Floats:
        if self.bounded:
            low, high = self.bounds.T
            log_density[((low > X) | (high < X)).any(axis=1)] = -np.inf
        return log_density
