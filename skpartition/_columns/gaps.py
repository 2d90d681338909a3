"""Write values into the gaps of a table, and leave the rest of it as it is."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Floats
from .column import Column
from .layout import Layout, decode, stack
from .schema import Schema
from .source import Entries, Source


def with_gaps_filled(schema: Schema, X: Any, rows: Floats) -> Any:
    """A frame with categories or dates stays a frame. All else becomes an array."""
    source, kinds = Source(X), {column.kind for column in schema.columns}
    entries = source.columns()
    columns = list(map(_filled, schema.columns, entries, rows.T, strict=True))
    if not source.is_frame or kinds == {"number"}:
        table = stack(columns)
        is_numeric = source.holds_only_numbers or kinds == {"number"}
        return table.astype(np.float64) if is_numeric else table
    layout, frame = Layout.of(X, len(columns)), source.table.clone()
    for j in [j for j, own in enumerate(entries) if own.gaps.any()]:
        dtype, details = layout.dtypes[j], layout.details[j]
        if "categories" in details:
            listed = dict.fromkeys([*details["categories"], *columns[j].tolist()])
            details = details | {"categories": list(listed)}
        elif not _can_hold(dtype, schema.columns[j], entries[j], columns[j]):
            dtype, details = "", {}
        series = layout.series(columns[j], dtype, details)
        if layout.library == "pandas":  # whose labels need not be text
            frame.to_native().isetitem(j, series.array)
        else:
            series = nw.from_native(series, series_only=True)
            frame = frame.with_columns(series.alias(source.labels[j]))
    return frame.to_native()


def _filled(column: Column, entries: Entries, x: Floats) -> np.ndarray:
    new, old = decode(column, "", x[entries.gaps]), entries.present
    if column.is_category:
        old = np.fromiter(old, object)
    elif not (column.unit and old.dtype.kind in "Mm"):  # a date may come as a number
        old = column.encode(old)
        new = x[entries.gaps] if len(old) else new
    values = np.empty(len(x), np.result_type(old, new) if len(old) else new.dtype)
    values[entries.gaps] = new
    if len(old):
        values[~entries.gaps] = old
    return values


def _can_hold(dtype: str, column: Column, entries: Entries, values: np.ndarray) -> bool:
    """A column of nothing but gaps has no telling dtype, and a mean is seldom whole."""
    if column.kind != "number":
        return len(entries.present) > 0
    if entries.present.dtype.kind in "biu" or dtype.lower().startswith("bool"):
        return bool(np.array_equal(values, decode(column, dtype, values)))
    return dtype.lower().startswith(("float", "double"))
