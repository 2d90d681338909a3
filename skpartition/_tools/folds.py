"""Deal rows into folds, and know them again later.

Rows that could vouch for each other share a fold: copies, and those with the same
error code or stuck reading.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._density.model import TrainingData
from .._density.recording import Tally, copies_of, read_recording
from .._persistence import require_array, stored
from .._typing import Floats, Integers

NO_FOLD = -1  # for a row that every fit saw, or that none did
COMMON_SHARE = 0.05  # what more of the rows have is ordinary for that reason alone
# A fit without a row that has more copies would have a hole where the data is thick.
MAX_COPIES = 5


def row_keys(X: Floats) -> Integers:
    """A 64-bit hash of each row, which is the same for equal rows."""
    bits = np.nan_to_num(X + 0.0, nan=np.inf).view(np.uint64)  # and -0.0 is 0.0
    keys = np.zeros(len(X), np.uint64)
    for column in bits.T:
        keys ^= column
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # SplitMix64's
            keys = (keys ^ keys >> np.uint64(30)) * np.uint64(multiplier)
    return keys


def observations(data: TrainingData) -> tuple[Floats, Floats, Floats]:
    """The rows, their weights, and how many observations each one stands for.

    A copied row is the same as a heavier one, and order counts only in a chain.
    """
    X, weights, recording = data.X, data.weights, read_recording(data, None)
    distinct, totals = copies_of(X).merge(X, weights)
    # Rows do not tie by chance in several numbers, of which each tells them all apart.
    numbers = distinct.T[data.n_categories == 0]
    n_keys = sum(len(np.unique(x)) == len(x) for x in numbers)
    if recording.copied or (n_keys > 2 and not recording.binned):
        X, weights = distinct, totals
    if np.isinf(recording.n_runs).all():
        order = np.lexsort(X.T)[np.random.default_rng(0).permutation(len(X))]
        X, weights = X[order], weights[order]
    counts = weights * (recording.n_effective / weights.sum())
    return X, weights, counts if recording.binned else np.ones(len(X))


@stored("row_folds")
@dataclass(frozen=True, eq=False)
class RowFolds:
    keys: Integers  # sorted
    folds: Integers

    def __post_init__(self) -> None:
        require_array("keys", self.keys, np.uint64, (None,))
        require_array("folds", self.folds, np.int8, self.keys.shape)

    @classmethod
    def deal(
        cls, X: Floats, counts: Floats, n_categories: Integers, n_folds: int
    ) -> Self:
        keys, firsts, copies = np.unique(row_keys(X), True, True)
        groups, suspicions = firsts[copies], np.zeros(len(X))
        for x in X.T[n_categories == 0]:
            values, own = _suspect_values(x)
            rows = np.flatnonzero(own > suspicions)
            _, heads, places = np.unique(values[rows], True, True)
            groups[rows], suspicions[rows] = rows[heads][places], own[rows]
        groups = np.unique_inverse(groups[firsts]).inverse_indices
        turns = np.random.default_rng(0).permutation(groups.max() + 1)
        folds = (turns[groups] % n_folds).astype(np.int8)
        is_common = np.bincount(copies, counts) > MAX_COPIES
        folds[is_common & (suspicions[firsts] == 0)] = NO_FOLD
        # Every fit needs some value of each column.
        for known in ~np.isnan(X.T):
            if np.ptp(folds[copies[known]]) == 0:
                folds[copies[known.argmax()]] = NO_FOLD
        return cls(keys, folds)

    def of(self, X: Floats) -> Integers:
        keys = row_keys(X)
        places = np.searchsorted(self.keys[:-1], keys)
        return np.where(self.keys[places] == keys, self.folds[places], NO_FOLD)


def _suspect_values(x: Floats) -> tuple[Floats, Floats]:
    """The values that a few rows share for no ordinary reason, and how clearly.

    Such a value has over twice the rows of those beside it, and far more where heaps or
    subjects make that usual. Or it is wild: cut off from the bulk by a gap wider than
    the bulk. All the wild values on a side count as one.
    """
    tally, suspicions = Tally.of(x), np.zeros(len(x))
    if not tally.has_levels:
        counts, padded = tally.counts, np.pad(tally.counts, 1)
        beside = padded[:-2].clip(padded[2:])
        ratios = counts / beside
        ratios *= counts <= COMMON_SHARE * counts.sum()
        usual = np.quantile(ratios.repeat(counts), 1 - COMMON_SHARE)
        ratios *= ratios > max(float(usual) ** 2, 2)
        suspicions = np.append(ratios, 0)[np.searchsorted(tally.values, x)]
    x, values = x / 2, tally.values / 2  # so that no difference overflows
    low, high = np.nanquantile(x, [COMMON_SHARE, 1 - COMMON_SHARE], method="nearest")
    cuts = np.flatnonzero(np.diff(values) > (high - low or np.inf))
    least = values[cuts][values[cuts] < low].max(initial=-np.inf)
    most = values[cuts + 1][values[cuts + 1] > high].min(initial=np.inf)
    return x.clip(least, most), np.where((x <= least) | (x >= most), np.inf, suspicions)
