"""Any table as typed columns, for both estimators."""

from .column import Column
from .filling import fill_missing, with_flags
from .labels import by_feature, find_feature, in_feature_order
from .layout import Layout
from .schema import (
    Schema,
    read_others,
    read_query,
    read_training,
    read_values,
    specimen_rows,
)

__all__ = [
    "Column",
    "Layout",
    "Schema",
    "by_feature",
    "fill_missing",
    "find_feature",
    "in_feature_order",
    "read_others",
    "read_query",
    "read_training",
    "read_values",
    "specimen_rows",
    "with_flags",
]
