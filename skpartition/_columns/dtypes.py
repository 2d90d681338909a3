"""A column's dtype in any library, and how floats become a series of it."""

import pickle
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
lazy import pandas as pd
lazy import polars as pl
lazy import pyarrow as pa

from .._typing import Floats, Mask
from .column import Column
from .times import as_objects, from_clock, rounded

ARGUMENTS = ("time_unit", "time_zone", "precision", "scale")  # of narwhals' dtypes


@dataclass(frozen=True)
class Dtype:
    """Plain values, so that a saved model loads where the library is not installed."""

    library: str
    name: str = (
        ""  # NumPy's or pandas', or else narwhals'; with none, the values choose
    )
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_array(cls, array: np.ndarray) -> Self:
        return cls("numpy", array.dtype.str)._exactly(array.dtype)

    @classmethod
    def of_series(cls, series: nw.Series[Any]) -> Self:
        native, dtype = series.to_native(), series.dtype
        details = {key: getattr(dtype, key) for key in ARGUMENTS if hasattr(dtype, key)}
        library, name = series.implementation.value, type(dtype).__name__
        if library not in ("polars", "pyarrow"):
            library, name = "pandas", str(native.dtype)
        if name == "category":
            details["categories"] = native.dtype.categories.tolist()
            details["ordered"] = bool(native.dtype.ordered)
            details["items"] = native.dtype.categories.inferred_type
        elif name == "object":
            details["items"] = pd.api.types.infer_dtype(native)
        elif isinstance(dtype, nw.Enum):
            details["categories"] = list(dtype.categories)
        elif dtype == nw.Categorical and library != "polars":  # Arrow's dictionary
            details["categories"] = series.to_arrow().dictionary.to_pylist()
        own = native.type if library == "pyarrow" else native.dtype
        return cls(library, name, details)._exactly(own)

    def _exactly(self, native: Any) -> Self:
        """A name outlasts the library's own pickles, but some dtypes have none."""
        with suppress(Exception):  # each library refuses a name in its own way
            if self._native() == native:
                return self
        return replace(self, details=self.details | {"pickled": pickle.dumps(native)})

    def _native(self) -> Any:
        if "pickled" in self.details:
            return pickle.loads(self.details["pickled"])
        if self.library == "numpy":
            return np.dtype(self.name)
        if self.name == "category":
            return pd.CategoricalDtype(
                self.details["categories"], self.details["ordered"]
            )
        if self.library == "pandas":
            return pd.api.types.pandas_dtype(self.name)
        schema = nw.Schema({"": getattr(nw, self.name)(**self.details)})
        is_polars = self.library == "polars"
        return schema.to_polars()[""] if is_polars else schema.to_arrow().types[0]

    def with_categories(self, labels: list[Any]) -> Self:
        """The same dtype, with room for these labels after its own."""
        own = self.details.get("categories")
        if own is None or set(labels) <= set(own):
            return self
        details = self.details | {"categories": list(dict.fromkeys([*own, *labels]))}
        if self.name == "category":
            details.pop("pickled", None)
        return replace(self, details=details)

    @property
    def holds_objects(self) -> bool:
        is_dates = self.details.get("items") == "date"  # pandas has no dtype for these
        return is_dates or self.name in ("|O", "object", "Object")

    @property
    def scalar(self) -> str:
        """Its kind of value, by NumPy's name where there is one."""
        if self.name.startswith(tuple("<>|")):
            return np.dtype(self.name).name
        name = self.details.get("items", self.name).lower().split("[")[0]
        if name.startswith("decimal"):
            return "decimal"
        aliases = {"boolean": "bool", "integer": "int64", "int128": "int64"}
        return aliases.get(name, name)

    def decode(self, column: Column, x: Floats) -> np.ndarray:
        """Numbers are rounded to what the dtype can hold, and kept in its range."""
        values = self._numbers(x) if column.kind == "number" else _decode(column, x)
        is_time = values.dtype.kind in "Mm"
        if is_time and self.scalar == "date":
            values = values.astype("M8[D]")
        if is_time and (self.holds_objects or self == Dtype("numpy")):
            return as_objects(values, column.is_zoned)
        return values

    def _numbers(self, x: Floats) -> np.ndarray:
        if self.scalar == "bool":
            return x > 0.5
        if self.scalar == "decimal":
            return _decimals(
                x, self.details.get("precision"), self.details.get("scale")
            )
        return _whole(x, self.scalar) if self.scalar.startswith(("int", "uint")) else x

    def cast(self, values: np.ndarray, is_zoned: bool | None = False) -> Any:
        """The library's own series or array. Dates are given in UTC."""
        is_vague = self.name == "Decimal" and not self.details  # as format 2 stored it
        dtype = self._native() if self.name and not is_vague else None
        is_zoned = bool(is_zoned or self.details.get("time_zone"))
        is_zoned &= values.dtype.kind == "M"
        match self.library:
            case "numpy":
                return np.asarray(values, dtype)
            case "polars":
                return _to_polars(values, dtype, is_zoned)
            case "pyarrow":
                return _to_arrow(values, dtype, is_zoned, self.details)
        if isinstance(dtype, pd.ArrowDtype):
            array = _to_arrow(values, dtype.pyarrow_dtype, is_zoned, self.details)
            return pd.Series(pd.arrays.ArrowExtensionArray(array))
        series = pd.Series(values, dtype=object if values.dtype == object else None)
        if is_zoned or isinstance(dtype, pd.DatetimeTZDtype):
            series = series.dt.tz_localize("UTC")
        return series.infer_objects() if dtype is None else series.astype(dtype)

    def with_missing(self, values: Any, missing: Mask) -> Any:
        """A series from ``cast``, with missing values put in at these places."""
        places = np.where(missing, -1, np.cumsum(~missing) - 1)
        match self.library:
            case "pandas":
                return values.reindex(places).reset_index(drop=True)
            case "polars":
                return values.gather(pl.Series(places).replace(-1, None))
        return values.take(pa.array(places, mask=missing))


