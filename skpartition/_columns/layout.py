"""Put rows of floats back into the kind of table that a fit saw."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
lazy import pandas as pd

from .._persistence import require, stored
from .._typing import Floats, Integers
from .column import Column
from .schema import Schema


@stored("layout")
@dataclass(frozen=True)
class Layout:
    """A table's library and dtypes, as plain values."""

    library: str
    dtypes: list[str]  # NumPy's or pandas' own names; for other frames, narwhals'
    details: list[dict[str, Any]]  # what else each dtype is built from

    def __post_init__(self) -> None:
        require(len(self.dtypes) == len(self.details), "a layout's lists differ")

    @classmethod
    def of(cls, X: Any, n_features: int) -> Self:
        is_array = isinstance(X, np.ndarray)
        frame = X if is_array else nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            dtype = X.dtype.str if is_array else ""
            return cls("numpy", [dtype] * n_features, [{} for _ in range(n_features)])
        if frame.implementation.is_pandas():
            return cls("pandas", list(map(str, X.dtypes)), list(map(_order, X.dtypes)))
        dtypes = frame.schema.dtypes()
        names = [type(dtype).__name__ for dtype in dtypes]
        return cls(frame.implementation.value, names, list(map(_arguments, dtypes)))

    def select(self, features: Integers) -> Self:
        dtypes, details = (
            [own[j] for j in features] for own in (self.dtypes, self.details)
        )
        return replace(self, dtypes=dtypes, details=details)

    def write(self, schema: Schema, X: Floats) -> Any:
        """X has no gaps. Numbers of a whole type are rounded, and kept in its range."""
        columns = list(map(decode, schema.columns, self.dtypes, X.T, strict=True))
        if self.library == "numpy":
            table = stack(columns)
            return table.astype(self.dtypes[0]) if self.dtypes[0] else table
        series = map(self.series, columns, self.dtypes, self.details, strict=True)
        named = dict(zip(schema.labels, series, strict=True))
        return nw.from_dict(named, backend=self.library).to_native()  # type: ignore[arg-type]

    def series(self, values: np.ndarray, name: str, details: dict[str, Any]) -> Any:
        """Of the named dtype; or with no name, of the one that the values suggest."""
        if self.library == "pandas":
            return _to_pandas(values, name, details)
        given = values.tolist() if values.dtype == object else values
        series = nw.new_series("", given, backend=self.library)  # type: ignore[arg-type]
        if details.get("time_zone"):
            series = series.dt.replace_time_zone("UTC")
        if name not in ("", "Decimal"):  # whose digits are not kept
            series = series.cast(getattr(nw, name)(**details))
        return series.to_native()


def stack(columns: list[np.ndarray]) -> np.ndarray:
    is_mixed = len({column.dtype for column in columns}) > 1
    return np.column_stack([c.astype(object) if is_mixed else c for c in columns])


def _order(dtype: Any) -> dict[str, Any]:
    if str(dtype) != "category":
        return {}
    return {"categories": dtype.categories.tolist(), "ordered": bool(dtype.ordered)}


def _arguments(dtype: Any) -> dict[str, Any]:
    names = "categories", "time_unit", "time_zone"
    return {name: getattr(dtype, name) for name in names if hasattr(dtype, name)}


def _to_pandas(values: np.ndarray, name: str, details: dict[str, Any]) -> Any:
    series = pd.Series(values)
    if not name:
        return series.infer_objects()
    dtype = (
        pd.CategoricalDtype(**details) if details else pd.api.types.pandas_dtype(name)
    )
    if isinstance(dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_localize("UTC")
    return series.astype(dtype)


def decode(column: Column, dtype: str, x: Floats) -> np.ndarray:
    if column.is_category:
        return np.fromiter(column.categories, object)[x.astype(np.intp)]
    if column.unit:
        return _whole(x, "int64").astype(
            f"{'M' if column.kind == 'date' else 'm'}8[{column.unit}]"
        )
    name = (
        np.dtype(dtype).name
        if dtype[:1] in tuple("<>|")
        else dtype.lower().split("[")[0]
    )
    if name in ("bool", "boolean"):
        return x > 0.5
    return (
        _whole(x, name) if name.startswith(("int", "uint")) and name != "int128" else x
    )


def _whole(x: Floats, dtype: str) -> np.ndarray:
    limits = np.iinfo(dtype)
    # The limits of 64 bits are not floats; these are the nearest that lie within.
    low, high = np.nextafter([limits.min - 0.5, limits.max + 0.5], 0)
    return x.clip(low, high).round().astype(dtype)
