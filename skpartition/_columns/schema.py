"""The columns that a fit saw, by which every later table is read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from .._persistence import require, stored
from .._typing import Floats, Integers
from .column import Column
from .labels import by_feature, find_feature
from .source import Entries, Source
from .text import FEW_LABELS, check_split, check_text_labels
from .times import TIME_KINDS, find_resolution, in_unit


@stored("schema")
@dataclass(frozen=True)
class Schema:
    columns: list[Column]
    is_labelled: bool = False  # whether the labels are a frame's, and not positions

    def __post_init__(self) -> None:
        require(
            self.columns and all(isinstance(c, Column) for c in self.columns),
            "a schema has no columns",
        )

    @classmethod
    def of_numbers(cls, labels: Iterable[Any]) -> Self:
        return cls([Column(label) for label in labels])

    @cached_property
    def labels(self) -> list[Any]:
        return [column.label for column in self.columns]

    @cached_property
    def n_categories(self) -> Integers:
        """0 for a feature that is not a category."""
        return np.array([len(column.categories) for column in self.columns])

    @cached_property
    def periods(self) -> Floats:
        """0 for a feature that is not a cycle."""
        return np.array([column.period for column in self.columns])

    @cached_property
    def is_plain(self) -> bool:
        """Whether an array of floats is read as itself."""
        return not any(column.categories or column.period for column in self.columns)

    def select(self, features: Iterable[int]) -> Self:
        """Columns that were known only by position take their new ones."""
        columns = [self.columns[j] for j in features]
        if self.labels == list(range(len(self.labels))):
            columns = [replace(column, label=j) for j, column in enumerate(columns)]
        return replace(self, columns=columns)

    def with_identifiers(self, rows: Floats) -> Self:
        """Marks each text column in which most rows have a label of their own."""
        columns = list(self.columns)
        for j, column in enumerate(columns):
            if not column.is_declared:
                counts = np.unique_counts(rows[~np.isnan(rows[:, j]), j]).counts
                # The commonest label may stand for no name, as "unknown" does.
                n_named = counts.sum() - counts.max(initial=0)
                if np.sum(counts == 1) > max(n_named / 2, FEW_LABELS):
                    columns[j] = replace(column, is_identifier=True)
        return replace(self, columns=columns)

    def read(self, X: Any) -> Floats:
        """X in C order, with codes for categories, and NaN if missing. It may be X."""
        return _read(self, Source(X))


def read_training(
    estimator: Any,
    X: Any,
    categorical_features: Any,
    periods: Any,
    takes_empty: bool = False,
) -> tuple[Schema, Floats]:
    """The schema and the rows. The estimator gets its feature names only on success."""
    source = Source(X)
    named = _named_categories(source.labels, categorical_features)
    entries = None
    if source.holds_only_numbers and not (named or takes_empty):
        columns = Schema.of_numbers(source.labels).columns
    else:
        entries = source.columns()
        if len(entries) == 1 and entries[0].has_text:
            check_split(source.labels[0])
        columns = [
            _describe(label, column, None if named is None else j in named)
            for j, (label, column) in enumerate(
                zip(source.labels, entries, strict=True)
            )
        ]
    schema = Schema(_with_periods(columns, periods, entries), source.is_frame)
    rows = _read(schema, source, entries)
    empty = [j for j in np.flatnonzero(np.isnan(rows[0])) if np.isnan(rows[:, j]).all()]
    if empty and not (takes_empty and len(empty) < len(columns)):
        raise ValueError(
            f"Feature {source.labels[empty[0]]!r} has no value, only missing ones "
            "(NaN). Drop it."
        )
    validate_data(estimator, source.native, skip_check_array=True)
    return schema, rows


def read_query(estimator: Any, schema: Schema, X: Any) -> Floats:
    """``schema.read(X)``, after scikit-learn's checks on the number and the names."""
    source = Source(X)
    _check_labels(estimator, schema, source)
    return _read(schema, source)


def read_others(
    estimator: Any, without: Callable[[], Any], schema: Schema, X: Any, feature: int
) -> Floats:
    """The rows with this feature missing. X may lack its column, which is not read.

    ``without`` gives an estimator with the names of the other features.
    """
    source, others = (
        Source(X),
        [c for j, c in enumerate(schema.columns) if j != feature],
    )
    if len(source.labels) == len(others):
        rest = replace(schema, columns=others)
        _check_labels(without(), rest, source)
        return np.insert(_read(rest, source), feature, np.nan, axis=1)
    _check_labels(estimator, schema, source)
    unread = Column(schema.labels[feature], "empty")
    columns = [*others[:feature], unread, *others[feature:]]
    rows = _read(replace(schema, columns=columns), source)
    return np.where(np.arange(len(columns)) == feature, np.nan, rows)


