"""The learned map from rows to the unit cube: splines, then mixtures."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask
from ._rosenblatt import MixtureMap, Mode
from ._spline import SplineTable
from .correction import Correction
from .mixture import Mixture
from .spline import Spline

DIVERGENCE_DRAWS = 256
CHUNK_ROWS = 8192  # about a millisecond of work, even with a small mixture


@stored("warp")
@dataclass(frozen=True, eq=False)
class Warp:
    splines: list[Spline]
    mixtures: list[Mixture]
    bounds: Floats
    corrections: list[Correction] = field(default_factory=list)

    def __post_init__(self) -> None:
        d = len(self.splines)
        require_array("bounds", self.bounds, np.float64, (d, 2))
        modelled: list[int] = []
        for mixture in self.mixtures:
            given = set(mixture.columns[: mixture.n_given].tolist())
            require(given <= set(modelled), "a mixture is given a later column")
            modelled += mixture.modelled
        require(d > 0 and sorted(modelled) == [*range(d)], "a warp's columns differ")
        for correction in self.corrections:
            earlier = modelled[: modelled.index(correction.column)]
            correction.check(d, set(earlier), self.n_categories[correction.column])

    @cached_property
    def order(self) -> list[int]:
        """Each column's law is given the ones before it."""
        return [j for mixture in self.mixtures for j in mixture.modelled]

    @cached_property
    def is_corrected(self) -> Mask:
        """The columns that bounds or corrections act on."""
        corrected = np.isfinite(self.bounds).sum(axis=1) > 0
        corrected[[correction.column for correction in self.corrections]] = True
        return corrected

    @cached_property
    def is_changed(self) -> Mask:
        """The columns whose law is not that of one plain mixture."""
        changed = self.is_corrected.copy()
        changed[[m.modelled[0] for m in self.mixtures if m.n_given]] = True
        return changed

    @cached_property
    def divergences(self) -> Floats:
        """Each column's mean KL divergence from its mixture's conditional, by draws."""
        if not self.is_corrected.any():
            return np.zeros(len(self.splines))
        U = np.random.default_rng(0).random((DIVERGENCE_DRAWS, len(self.splines)))
        Z = np.full(U.shape, np.nan)
        self.fill_in_order(Z, U)
        return self.log_ratios(Z, np.ones(Z.shape, bool)).mean(axis=0).clip(0)

    @cached_property
    def pairs(self) -> list[int]:
        """The places of the mixtures that make up trees of pairs, tightest first."""
        parents = {int(m.columns[0]) for m in self.mixtures if m.n_given}
        places = [
            k
            for k, m in enumerate(self.mixtures)
            if m.n_given or not parents.isdisjoint(m.modelled)
        ]
        return sorted(places, key=lambda k: self.mixtures[k].deviations[-1])

    @cached_property
    def ancestry(self) -> Mask:
        """(n_features, n_features): what each column's law depends on, and itself."""
        ancestry = np.eye(len(self.splines), dtype=bool)
        cut = {c.column: [*c.features] for c in self.corrections}
        for mixture in self.mixtures:
            parents = mixture.columns[: mixture.n_given].tolist()
            for j in mixture.modelled:
                ancestry[j] |= ancestry[parents + cut.get(j, [])].any(axis=0)
                parents = [] if mixture.is_independent else [j]
        return ancestry

    @cached_property
    def n_categories(self) -> Integers:
        sizes = np.zeros(len(self.splines), np.intp)
        for mixture in self.mixtures:
            sizes[mixture.labels] = mixture.sizes
        return sizes

    @cached_property
    def _table(self) -> SplineTable:
        return SplineTable(self.splines)

    def limits(self, bounds: Floats) -> Floats:
        """Bounds of (n_features, 2) as scores, within the model's own where finite."""
        finite = np.isfinite(bounds)
        inside = bounds.clip(*self.bounds.T[:, :, None])
        limits = np.where(finite.any(axis=1, keepdims=True), inside, bounds)
        scores = self._table.forward(limits.T)[0].T
        return np.ascontiguousarray(np.where(np.isfinite(limits), scores, limits))

    @cached_property
    def _limits(self) -> Floats:
        return self.limits(self.bounds)

    @cached_property
    def _map(self) -> MixtureMap:
        return MixtureMap(self.mixtures, self.corrections, self._limits)

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).any())

    def to_scores(self, X: Floats) -> tuple[Floats, Floats]:
        """The rows through the splines, and the log Jacobian: -inf out of bounds."""
        Z, log_jacobian = self._table.forward(X)
        return Z, self._confined(X, log_jacobian)

    def from_scores(self, Z: Floats) -> Floats:
        X = self._table.inverse(Z)
        return np.clip(X, *self.bounds.T) if self.bounded else X

    def add_log_density(self, Z: Floats, total: Floats) -> Floats:
        """Add the scores' log density in place. It is much cheaper than ``to_cube``."""
        self._map.run(Mode.DENSITY, Z, Z, total)
        return total

    def to_cube(
        self, Z: Floats, classes: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Each number's uncorrected conditional CDF, and the scores' log density.

        ``classes`` gets the cumulative probabilities of each correction's classes.
        """
        U, log_density = np.full(Z.shape, 0.5), np.zeros(len(Z))
        self._map.run(Mode.FORWARD, Z, U, log_density, classes)
        return U, log_density

    def conditionals(
        self, Z: Floats, wanted: Mask, U: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The log density of each wanted value given the columns before it, and the
        part of it that bounds and corrections add. Other cells are 0.

        Missing values are first drawn in place, from uniform U.
        """
        log_terms = np.zeros(Z.shape)
        return log_terms, self._score(Z, wanted, Z if U is None else U, log_terms)

    def log_ratios(self, Z: Floats, wanted: Mask) -> Floats:
        """That part alone, which is quicker, for complete rows."""
        return self._score(Z, wanted & self.is_corrected, Z, None)

    def _score(
        self, Z: Floats, wanted: Mask, U: Floats, log_terms: Floats | None
    ) -> Floats:
        log_ratios, flags = np.zeros(Z.shape), np.ascontiguousarray(wanted).view("u1")
        outputs = np.zeros(len(Z)), None, False, flags, log_ratios, log_terms
        self._map.run(Mode.CONDITIONAL, Z, U, *outputs)
        if self.bounded:
            low, high = self._limits.T
            log_ratios[wanted & ((low > Z) | (high < Z))] = -np.inf
        return log_ratios

    def fill_in_order(self, Z: Floats, U: Floats, monotone: bool = False) -> None:
        """Draw each missing value in place given the columns before it, from uniform U.

        Unless it is ``monotone``, the draws are not the inverse of ``to_cube``, but
        are quicker.
        """
        self._map.run(Mode.CONDITIONAL, Z, U, np.zeros(len(Z)), None, monotone)

    def inverse(self, U: Floats, monotone: bool = True) -> Floats:
        Z = np.full(U.shape, np.nan)
        self.fill_in_order(Z, U, monotone)
        return self.from_scores(Z)

    def draw(self, noise: Floats, picks: Floats) -> Floats:
        """Rows of a warp with no bounds or corrections, with no equation to solve.

        The noise is normal, and uniform ``picks`` choose a component of each mixture.
        """
        Z = np.zeros(noise.shape)
        self._map.run(Mode.DRAW, Z, np.hstack([noise, picks]), np.zeros(len(Z)))
        return self.from_scores(Z)

    def margin(self, features: list[int]) -> Warp:
        """The warp of these features alone, leaving aside what changes their law."""
        used = [m for m in self.mixtures if set(m.modelled) & set(features)]
        mixtures = [mixture.margin(features) for mixture in used]
        splines = [self.splines[j] for j in features]
        return Warp(splines, mixtures, self.bounds[features])

    def _confined(self, X: Floats, log_density: Floats) -> Floats:
        if self.bounded:
            low, high = self.bounds.T
            log_density[((low > X) | (high < X)).any(axis=1)] = -np.inf
        return log_density
