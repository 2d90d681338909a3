"""The fitted sieve: a partition whose open sides are stretched out to infinity.

The density is the partition's own within the core, the box that the data spans.
Between the core and the partition's box lies a margin of width s. It is stretched
over the half-line, so that at a distance t the density has fallen by the factor
``(1 + t / (TAIL_INDEX s)) ** -(TAIL_INDEX + 1)``, and every region keeps its mass.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._partition._locate import Tails
from ..._partition._project import project
from ..._partition._traverse import Walker
from ..._partition.partition import (
    Partition,
    gain_by_feature,
    log_volumes,
    shares_inside,
)
from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers

TAIL_INDEX = 4  # heavy enough for a far outlier, yet draws have a finite variance
MAX_MARGINAL_REGIONS = 2**17  # a marginal with more is summed at each query


@stored("sieve")
@dataclass(frozen=True, eq=False)
class SieveModel:
    partition: Partition
    core: Floats

    chunk_rows = 2**16

    def __post_init__(self) -> None:
        require(isinstance(self.partition, Partition), "a sieve has no partition")
        require_array("core", self.core, np.float64, self.partition.box.shape)
        require(
            (self.margins >= 0).all() and (self.core[:, 0] <= self.core[:, 1]).all(),
            "a sieve's core is not within its box",
        )

    @property
    def n_features(self) -> int:
        return len(self.core)

    @cached_property
    def margins(self) -> Floats:
        return (self.partition.box - self.core) * [-1, 1]

    @cached_property
    def tails(self) -> Tails:
        return Tails(self.core, TAIL_INDEX * self.margins, TAIL_INDEX + 1)

    @cached_property
    def feature_importances(self) -> Floats:
        gains = gain_by_feature(self.partition)
        gains = np.where(gains > 1e-12, gains, 0)  # the rest is rounding
        return gains / (gains.sum() or 1)

    def log_density(self, X: Floats) -> Floats:
        return self.partition._locator.score(
            X, self.partition.log_densities, self.tails
        )

    def squeeze(self, X: Floats) -> Floats:
        """Map the whole space onto the partition's box."""
        edge = np.clip(X, *self.core.T)
        margin = np.where(edge < X, self.margins[:, 1], -self.margins[:, 0])
        with np.errstate(all="ignore"):
            left = (1 + (X - edge) / (TAIL_INDEX * margin)) ** -TAIL_INDEX
        return np.where((edge == X) | (margin == 0), edge, edge + margin * (1 - left))

    def stretch(self, U: Floats) -> Floats:
        """The inverse of ``squeeze``, in place, and finite however U was rounded."""
        np.clip(U, *np.nextafter(self.partition.box, self.core).T, out=U)
        at, feature = np.nonzero((self.core[:, 0] > U) | (self.core[:, 1] < U))
        side = (U[at, feature] > self.core[feature, 1]).astype(int)
        edge, end = self.core[feature, side], self.partition.box[feature, side]
        growth = ((end - U[at, feature]) / (end - edge)) ** (-1 / TAIL_INDEX) - 1
        with np.errstate(over="ignore"):
            U[at, feature] = np.nan_to_num(edge + TAIL_INDEX * (end - edge) * growth)
        return U

    def sample(self, n_samples: int, rng: np.random.Generator) -> Floats:
        partition = self.partition
        regions = np.repeat(
            np.arange(len(partition)),
            rng.multinomial(n_samples, partition.masses / partition.masses.sum()),
        )
        rng.shuffle(regions)
        lower = partition.lower.take(regions, axis=0)
        U = rng.random(lower.shape)
        U *= partition.upper.take(regions, axis=0) - lower
        U += lower
        return self.stretch(U)

    def probability(self, lower: Floats, upper: Floats) -> float:
        box = self.squeeze(np.array([lower, upper])).T
        return min(float(self.partition.masses @ shares_inside(self.partition, box)), 1)

    def marginal(self, features: Integers) -> SieveModel | SummedMarginal:
        whole = self.partition
        shadows = log_volumes(whole.lower[:, features], whole.upper[:, features])
        with np.errstate(divide="ignore"):
            log_densities = np.log(whole.masses) - shadows
        limit = max(MAX_MARGINAL_REGIONS, len(whole))
        projected = project(whole.tree, features, log_densities, limit)
        if projected is None:
            return SummedMarginal(self, features.astype(np.int64), log_densities)
        tree, log_densities = projected
        box = whole.box[features]
        masses = np.exp(log_densities + log_volumes(*Walker(tree).cells(box)[:2]))
        masses /= masses.sum()
        partition = Partition(tree, box, masses * whole.counts.sum(), masses)
        return SieveModel(partition, self.core[features])

    @cached_property
    def knots(self) -> tuple[Floats, Floats]:
        """For one feature: the regions' edges in order, and the mass up to each."""
        order = np.argsort(self.partition.lower[:, 0])
        edges = np.append(self.partition.box[0, 0], self.partition.upper[order, 0])
        levels = np.append(0, np.cumsum(self.partition.masses[order]))
        return edges, levels / levels[-1]

    def cdf(self, x: Floats) -> Floats:
        edges, levels = self.knots
        levels = interpolate(self.squeeze(x[:, None])[:, 0], edges, levels)
        return np.where(np.isinf(x), x > 0, levels)

    def ppf(self, q: Floats) -> Floats:
        edges, levels = self.knots
        squeezed = interpolate(q, levels, edges)
        x = self.stretch(squeezed[:, None].copy())[:, 0]
        x[(q == 0) & (squeezed < self.core[0, 0])] = -np.inf
        x[(q == 1) & (squeezed > self.core[0, 1])] = np.inf
        return x