def read_values(estimator: Any, schema: Schema, X: Any) -> Floats:
    """Values of the only feature, given as a vector or a table, and maybe infinite."""
    column = schema.columns[0]
    if np.ndim(X) < 2:
        return column.encode(X)
    source = Source(X)
    _check_labels(estimator, schema, source)
    return column.encode(source.table[:, 0])


def _check_labels(estimator: Any, schema: Schema, source: Source) -> None:
    validate_data(estimator, source.native, reset=False, skip_check_array=True)
    # scikit-learn compares only labels that are text.
    is_moved = source.labels != schema.labels and set(source.labels) & {*schema.labels}
    if is_moved and schema.is_labelled and source.is_frame:
        raise ValueError(
            f"X has the columns {source.labels}, but fit saw {schema.labels}. They "
            "must be the same, and in the same order."
        )


def specimen_rows(X: Any, categorical_features: Any) -> Any:
    """The few rows of a block that show each category, and each column's type."""
    if not len(X):
        return X
    source = Source(X)
    named = _named_categories(source.labels, categorical_features)
    kept = np.zeros(len(X), dtype=bool)
    for j, entries in enumerate(source.columns()):
        present = np.flatnonzero(~entries.missing)
        kept[present[:1]] = True
        is_category = entries.is_category_by_dtype if named is None else j in named
        if len(present) and is_category:
            codes = Column.of(j, entries, True).read(entries)[present]
            kept[present[np.unique(codes, return_index=True)[1]]] = True
        elif len(present) and entries.present.dtype.kind in TIME_KINDS:
            kept[present[find_resolution(entries.present, entries.zone)[1]]] = True
    kept[0] = True
    return X[kept]


def _read(
    schema: Schema, source: Source, entries: list[Entries] | None = None
) -> Floats:
    if len(source.labels) != len(schema.columns):
        raise ValueError(
            f"X has {len(source.labels)} features, but {len(schema.columns)} are "
            "expected."
        )
    if schema.is_plain and source.holds_only_numbers:
        rows = np.require(source.table, np.float64, ["C", "A"])
        if not np.isinf(rows).any():  # otherwise the column's own reading names it
            return rows
    rows = np.empty(source.table.shape)
    for j, column in enumerate(entries or source.columns()):
        rows[:, j] = schema.columns[j].read(column)
    return rows


def _named_categories(labels: list[Any], features: Any) -> set[int] | None:
    """The positions of the categories, or None where the dtypes decide."""
    if features is None:
        return set()
    if isinstance(features, str) and features == "from_dtype":
        return None
    if isinstance(features, str) or not isinstance(features, Iterable):
        raise ValueError(
            "categorical_features must be 'from_dtype', None, or a list of names or "
            f"positions; got {features!r}."
        )
    features = list(features)
    is_mask = all(isinstance(feature, bool | np.bool_) for feature in features)
    if is_mask and len(features) == len(labels):
        return set(np.flatnonzero(features).tolist())
    return {find_feature(labels, feature) for feature in features}


def _describe(label: Any, entries: Entries, is_named: bool | None) -> Column:
    if entries.missing.all():
        return Column(label, "empty")
    is_category = entries.is_category_by_dtype if is_named is None else is_named
    column = Column.of(label, entries, is_category)
    if is_category and not (is_named or entries.is_categorical):
        check_text_labels(label, column.categories)
        column = replace(column, is_declared=False)
    column.codes.warn_of_misspellings()
    return column


def _with_periods(
    columns: list[Column], periods: Any, entries: list[Entries] | None
) -> list[Column]:
    if periods is None:
        return columns
    if not hasattr(periods, "items"):
        raise ValueError(
            f"periods must be a dict such as {{'hour': 24}}, or None; got {periods!r}."
        )
    columns = list(columns)
    for j, period in by_feature([c.label for c in columns], periods).items():
        # People keep their days by the local clock, also when it changes.
        clock = entries[j].zone if entries else None
        if columns[j].kind != "empty":
            length = _period_length(columns[j], period)
            columns[j] = replace(columns[j], period=length, clock=clock)
    return columns


def _period_length(column: Column, period: Any) -> float:
    if column.is_category:
        raise ValueError(f"The category {column.label!r} cannot be in periods.")
    span, length = Entries.of(column.label, [period]).present, period
    if column.unit and span.dtype.kind != "m":
        raise ValueError(
            f"Feature {column.label!r} holds {column.kind}s, so its period must be a "
            f"duration, such as datetime.timedelta(days=7); got {period!r}."
        )
    if span.dtype.kind == "m":
        length = in_unit(span, column.unit)[0] if column.unit else None
    if not (isinstance(length, Real) and 0 < float(length) < np.inf):
        raise ValueError(
            "periods must hold finite numbers above 0, or durations for dates; "
            f"got {period!r} for feature {column.label!r}."
        )
    return float(length)
