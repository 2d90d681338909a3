"""What one column means, and how its entries become floats."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from .._persistence import require, stored
from .._typing import Floats
from .source import Entries

KINDS = ("number", "category", "date", "duration")
TIME_KINDS = {"M": "date", "m": "duration"}
CALENDAR_UNITS = ("Y", "M")  # these have no fixed length


@stored("column")
@dataclass(frozen=True)
class Column:
    """A category is read as its place in ``categories``, and a gap as NaN.

    A category that is not listed gets the code ``len(categories)``.
    """

    label: Any  # a frame's own, of any type; or else the position
    kind: str = "number"
    categories: list[Any] = field(default_factory=list)  # those seen, sorted
    unit: str = ""  # NumPy's code for the unit of a date or duration
    period: float = 0.0  # if above 0, values are read into [0, period)

    def __post_init__(self) -> None:
        require(self.kind in KINDS, "a column is of no known kind")
        require(self.is_category == bool(self.categories), "categories are misplaced")
        require(0 <= self.period < np.inf, "a period is negative or not finite")

    @classmethod
    def of(cls, label: Any, entries: Entries, is_category: bool) -> Self:
        dtype = entries.present.dtype
        if is_category:
            seen = sorted(set(_as_keys(entries.present)), key=_sort_key)
            return cls(label, "category", seen)
        if dtype.kind in TIME_KINDS:
            return cls(label, TIME_KINDS[dtype.kind], unit=np.datetime_data(dtype)[0])
        return cls(label)

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    def read(self, entries: Entries) -> Floats:
        values = np.full(len(entries.gaps), np.nan)
        values[~entries.gaps] = self._convert(entries.present)
        if np.isinf(values).any():
            raise ValueError(f"Input X contains infinity in feature {self.label!r}.")
        if self.period:
            values %= self.period
            values[values == self.period] = 0  # a tiny negative value rounds up to it
        return values

    def encode(self, values: Any) -> Floats:
        """Values from a parameter or a question: maybe infinite, and not wrapped."""
        array = values if isinstance(values, np.ndarray) else np.array(values, object)
        entries = Entries.of_array(array.ravel())
        result = np.full(len(entries.gaps), np.nan)
        result[~entries.gaps] = self._convert(entries.present)
        return result

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {category: code for code, category in enumerate(self.categories)}

    def _convert(self, present: np.ndarray) -> Any:
        if self.is_category:
            codes, unseen = self._codes, len(self.categories)
            return [codes.get(key, unseen) for key in _as_keys(present)]
        if self.unit and present.dtype.kind in TIME_KINDS:
            if (given := TIME_KINDS[present.dtype.kind]) != self.kind:
                raise ValueError(
                    f"Feature {self.label!r} holds {self.kind}s, but got {given}s."
                )
            return in_unit(present, self.unit)
        if present.dtype.kind == "c":
            raise ValueError(f"Complex data not supported in feature {self.label!r}.")
        try:
            return present.astype(np.float64)
        except ValueError as error:
            raise ValueError(
                f"Feature {self.label!r} is read as numbers, but {error}. For a "
                "category, name it in categorical_features when fitting."
            ) from None


def in_unit(times: np.ndarray, unit: str) -> Floats:
    """Dates or durations as floats, which cannot overflow as a finer integer can."""
    kind = times.dtype.kind
    if unit in CALENDAR_UNITS:
        times = times.astype(f"{kind}8[{unit}]")
    elif np.datetime_data(times.dtype)[0] in CALENDAR_UNITS:
        times = times.astype(f"{kind}8[D]")
    own = np.ones((), times.dtype.str.replace("M8", "m8"))
    wanted = np.ones((), f"m8[{unit}]")
    counts = times.astype(np.float64)
    return counts * (own / wanted) if own >= wanted else counts / (wanted / own)


def _as_keys(present: np.ndarray) -> list[Any]:
    """Python values, which are equal whatever dtype or unit they came in."""
    if present.dtype.kind in TIME_KINDS:
        present = present.astype(f"{present.dtype.kind}8[us]")
    return present.tolist()


def _sort_key(category: Any) -> tuple[bool, Any]:
    is_number = isinstance(category, Real)
    return not is_number, category if is_number else str(category)