def _to_polars(values: np.ndarray, dtype: Any, is_zoned: bool) -> Any:
    if dtype == pl.Object:
        return pl.Series(values.tolist(), dtype=dtype)
    series = pl.Series(values.tolist() if values.dtype == object else values)
    if is_zoned:
        series = series.dt.replace_time_zone("UTC")
    return series if dtype is None else series.cast(dtype)


def _to_arrow(
    values: np.ndarray, dtype: Any, is_zoned: bool, details: dict[str, Any]
) -> Any:
    array = pa.array(values)
    if dtype is None:
        zoned = is_zoned and pa.timestamp(array.type.unit, "UTC")
        array = array.cast(zoned or array.type)
    elif pa.types.is_dictionary(dtype):
        array = array.cast(dtype.value_type)
        listed = pa.array(details.get("categories", []), dtype.value_type)
        # The column's own list comes first, since it gives the order of the categories.
        both = pa.concat_arrays([listed, array]).dictionary_encode()
        codes = both.indices[len(listed) :].cast(dtype.index_type)
        array = pa.DictionaryArray.from_arrays(
            codes, both.dictionary, ordered=dtype.ordered
        )
    else:
        array = array.cast(dtype, safe=False)  # a time may be finer than its unit
    return pa.chunked_array([array])


def _decode(column: Column, x: Floats) -> np.ndarray:
    if column.is_category:
        labels = np.fromiter(column.categories, object)[x.astype(np.intp)]
        return labels if column.is_zoned is None else labels.astype("M8[us]")
    kind = "M" if column.kind == "date" else "m"
    times = _whole(x, "int64").astype(f"{kind}8[{column.unit}]")
    times = from_clock(times, column.clock) if column.clock else times
    if not column.resolution:
        return times
    return rounded(times, column.resolution, column.zone).astype(times.dtype)


def _whole(x: Floats, dtype: str) -> np.ndarray:
    limits = np.iinfo(dtype)
    # The limits of 64 bits are not floats; these are the nearest that lie within.
    low, high = np.nextafter([limits.min - 0.5, limits.max + 0.5], 0)
    return x.clip(low, high).round().astype(dtype)


def _decimals(x: Floats, precision: int | None, scale: int | None) -> np.ndarray:
    if precision is None or scale is None:
        return np.fromiter(map(Decimal, map(repr, x.tolist())), object)
    most = 10**precision - 1
    digits = (min(max(round(v * 10**scale), -most), most) for v in x.tolist())
    return np.fromiter((Decimal(f"{n}e{-scale}") for n in digits), object)
