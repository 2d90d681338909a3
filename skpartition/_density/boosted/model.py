"""The boosted density: splines and mixtures, corrected by partitions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from ..._parallel import row_chunks
from ..._partition.flow import Flow
from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask
from ..model import DensityModel
from .atoms import Atoms
from .cycles import Cycles
from .questions.laws import COUNTED_DRAWS
from .questions.points import Points
from .questions.query import Query
from .questions.region import Region
from .questions.view import View
from .recorder import Recorder
from .warp import CHUNK_ROWS, Warp

TYPICAL_DRAWS = 4096  # which place the share of each heap to about 0.003


@stored("boosted")
@dataclass(frozen=True, eq=False)
class BoostedModel:
    warp: Warp
    flow: Flow
    feature_importances: Floats
    log_unseen: float = 0.0  # the log probability given to a category never seen
    recorder: Recorder | None = None  # None only in models saved in format 1
    cycles: Cycles | None = None  # the rest of the model has them unrolled

    chunk_rows = CHUNK_ROWS

    def __post_init__(self) -> None:
        d = len(self.warp.splines)
        require(self.flow.n_features == d, "the flow does not match the warp")
        sizes = self.warp.n_categories
        cuts_category = any(
            sizes[t.feature[t.feature >= 0]].any() for t in self.flow.trees
        )
        corrects_number = not all(sizes[c.column] for c in self.warp.corrections)
        require(
            not (cuts_category or (self.flow.trees and corrects_number)),
            "a flow and the corrections overlap",
        )
        require_array("feature_importances", self.feature_importances, np.float64, (d,))
        require(not self.cycles or len(self.cycles.periods) == d, "the cycles differ")

    @property
    def n_features(self) -> int:
        return self.flow.n_features

    @cached_property
    def _labels(self) -> Integers:
        return np.flatnonzero(self.warp.n_categories)

    @cached_property
    def query(self) -> Query:
        region = Region.everywhere(self.n_features)
        return Query(self.warp, self.flow, region, self.cycles)

    @cached_property
    def view(self) -> View:
        """The model as a view of itself, which answers all but scores and draws."""
        every, region = np.arange(self.n_features, dtype=np.int64), self.query.region
        return View(self, every, every[:0], np.empty(0), region)

    def atoms(self, j: int) -> Atoms | None:
        """The values of a number that each have a probability. A cycle has none."""
        if not self.recorder or (self.cycles and self.cycles.periods[j]):
            return None
        return self.recorder.margins[j].atoms

    def known(self, X: Floats) -> Floats:
        """With a gap for each category that the fit did not see."""
        sizes = self.warp.n_categories
        return np.where((sizes <= X) & (sizes > 0), np.nan, X)

    def log_density(self, X: Floats, query: Query | None = None) -> Floats:
        """Gaps are summed out, as is an unseen category, at the cost of its rarity."""
        query = query or self.query
        if not len(self._labels):
            return query.log_density(X)
        known = self.known(X)
        n_unseen = (np.isnan(known) & ~np.isnan(X)).sum(axis=1)
        return query.log_density(known) + self.log_unseen * n_unseen

    def sample(self, n_samples: int, rng: np.random.Generator) -> Floats:
        X = np.empty((n_samples, self.n_features))
        for chunk in row_chunks(n_samples, CHUNK_ROWS):
            size = chunk.stop - chunk.start
            noise = rng.standard_normal((size, self.n_features))
            X[chunk] = self._rows_at(noise, rng.random((size, len(self.warp.mixtures))))
        return X

    def _rows_at(self, noise: Floats, picks: Floats, monotone: bool = False) -> Floats:
        """Exact draws, from normal noise and a uniform pick for each mixture.

        A ``monotone`` map is slower, but it keeps Sobol' points even.
        """
        if self.flow.trees or self.warp.bounded or self.warp.corrections:
            U = ndtr(noise)
            self.flow.inverse.push(U, np.zeros(len(U)))
            X = self.warp.inverse(U, monotone or bool(self.flow.trees))
        else:
            X = self.warp.draw(noise, picks)
        if len(self._labels):
            X[:, self._labels] = X[:, self._labels].round()
        return self.cycles.wrap(X) if self.cycles else X

    @cached_property
    def even_draws(self) -> Floats:
        """Kept, since one model is often asked for each of its margins."""
        return self.draws_at(self.query.points(COUNTED_DRAWS))

    @cached_property
    def _typical_draws(self) -> Floats:
        return self.draws_at(self.query.points(TYPICAL_DRAWS))

    def draws_at(self, points: Points) -> Floats:
        return self._rows_at(points.noise, points.picks[:-1].T, monotone=True)

    def record(
        self,
        X: Floats,
        known: Mask,
        rng: np.random.Generator,
        may_miss: Mask | None = None,
    ) -> tuple[Floats, Mask]:
        """Draws as they would have been written down, and which of them are valid."""
        if self.recorder is None:
            return X, np.ones(len(X), dtype=bool)
        typical = self._typical_draws if self.recorder.heaps else X
        if not self.cycles:
            return self.recorder.record(X, known, typical, rng, may_miss)
        unrolled, typical = map(self.query.on_own_laps, (X, typical))
        rows, valid = self.recorder.record(unrolled, known, typical, rng, may_miss)
        return np.where(known, X, self.cycles.wrap(rows)), valid

    def cdf(self, x: Floats) -> Floats:
        return self.view.cdf(x)

    def ppf(self, q: Floats) -> Floats:
        return self.view.ppf(q)

    def probability(self, lower: Floats, upper: Floats) -> float:
        return self.view.probability(lower, upper)

    def marginal(self, features: Integers) -> DensityModel:
        if np.array_equal(features, np.arange(self.n_features)):
            return self
        hides = self.recorder and self.recorder.hides(features)
        if self.has_margin(features) and not hides:
            return self.margin(features)
        kept = features.astype(np.int64)
        return View(self, kept, kept[:0], np.empty(0), self.query.region)

    def importances_of(self, features: Integers) -> Floats:
        shares = self.feature_importances[features]
        return shares / (shares.sum() or 1)

    def has_margin(self, features: Integers) -> bool:
        """Whether nothing changes the mixtures' own law of these features."""
        return not (self.query.ancestry[features] & self.query.is_changed).any()

    def margin(self, features: Integers) -> BoostedModel:
        """That law, which is a smaller model of the same kind."""
        return BoostedModel(
            self.warp.margin(features.tolist()),
            Flow(len(features), [], []),
            self.importances_of(features),
            self.log_unseen,
            self.recorder and self.recorder.select(features),
            self.cycles and self.cycles.select(features),
        )
