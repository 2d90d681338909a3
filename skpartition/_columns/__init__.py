"""Any table as typed columns, for both estimators."""

from .column import Column
from .labels import by_feature, find_feature, in_feature_order
from .schema import Schema, read_query, read_training

__all__ = [
    "Column",
    "Schema",
    "by_feature",
    "find_feature",
    "in_feature_order",
    "read_query",
    "read_training",
]
