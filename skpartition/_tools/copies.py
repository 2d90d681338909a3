"""Deal rows into folds, so that equal rows share one, and know them again later."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._persistence import require_array, stored
from .._typing import Floats, Integers

NO_FOLD = -1  # for a row that every fit saw, or that none did
WILD_SHARE = 0.025  # a wild value lies past these quantiles by more than their distance


def row_keys(X: Floats) -> Integers:
    """A 64-bit hash of each row, which is the same for equal rows."""
    bits = np.nan_to_num(X + 0.0, nan=np.inf).view(np.uint64)  # and -0.0 is 0.0
    keys = np.zeros(len(X), np.uint64)
    for column in bits.T:
        keys ^= column
        for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # SplitMix64's
            keys = (keys ^ keys >> np.uint64(30)) * np.uint64(multiplier)
    return keys


@stored("row_folds")
@dataclass(frozen=True, eq=False)
class RowFolds:
    keys: Integers  # sorted
    folds: Integers

    def __post_init__(self) -> None:
        require_array("keys", self.keys, np.uint64, (None,))
        require_array("folds", self.folds, np.int8, self.keys.shape)

    @classmethod
    def deal(cls, X: Floats, n_folds: int, most_copies: float) -> Self:
        """A row with more copies than that is in no fold.

        Rows with a wild value in the same place share a fold too, since an error code
        repeats in rows that otherwise differ.
        """
        keys, firsts, groups, counts = np.unique(row_keys(X), True, True, True)
        turns = np.random.default_rng(0).permutation(len(keys))
        folds = (turns[np.argsort(np.argsort(firsts))] % n_folds).astype(np.int8)
        low, high = np.nanquantile(X / 4, [WILD_SHARE, 1 - WILD_SHARE], axis=0)
        reach = np.where(high > low, high - low, np.inf)
        is_wild = np.hstack([X[firsts] / 4 < low - reach, X[firsts] / 4 > high + reach])
        folds[is_wild.any(axis=1)] = (
            is_wild[is_wild.any(axis=1)].argmax(axis=1) % n_folds
        )
        folds[counts > most_copies] = NO_FOLD
        # Every fit needs some value of each column.
        for known in ~np.isnan(X.T):
            if np.ptp(folds[groups[known]]) == 0:
                folds[groups[known.argmax()]] = NO_FOLD
        return cls(keys, folds)

    def of(self, X: Floats) -> Integers:
        keys = row_keys(X)
        places = np.searchsorted(self.keys[:-1], keys)
        return np.where(self.keys[places] == keys, self.folds[places], NO_FOLD)
