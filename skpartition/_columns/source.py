"""Take an array, a list or a frame apart, without yet giving its values a meaning."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from .._typing import Mask
from .._validation import is_plain_table

TIME_TYPES = {"M8": date | np.datetime64, "m8": timedelta | np.timedelta64}


@dataclass(frozen=True, eq=False)
class Entries:
    """One column as it was given."""

    present: np.ndarray  # the entries that are not gaps
    gaps: Mask
    is_text: bool = False  # by a frame's dtype, as is the next
    is_categorical: bool = False

    @classmethod
    def of_array(cls, values: np.ndarray) -> Self:
        gaps, values = np.ma.getmaskarray(values), np.ma.getdata(values)
        if values.dtype != object:
            gaps = gaps | (values != values)
            return cls(values[~gaps], gaps)
        gaps = gaps | np.fromiter(map(_is_gap, values), bool, len(values))
        present = values[~gaps]
        for dtype, kinds in TIME_TYPES.items():
            if len(present) and all(isinstance(value, kinds) for value in present):
                return cls(np.array(present.tolist(), dtype), gaps)
        return cls(present, gaps)

    @classmethod
    def of_series(cls, series: nw.Series[Any]) -> Self:
        gaps = series.is_null().to_numpy().copy()
        rest = cls.of_array((series.drop_nulls() if gaps.any() else series).to_numpy())
        gaps[~gaps] = rest.gaps  # polars tells NaN from null
        is_categorical = series.dtype in (nw.Categorical, nw.Enum)
        is_text = rest.present.dtype.kind in "OU" and any(
            isinstance(value, str) for value in rest.present
        )
        return cls(rest.present, gaps, is_text, is_categorical)


def _is_gap(value: Any) -> bool:
    """None, or anything that is not plainly equal to itself: NaN, NaT and NA."""
    equal = value == value
    return value is None or not (isinstance(equal, bool | np.bool_) and equal)


class Source:
    """A table with at least one row and one column."""

    def __init__(self, X: Any) -> None:
        self.table, self.is_frame = X, False
        if is_plain_table(X):
            self.labels: list[Any] = list(range(X.shape[1]))
            return
        self.table = nw.from_native(X, eager_only=True, pass_through=True)
        self.is_frame = isinstance(self.table, nw.DataFrame)
        if self.is_frame:
            check_array(np.broadcast_to(0.0, self.table.shape), ensure_all_finite=False)
            self.labels = list(self.table.columns)
            return
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
            X = np.array(X, dtype=object)  # or its numbers would become text too
        self.table = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        if np.ma.is_masked(X):
            self.table = np.ma.array(self.table, mask=X.mask)
        self.labels = list(range(self.table.shape[1]))

    @property
    def holds_only_numbers(self) -> bool:
        return type(self.table) is np.ndarray and self.table.dtype.kind in "biuf"

    def columns(self) -> list[Entries]:
        if self.is_frame:
            return list(map(Entries.of_series, self.table.iter_columns()))
        return list(map(Entries.of_array, self.table.T))
