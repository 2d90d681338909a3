"""A histogram on a binary partition, and the distance between two of them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy
from sklearn.utils import check_array

from .._parallel import row_chunks
from .._persistence import VersionedState, require, require_array, stored
from .._typing import Floats, Integers
from ._locate import Locator
from ._traverse import Walker
from .tree import LEAF, Tree

MAX_PAIR_VALUES = 2**22  # corners held at once, if each region meets every other


def read_only(array: Floats) -> Floats:
    array.flags.writeable = False
    return array


@stored("partition")
@dataclass(frozen=True, eq=False, repr=False)
class Partition(VersionedState):
    """A box cut into regions, each with a constant density.

    A sieve fit makes one, as ``AdaptivePartitionDensity.partition_``. It is
    immutable, and ``len`` gives its number of regions.

    Attributes
    ----------
    lower, upper : ndarray of shape (n_regions, n_features)
        The corners of each region, in the data's units.
    counts : ndarray of shape (n_regions,)
        The training rows in each region. Weights are scaled to add up to the
        effective number of rows.
    masses : ndarray of shape (n_regions,)
        The probability of each region, pseudocounts included.
    densities, log_densities : ndarray of shape (n_regions,)
        Mass over volume. In extreme units only the logarithm is representable.
    log_likelihood : float
        The sum of ``N log(N / (n volume))`` over the regions, for counts ``N`` that
        total ``n``. It leaves the pseudocounts out.

    Examples
    --------
    >>> from skpartition import AdaptivePartitionDensity
    >>> model = AdaptivePartitionDensity(n_regions=2, bounds=(0, 1), pseudocount=0)
    >>> partition = model.fit([[0.113], [0.257], [0.391], [0.872]]).partition_
    >>> partition.counts
    array([3., 1.])
    """

    __module__ = "skpartition"

    tree: Tree
    box: Floats
    counts: Floats
    masses: Floats

    def __post_init__(self) -> None:
        self._check_state()

    def _check_state(self) -> None:
        tree = self.tree
        require(isinstance(tree, Tree), "a partition has no tree")
        require_array("box", self.box, np.float64, (tree.n_features, 2))
        for name in ("counts", "masses"):
            values = getattr(self, name)
            require_array(name, values, np.float64, (tree.n_leaves,))
            require(values.min() >= 0, f"{name} are negative")
        require(0 < self.counts.sum() < np.inf, "counts have no finite total")
        require(abs(self.masses.sum() - 1) < 1e-6, "masses do not add up to 1")
        require(np.isfinite(self.box).all(), "a partition's box is infinite")
        require((self.lower < self.upper).all(), "a region has no volume")
        nodes = tree.feature, tree.threshold, tree.child
        for array in (self.box, self.counts, self.masses, *nodes):
            array.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        kept = ["format_version", *(field.name for field in fields(self))]
        return {key: state[key] for key in kept}  # without the caches

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.tree)

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        lower, upper, _ = Walker(self.tree).cells(self.box)
        return read_only(lower), read_only(upper)

    @property
    def lower(self) -> Floats:
        return self._corners[0]

    @property
    def upper(self) -> Floats:
        return self._corners[1]

    @cached_property
    def _log_volumes(self) -> Floats:
        return log_volumes(self.lower, self.upper)

    @cached_property
    def log_densities(self) -> Floats:
        with np.errstate(divide="ignore"):
            return read_only(np.log(self.masses) - self._log_volumes)

    @cached_property
    def densities(self) -> Floats:
        with np.errstate(over="ignore"):
            return read_only(np.exp(self.log_densities))

    @property
    def log_likelihood(self) -> float:
        shares = self.counts / self.counts.sum()
        score = xlogy(shares, shares).sum() - shares @ self._log_volumes
        return float(self.counts.sum() * score)

    def apply(self, X: ArrayLike) -> Integers:
        """Find the region of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Points. One that lies on a cut belongs to the lower region.

        Returns
        -------
        ndarray of shape (n_samples,)
            Positions in ``lower``, ``counts`` and the like; -1 outside the box.
        """
        points = check_array(X, dtype=np.float64, order="C", input_name="X")
        regions = self._locator.apply(points)
        outside = (points < self.box[:, 0]) | (points > self.box[:, 1])
        regions[np.flatnonzero(outside) // len(self.box)] = -1
        return regions

    def __len__(self) -> int:
        return self.tree.n_leaves

    def __repr__(self) -> str:
        return (
            f"Partition(n_regions={len(self)}, n_features={self.tree.n_features}, "
            f"log_likelihood={self.log_likelihood:.6g})"
        )


def log_volumes(lower: Floats, upper: Floats) -> Floats:
    widths = upper - lower
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(widths, 0, out=widths), out=widths).sum(axis=1)


def gain_by_feature(partition: Partition) -> Floats:
    """The log-likelihood per row that the cuts along each feature gain."""
    tree = partition.tree
    shares = Walker(tree).totals(partition.counts / partition.counts.sum())
    branches = np.flatnonzero(tree.feature != LEAF)
    entropies = xlogy(shares, shares)
    first = tree.child[branches]
    changes = entropies[first] + entropies[first + 1] - entropies[branches]
    gains = np.bincount(tree.feature[branches], changes, tree.n_features)
    narrowing = (partition.upper - partition.lower) / np.ptp(partition.box, axis=1)
    narrowing = np.log(np.maximum(narrowing, np.finfo(float).tiny))
    return gains - partition.counts / partition.counts.sum() @ narrowing


def hellinger_distance(a: Partition, b: Partition) -> float:
    """The exact Hellinger distance between the densities of two partitions.

    Parameters
    ----------
    a, b : Partition
        On the same features. Each density is zero outside its own box.

    Returns
    -------
    float
        The root of the integral of ``(sqrt(f) - sqrt(g))**2``, from 0 to
        ``sqrt(2)``, as in (2.1) of Liu and Wong. Some authors halve the integral.
    """
    if not (isinstance(a, Partition) and isinstance(b, Partition)):
        raise TypeError(
            "hellinger_distance takes two Partitions, such as the partition_ of a "
            f"fitted sieve; got {type(a).__name__} and {type(b).__name__}."
        )
    if len(a.box) != len(b.box):
        raise ValueError(
            f"The partitions have {len(a.box)} and {len(b.box)} features; they must "
            "have the same number."
        )
    total = _mass_outside(a, b.box) + _mass_outside(b, a.box)
    for chunk in row_chunks(len(a), max(MAX_PAIR_VALUES // b.lower.size, 1)):
        i, j = Walker(b.tree).overlaps(a.lower[chunk], a.upper[chunk])
        i = i + chunk.start
        shared = log_volumes(
            np.maximum(a.lower[i], b.lower[j]), np.minimum(a.upper[i], b.upper[j])
        )
        roots = [np.exp((p.log_densities[k] + shared) / 2) for p, k in [(a, i), (b, j)]]
        total += float(np.sum((roots[0] - roots[1]) ** 2))
    return float(np.sqrt(min(total, 2)))


def shares_inside(partition: Partition, box: Floats) -> Floats:
    """The fraction of each region's volume that lies in a box."""
    shared = log_volumes(
        np.maximum(partition.lower, box[:, 0]), np.minimum(partition.upper, box[:, 1])
    )
    return np.exp(shared - partition._log_volumes)


def _mass_outside(partition: Partition, box: Floats) -> float:
    return float(partition.masses @ (1 - shares_inside(partition, box)))
