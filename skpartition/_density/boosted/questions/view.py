"""Some features of a boosted model, given values or a region of any of them.

A marginal and a conditional are both such a view, and so is the whole model.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, softmax

from skpartition._persistence import require, require_array, stored
from skpartition._typing import Floats, Integers, Mask

from ...model import DensityModel
from ..atoms import Atoms
from .laws import COUNTED_DRAWS, STRAY_DRAWS, Laws
from .masses import log_mass, share_of_box
from .query import Query
from .region import Region
from .rejection import Sampler
from .wrapped import WrappedLaws
lazy from ..model import BoostedModel

MAX_REDRAWS = 20  # of a row that recording would take out of range
SETTLED_SHARE = 0.02
LEAST_PROBABILITY = 1e-12  # a region's quantiles cannot be told apart below this


@stored("view")
@dataclass(frozen=True, eq=False)
class View:
    joint: BoostedModel
    kept: Integers  # the joint model's features that are this one's
    fixed: Integers  # and those that are given these
    values: Floats
    region: Region

    chunk_rows = 256  # a row may take hundreds of draws

    def __post_init__(self) -> None:
        require_array("kept", self.kept, np.int64, (None,))
        require_array("fixed", self.fixed, np.int64, (None,))
        require_array("values", self.values, np.float64, self.fixed.shape)
        sizes, used = self.joint.warp.n_categories, [*self.kept, *self.fixed]
        require(
            len(set(used) & set(range(len(sizes)))) == len(used) > len(self.fixed)
            and len(self.region.bounds) == len(sizes)
            and all(len(v) == sizes[j] for j, v in self.region.allowed.items()),
            "a view does not match its model",
        )

    @property
    def view(self) -> View:
        return self

    @property
    def n_features(self) -> int:
        return len(self.kept)

    @property
    def feature_importances(self) -> Floats:
        return self.joint.importances_of(self.kept)

    def atoms(self, k: int) -> Atoms | None:
        return self.joint.atoms(self.kept[k])

    @property
    def is_conditional(self) -> bool:
        return bool(len(self.fixed) or self.region.is_confined.any())

    @cached_property
    def query(self) -> Query:
        return replace(self.joint.query, region=self.region)

    @cached_property
    def given(self) -> Floats:
        """One row of the joint model, with gaps for all but the fixed values."""
        row = np.full((1, self.joint.n_features), np.nan)
        row[0, self.fixed] = self.values
        return row

    def embed(self, X: Floats) -> Floats:
        """The joint model's rows for these."""
        rows = self.given.repeat(len(X), axis=0)
        rows[:, self.kept] = X
        return rows

    def excludes(self, rows: Floats, region: Region | None = None) -> Mask:
        """Which of the joint model's rows have a value outside the region."""
        region = region or self.region
        if self.joint.cycles:
            rows = self.joint.cycles.wrap(rows, region.bounds[:, 0])
        return region.excludes(rows)

    def is_impossible(self, rows: Floats) -> Mask:
        return self.excludes(rows) | Region(self.joint.warp.bounds).excludes(rows)

    def log_density(self, X: Floats) -> Floats:
        if self.n_features == 1:
            return self._log_density_alone(X[:, 0])
        return self.log_joint(self.embed(X)) - self._log_mass

    def log_joint(self, rows: Floats) -> Floats:
        """The joint model's log density at its own rows, with gaps in the region."""
        scores = self.joint.log_density(rows, self.query)
        return np.where(self.excludes(rows), -np.inf, scores)

    @cached_property
    def _log_mass(self) -> float:
        return log_mass(self.query, self.given) if self.is_conditional else 0.0

    def _log_density_alone(self, x: Floats) -> Floats:
        """One feature's law is tabulated once, so it is quick, and adds up to 1."""
        scores, known = np.zeros(len(x)), ~np.isnan(x)
        if self.joint.warp.n_categories[self.kept[0]]:
            unseen = -np.inf if self.kept[0] in self.region.allowed else 0
            table = np.append(self._log_shares, self.joint.log_unseen + unseen)
            scores[known] = table[x[known].astype(np.intp)]
        else:
            scores[known] = self._laws.log_density(x[None, known])[0]
        return scores

    def laws(self, rows: Floats, j: int, n_jobs: int | None) -> Laws | WrappedLaws:
        """Of the joint model's number j, which is a gap in each of its rows."""
        is_cycle = self.joint.cycles and self.joint.cycles.periods[j]
        kind = WrappedLaws if is_cycle else Laws
        return kind.of(self.query, self.joint.known(rows), j, n_jobs)

    def log_shares(self, rows: Floats, j: int) -> Floats:
        """(n_rows, n_categories): the same for a category."""
        size = self.joint.warp.n_categories[j]
        codes = np.flatnonzero(self.region.allowed.get(j, np.ones(size)))
        choices = self.joint.known(rows).repeat(len(codes), axis=0)
        choices[:, j] = np.tile(codes, len(rows))
        scores = np.full((len(rows), size), -np.inf)
        joint = self.query.log_density(choices, np.zeros(len(choices), np.intp))
        shares = softmax(joint.clip(-1e300).reshape(len(rows), -1), axis=1).ravel()
        # More draws would hardly move a probability that is near 0 or 1.
        redone = (shares * (1 - shares) > SETTLED_SHARE) & self.query.is_open(choices)
        joint[redone] = self.query.log_density(choices[redone])
        scores[:, codes] = joint.clip(-1e300).reshape(len(rows), -1)
        return log_softmax(scores, axis=1)

    @property
    def needs_draws(self) -> bool:
        """Whether its density has no closed form."""
        row = self.embed(np.zeros((1, self.n_features)))
        return bool(self.query.is_open(row)[0])

    @cached_property
    def _laws(self) -> Laws | WrappedLaws:
        j, cycles = int(self.kept[0]), self.joint.cycles
        if (cycles and cycles.periods[j]) or not self.needs_draws:
            return self.laws(self.given, j, None)
        draws, weights = self.weighted_draws
        return Laws.counted(self.query, self.given, j, draws[:, j], weights)

    @cached_property
    def _log_shares(self) -> Floats:
        j = int(self.kept[0])
        scores = self.log_shares(self.given, j)[0]
        if not self.needs_draws:
            return scores
        draws, weights = self.weighted_draws
        counts = np.bincount(draws[:, j].astype(np.intp), weights, len(scores))
        # The query's own answer is rough, but it has a share for the rarest code.
        with np.errstate(divide="ignore"):
            return log_softmax(
                np.logaddexp(np.log(counts), scores + np.log(STRAY_DRAWS))
            )

    @cached_property
    def weighted_draws(self) -> tuple[Floats, Floats]:
        """The joint model's rows, and what each is worth in exact draws."""
        if self.is_conditional:
            return self._sampler.weighted(COUNTED_DRAWS)
        return self.joint.even_draws, np.ones(COUNTED_DRAWS)

    def cdf(self, x: Floats) -> Floats:
        return self._laws.cdf(x[None])[0]

    def ppf(self, q: Floats) -> Floats:
        return self._laws.ppf(q[None])[0]

    def sample(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return self._draw(n_samples, rng)[:, self.kept]

    def sample_as_recorded(
        self, n_samples: int, rng: np.random.Generator, is_complete: bool
    ) -> Floats:
        known = ~np.isnan(self.given[0])
        may_miss = None if is_complete else ~(known | self.region.is_confined)
        X, pending = np.empty((n_samples, self.joint.n_features)), np.arange(n_samples)
        for _ in range(MAX_REDRAWS):
            draws = self._draw(len(pending), rng)
            rows, valid = self.joint.record(draws, known, rng, may_miss)
            # A region may hold no value that was recorded, and then the draw stands.
            is_outside = self.excludes(rows)
            X[pending] = np.where(is_outside[:, None], draws, rows)
            if not len(pending := pending[~valid | is_outside]):
                break
        return X[:, self.kept]

    def _draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        if not self.is_conditional:
            return self.joint.sample(n_samples, rng)
        rows = self._sampler.sample(n_samples, rng)
        rows[:, self.fixed] = self.values
        return rows

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler.of(self.query, self.given)

    def probability(self, lower: Floats, upper: Floats) -> float:
        return self.mass(Region(np.column_stack([lower, upper])))

    def mass(self, region: Region) -> float:
        """The probability of a region of its own features."""
        box = self._within(region)
        if box.is_empty:
            return 0.0
        if self.n_features > 1:
            return share_of_box(self, box)
        j, cycles = self.kept[0], self.joint.cycles
        if self.joint.warp.n_categories[j]:
            return float(np.sum(np.exp(self._log_shares) * box.allowed.get(j, 1)))
        turns, ends = np.zeros(2), box.bounds[j]
        if cycles and cycles.periods[j] and box.is_ranged[j]:
            turns, ends = np.divmod(ends, cycles.periods[j])
        mass = np.diff(turns + self.cdf(ends))[0]
        if j in box.holes:
            mass -= np.diff(self.cdf(box.holes[j].clip(*ends).ravel()))[::2].sum()
        return float(np.clip(mass, 0, 1))

    def _within(self, box: Region) -> Region:
        """The part of this view's region that is in a box of its own features."""
        bounds = Region.everywhere(self.joint.n_features).bounds
        bounds[self.kept] = box.bounds
        if self.joint.cycles:
            bounds = self.joint.cycles.arcs(bounds, self.region.bounds)
        allowed = {int(self.kept[k]): codes for k, codes in box.allowed.items()}
        holes = {int(self.kept[k]): own for k, own in box.holes.items()}
        inner = self.region & Region(bounds, allowed, holes)
        supported = inner & Region(self.joint.warp.bounds)
        return supported if supported.is_empty else inner

    def marginal(self, features: Integers) -> DensityModel:
        if self.is_conditional:
            return replace(self, kept=self.kept[features])
        return self.joint.marginal(self.kept[features])

    def conditional(self, values: Floats, box: Region) -> View:
        """Given a region, and these values of its features, which are NaN if free."""
        is_fixed, row = ~np.isnan(values), self.embed(values[None])
        fixed, region = np.r_[self.fixed, self.kept[is_fixed]], self._within(box)
        view = View(self.joint, self.kept[~is_fixed], fixed, row[0, fixed], region)
        if region.is_empty or not view._is_possible():
            raise ValueError(
                "The condition has probability zero under the model: it is empty, "
                "outside the bounds or an earlier condition, or too far from the data."
            )
        return view

    def _is_possible(self) -> bool:
        inside, anywhere = (
            self.log_joint(self.given),
            self.joint.log_density(self.given),
        )
        return bool(inside > anywhere + np.log(LEAST_PROBABILITY))
