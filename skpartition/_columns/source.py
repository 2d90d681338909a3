"""Take an array, a list or a frame apart, without yet giving its values a meaning."""

from dataclasses import dataclass, replace
from datetime import UTC, date, timedelta, tzinfo
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import check_array

from .._blocks import in_memory
from .._typing import Mask
from .._validation import is_plain_table

TIME_TYPES = {"M8": date | np.datetime64, "m8": timedelta | np.timedelta64}


@dataclass(frozen=True, eq=False)
class Entries:
    """One column as it was given."""

    missing: Mask
    given: np.ndarray  # the other entries
    present: np.ndarray  # the same, with dates and durations in NumPy's dtypes, in UTC
    zone: tzinfo | None = None
    in_frame: bool = False
    is_categorical: bool = False  # by a frame's dtype

    @classmethod
    def of(cls, label: Any, values: Any) -> Self:
        """Values of any shape and container, in a row."""
        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return cls.of_series(label, series)
        is_array = hasattr(values, "dtype")
        array = np.asanyarray(values) if is_array else np.array(values, object)
        return cls.of_array(label, array.ravel())

    @classmethod
    def of_array(cls, label: Any, values: np.ndarray) -> Self:
        missing, values = np.ma.getmaskarray(values), np.ma.getdata(values)
        if values.dtype.kind not in "OT":
            missing = missing | (values != values)
            given = values[~missing]
            return cls(missing, given, given)
        values = values.astype(object)
        missing = missing | np.fromiter(map(_is_missing, values), bool, len(values))
        given = values[~missing]
        return cls(missing, given, *_as_times(label, given))

    @classmethod
    def of_series(cls, label: Any, series: nw.Series[Any]) -> Self:
        if series.dtype.is_nested():
            raise TypeError(
                f"Feature {label!r} is a {series.dtype}, but a feature holds one value "
                "for each row. Split it into columns, or drop it."
            )
        missing = series.is_null().to_numpy().copy()
        series = series.drop_nulls() if missing.any() else series
        is_wide = series.dtype in (nw.Int128, nw.UInt128)  # NumPy has no such dtype
        values = np.array(series.to_list(), object) if is_wide else series.to_numpy()
        is_categorical = series.dtype in (nw.Categorical, nw.Enum)
        if is_categorical or series.dtype == nw.String:  # these hide no NaN
            rest = cls(missing, values, *_as_times(label, values))
        else:
            rest = cls.of_array(label, values)
            missing[~missing] = rest.missing  # polars tells NaN from null
        is_zoned = len(series) and getattr(series.dtype, "time_zone", None)
        return replace(
            rest,
            missing=missing,
            zone=series.item(0).tzinfo if is_zoned else rest.zone,
            in_frame=True,
            is_categorical=is_categorical,
        )

    @property
    def has_text(self) -> bool:
        return self.present.dtype.kind in "OU" and any(
            isinstance(value, str) for value in self.present
        )

    @property
    def is_category_by_dtype(self) -> bool:
        return self.is_categorical or (self.in_frame and self.has_text)


def _is_missing(value: Any) -> bool:
    """None, or a single value that is not plainly equal to itself: NaN, NaT and NA."""
    equal = value == value
    is_plain = isinstance(equal, bool | np.bool_)
    return value is None or not (equal if is_plain else np.ndim(equal))


def _as_times(label: Any, objects: np.ndarray) -> tuple[np.ndarray, tzinfo | None]:
    """Objects that are all dates, or all durations, in NumPy's dtype; and the zone."""
    is_objects = objects.dtype == object and len(objects)
    for dtype, kinds in TIME_TYPES.items():
        if is_objects and all(isinstance(value, kinds) for value in objects):
            times = objects.tolist()
            is_zoned = {getattr(time, "tzinfo", None) is not None for time in times}
            if len(is_zoned) > 1:
                raise ValueError(
                    f"Feature {label!r} has dates with a time zone and dates without "
                    "one. Give each a zone."
                )
            if not any(is_zoned):
                return np.array(times, dtype), None
            in_utc = [time.astimezone(UTC).replace(tzinfo=None) for time in times]
            return np.array(in_utc, dtype), times[0].tzinfo
    return objects, None


class Source:
    """A table in memory, with at least one row and one column."""

    def __init__(self, X: Any) -> None:
        self.table, self.is_frame = X, False
        if is_plain_table(X):
            self.labels: list[Any] = list(range(X.shape[1]))
            return
        X = in_memory(X)
        self.table = nw.from_native(X, pass_through=True)
        if isinstance(self.table, nw.LazyFrame):
            raise TypeError(
                f"X is a {type(X).__name__}, whose rows have not been computed. "
                "Collect them first: in polars, pass X.collect()."
            )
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
    def native(self) -> Any:
        return self.table.to_native() if self.is_frame else self.table

    @property
    def holds_only_numbers(self) -> bool:
        return type(self.table) is np.ndarray and self.table.dtype.kind in "biuf"

    def columns(self) -> list[Entries]:
        if self.is_frame:
            read, columns = Entries.of_series, self.table.iter_columns()
            return list(map(read, self.labels, columns, strict=True))
        return list(map(Entries.of_array, self.labels, self.table.T, strict=True))