def interpolate(x: Floats, knots: Floats, values: Floats) -> Floats:
    """Like np.interp, but with no slope to overflow, and the first of tied knots."""
    first = np.searchsorted(knots, knots[0], side="right")
    after = np.clip(np.searchsorted(knots, x), first, len(knots) - 1)
    share = (x - knots[after - 1]) / (knots[after] - knots[after - 1])
    low, high = values[after - 1], values[after]
    return np.where(share < 1, np.clip(low + share * (high - low), low, high), high)


@stored("sieve_marginal")
@dataclass(frozen=True, eq=False)
class SummedMarginal:
    """A marginal of several features whose own partition would be too large."""

    whole: SieveModel
    features: Integers
    log_densities: Floats  # of each region's shadow on those features

    def __post_init__(self) -> None:
        require(isinstance(self.whole, SieveModel), "a marginal has no sieve")
        n_regions = len(self.whole.partition)
        require_array("features", self.features, np.int64, (None,))
        require_array("log_densities", self.log_densities, np.float64, (n_regions,))
        known = np.intersect1d(self.features, np.arange(self.whole.n_features))
        require(len(known) == len(self.features) > 0, "a marginal's features are wrong")

    @property
    def n_features(self) -> int:
        return len(self.features)

    @property
    def chunk_rows(self) -> int:
        return max(2**22 // len(self.whole.partition), 1)

    def widen(self, X: Floats, others: Floats | float) -> Floats:
        wide = np.full((len(X), self.whole.n_features), others)
        wide[:, self.features] = X
        return wide

    def log_density(self, X: Floats) -> Floats:
        rows, regions = Walker(self.whole.partition.tree).overlaps(
            self.widen(X, -np.inf), self.widen(X, np.inf)
        )
        starts = np.searchsorted(rows, np.arange(len(X)))
        scores = np.logaddexp.reduceat(self.log_densities[regions], starts)
        return scores + self.whole.tails.score(self.widen(X, self.whole.core[:, 0]))

    def sample(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return self.whole.sample(n_samples, rng).take(self.features, axis=1)

    def probability(self, lower: Floats, upper: Floats) -> float:
        return self.whole.probability(
            self.widen(lower[None], -np.inf)[0], self.widen(upper[None], np.inf)[0]
        )

    def marginal(self, features: Integers) -> SieveModel | SummedMarginal:
        return self.whole.marginal(self.features[features])

    def cdf(self, x: Floats) -> Floats:
        return self.marginal(np.array([0])).cdf(x)

    def ppf(self, q: Floats) -> Floats:
        return self.marginal(np.array([0])).ppf(q)
