"""What one column means, and how its entries become floats."""

from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._persistence import require, stored
from .._typing import Floats
from .categories import Codes, as_labels, sort_key
from .source import Entries
from .times import TIME_KINDS, find_resolution, in_unit, utc_offsets

KINDS = ("number", "category", "date", "duration", "empty")


@stored("column")
@dataclass(frozen=True)
class Column:
    """A category is read as its place in ``categories``, and a missing value as NaN.

    A category that is not listed gets the code ``len(categories)``.
    """

    label: Any  # a frame's own, of any type; or else the position
    kind: str = "number"
    categories: list[Any] = field(default_factory=list)  # those seen, sorted
    unit: str = ""  # NumPy's code for the unit of a date or duration
    period: float = 0.0  # if above 0, values are read into [0, period)
    is_zoned: bool | None = None  # whether its dates have a time zone; None if unknown
    clock: tzinfo | None = None  # the zone that dates are read in, if it is not UTC
    resolution: str = ""  # a unit in which every date or duration was whole
    zone: tzinfo | None = None  # on whose clock they were
    is_declared: bool = True  # False if it is a category only because it holds text
    is_identifier: bool = False  # its labels name the rows, so draws get fresh ones

    def __post_init__(self) -> None:
        require(self.kind in KINDS, "a column is of no known kind")
        require(self.is_category == bool(self.categories), "categories are misplaced")
        require(0 <= self.period < np.inf, "a period is negative or not finite")

    @classmethod
    def of(cls, label: Any, entries: Entries, is_category: bool) -> Self:
        dtype = entries.present.dtype
        is_zoned = entries.zone is not None if dtype.kind == "M" else None
        if is_category:
            seen = sorted(set(as_labels(entries.present)), key=sort_key)
            return cls(label, "category", seen, is_zoned=is_zoned)
        if dtype.kind in TIME_KINDS:
            kind, unit = TIME_KINDS[dtype.kind], np.datetime_data(dtype)[0]
            resolution = find_resolution(entries.present, entries.zone)[0]
            column = cls(label, kind, unit=unit, is_zoned=is_zoned)
            return replace(column, resolution=resolution, zone=entries.zone)
        return cls(label)

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @cached_property
    def codes(self) -> Codes:
        return Codes(self.label, self.categories)

    def read(self, entries: Entries) -> Floats:
        """A column of a table."""
        values = self._convert(entries, takes_counts=not entries.in_frame)
        if np.isinf(values).any():
            raise ValueError(f"Input X contains infinity in feature {self.label!r}.")
        if self.period:
            values %= self.period
            values[values == self.period] = 0  # a tiny negative value rounds up to it
        return values

    def encode(self, values: Any) -> Floats:
        """Values from a parameter or a question: maybe infinite, and not wrapped."""
        return self._convert(Entries.of(self.label, values), takes_counts=True)

    def _convert(self, entries: Entries, takes_counts: bool) -> Floats:
        """Smooth draws and quantiles give times as counts of the fit's unit."""
        values, present = np.full(len(entries.missing), np.nan), entries.present
        if self.kind == "empty":  # the fit saw no value, so any is as good as another
            return np.where(entries.missing, np.nan, 0)
        if not len(present):
            return values
        self._check_zone(entries)
        kind = TIME_KINDS.get(present.dtype.kind, "number")
        if self.is_category:
            values[~entries.missing] = self.codes.of(as_labels(present))
        elif self.unit and kind == self.kind:
            if self.clock:
                present = present + utc_offsets(present, self.clock)
            values[~entries.missing] = in_unit(present, self.unit)
        elif kind != "number" or (self.unit and (entries.has_text or not takes_counts)):
            given = "text" if entries.has_text else f"{kind}s"
            raise ValueError(
                f"Feature {self.label!r} holds {self.kind}s, but got {given}. Convert "
                f"these values to {self.kind}s."
            )
        else:
            values[~entries.missing] = self._as_numbers(present)
        return values

    def _check_zone(self, entries: Entries) -> None:
        is_zoned = entries.zone is not None
        if entries.present.dtype.kind == "M" and self.is_zoned == (not is_zoned):
            had, has = ("no", "one") if is_zoned else ("a", "none")
            raise ValueError(
                f"Feature {self.label!r} had {had} time zone in fit, but got dates "
                f"with {has}. Say which clock is meant, for example with tz_localize."
            )

    def _as_numbers(self, present: np.ndarray) -> Floats:
        if present.dtype.kind == "c":
            raise ValueError(f"Complex data not supported in feature {self.label!r}.")
        try:
            return present.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"Feature {self.label!r} is read as numbers, but {error}. Convert it "
                "to numbers, dates or durations; or if each value is a category, name "
                "it in categorical_features when fitting."
            ) from None
