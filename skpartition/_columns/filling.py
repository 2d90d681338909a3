"""Write values where a table has none, and leave the rest of it exactly as it is."""

from decimal import Decimal
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Floats, Mask
from .categories import as_labels, kind_of
from .column import Column
from .dtypes import Dtype
from .layout import Layout, stack
from .schema import Schema
from .source import Entries, Source
from .times import as_objects

LARGEST_EXACT = 2**53  # beyond it, floats skip some whole numbers


def fill_missing(
    schema: Schema, fitted: Layout, X: Any, rows: Floats, features: list[int]
) -> Any:
    """These features of X. Numbers become an array of floats, if that changes none."""
    source = Source(X)
    every = source.columns()
    entries = {j: every[j] for j in features}
    columns = {j: _typed(schema.columns[j], entries[j]) for j in features}
    is_numeric = source.holds_only_numbers or all(
        column.kind == "number" for column in columns.values()
    )
    is_floats = is_numeric and all(_floats_hold(e.present) for e in entries.values())
    layout = Layout.of(source.native, len(every))
    if is_floats or not source.is_frame:
        dtype = Dtype.of_array(np.empty(0)) if is_floats else layout.dtype(0)
        parts = [
            _filled(columns[j], entries[j], rows[:, j], dtype)[0] for j in features
        ]
        return stack(parts).astype(np.float64) if is_floats else stack(parts)
    frame = source.table.clone()
    for j, own in entries.items():
        if not own.missing.any():
            continue
        dtype = layout.dtype(j)
        if own.missing.all():  # its dtype then says nothing
            is_known = (
                fitted.library == layout.library and columns[j] is schema.columns[j]
            )
            dtype = fitted.dtype(j) if is_known else Dtype(layout.library)
        values, dtype = _filled(columns[j], own, rows[:, j], dtype)
        series = dtype.cast(values, columns[j].is_zoned)
        if layout.library == "pandas":  # whose labels need not be text
            frame.to_native().isetitem(j, series.set_axis(source.native.index))
        else:
            series = nw.from_native(series, series_only=True)
            frame = frame.with_columns(series.alias(source.labels[j]))
    return frame[:, features].to_native()


def with_flags(table: Any, names: list[str], flags: Mask) -> Any:
    """The table, with these boolean columns after its own."""
    if isinstance(table, np.ndarray):
        return stack([*table.T, *flags.T.astype(float)])
    frame = nw.from_native(table, eager_only=True)
    added = zip(names, flags.T, strict=True)
    backend = frame.implementation
    return frame.with_columns(
        nw.new_series(name, flag, backend=backend) for name, flag in added
    ).to_native()


def _typed(column: Column, entries: Entries) -> Column:
    """A column that was empty in the fit takes the query's type, and gets its zero."""
    if column.kind != "empty":
        return column
    if len(entries.present) and (entries.has_text or entries.is_categorical):
        return Column(column.label, "category", ["0" if entries.has_text else 0])
    return Column.of(column.label, entries, is_category=False)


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
