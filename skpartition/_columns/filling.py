"""Write values where a table has none, and leave the rest of it exactly as it is."""

from decimal import Decimal
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Floats
from .categories import as_labels, kind_of
from .column import Column
from .dtypes import Dtype
from .layout import Layout, stack
from .schema import Schema
from .source import Entries, Source
from .times import as_objects

LARGEST_EXACT = 2**53  # beyond it, floats skip some whole numbers


def fill_missing(schema: Schema, fitted: Layout, X: Any, rows: Floats) -> Any:
    """A table of numbers becomes an array of floats, if that changes none of them."""
    source = Source(X)
    entries = source.columns()
    is_numeric = source.holds_only_numbers or all(
        column.kind == "number" for column in schema.columns
    )
    is_floats = is_numeric and all(_floats_hold(own.present) for own in entries)
    layout = Layout.of(source.native, len(entries))
    if is_floats or not source.is_frame:
        dtype = Dtype.of_array(np.empty(0)) if is_floats else layout.dtype(0)
        parts = zip(schema.columns, entries, rows.T, strict=True)
        table = stack([_filled(*part, dtype)[0] for part in parts])
        return table.astype(np.float64) if is_floats else table
    frame = source.table.clone()
    for j, (column, own) in enumerate(zip(schema.columns, entries, strict=True)):
        if not own.missing.any():
            continue
        dtype = layout.dtype(j)
        if own.missing.all():  # its dtype then says nothing
            is_same = fitted.library == layout.library
            dtype = fitted.dtype(j) if is_same else Dtype(layout.library)
        values, dtype = _filled(column, own, rows[:, j], dtype)
        series = dtype.cast(values, column.is_zoned)
        if layout.library == "pandas":  # whose labels need not be text
            frame.to_native().isetitem(j, series.set_axis(source.native.index))
        else:
            series = nw.from_native(series, series_only=True)
            frame = frame.with_columns(series.alias(source.labels[j]))
    return frame.to_native()


def _filled(
    column: Column, entries: Entries, x: Floats, dtype: Dtype
) -> tuple[np.ndarray, Dtype]:
    """The column's values, and its dtype, widened if the new values need it."""
    old = entries.given if dtype.holds_objects else entries.present
    x = x[entries.missing]
    is_time = entries.present.dtype.kind in "Mm"
    if column.unit and not is_time and (len(old) or dtype.scalar == "float64"):
        column = Column(column.label)  # an array may give times as counts
    new = dtype.decode(column, x)
    if column.kind == "number":
        is_kept = dtype.scalar.startswith(("float", "double", "half", "decimal")) or (
            new.dtype.kind in "biu" and np.array_equal(new, x)
        )
        if not is_kept and _floats_hold(old):  # a mean is seldom a whole number
            old, new, dtype = old.astype(np.float64), x, Dtype(dtype.library)
    elif column.is_category:
        labels = as_labels(old[:1]) + as_labels(new)
        if len(set(map(kind_of, labels))) == 1 or dtype.holds_objects:
            is_time = new.dtype.kind == "M"
            added = as_objects(new, column.is_zoned) if is_time else new
            dtype = dtype.with_categories(added.tolist())
        elif dtype.library in ("numpy", "pandas"):
            dtype = Dtype(dtype.library)
        else:  # the query is typed otherwise than the fit, and only text holds both
            old, new = (part.astype(str).astype(object) for part in (old, new))
            dtype = Dtype(dtype.library)
    if not len(old):
        return new, dtype
    is_alike = old.dtype.kind == new.dtype.kind
    values = np.empty(len(entries.missing), old.dtype if is_alike else object)
    values[entries.missing], values[~entries.missing] = new, old
    return values, dtype


def _floats_hold(values: np.ndarray) -> bool:
    if values.dtype.kind in "iu":
        values = values[[values.argmin(), values.argmax()]] if len(values) else values
    elif values.dtype != object:
        return True
    return not any(
        isinstance(value, Decimal)
        or (isinstance(value, Integral) and abs(int(value)) > LARGEST_EXACT)
        for value in values
    )
