"""Put rows of floats back into the kind of table that a fit saw."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._persistence import require, stored
from .._typing import Floats, Integers, Mask
from .dtypes import Dtype
from .schema import Schema


@stored("layout")
@dataclass(frozen=True)
class Layout:
    """A table's library, and the fields of each column's :class:`Dtype`."""

    library: str
    dtypes: list[str]
    details: list[dict[str, Any]]

    def __post_init__(self) -> None:
        require(len(self.dtypes) == len(self.details), "a layout's lists differ")

    @classmethod
    def of(cls, X: Any, n_features: int) -> Self:
        if isinstance(X, np.ndarray):
            dtypes = [Dtype.of_array(X)] * n_features
        elif isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
            dtypes = [Dtype.of_series(frame[:, j]) for j in range(n_features)]
        else:
            dtypes = [Dtype("numpy")] * n_features
        names, details = [d.name for d in dtypes], [d.details for d in dtypes]
        return cls(dtypes[0].library, names, details)

    def dtype(self, feature: int) -> Dtype:
        return Dtype(self.library, self.dtypes[feature], self.details[feature])

    def select(self, features: Integers) -> Self:
        dtypes, details = (
            [own[j] for j in features] for own in (self.dtypes, self.details)
        )
        return replace(self, dtypes=dtypes, details=details)

    def write(self, schema: Schema, X: Floats) -> Any:
        """Draws as a table. NaN becomes the library's own missing value."""
        missing, columns = np.isnan(X), []
        for j, column in enumerate(schema.columns):
            x = X[~missing[:, j], j]
            if column.is_identifier:
                columns.append(_fresh_labels(column.label, len(x)))
            else:
                columns.append(self.dtype(j).decode(column, x))
        if self.library == "numpy":
            return self._write_array(columns, missing)
        named = {}
        for j, column in enumerate(schema.columns):
            series = self.dtype(j).cast(columns[j], column.is_zoned)
            if missing[:, j].any():
                series = self.dtype(j).with_missing(series, missing[:, j])
            named[column.label] = series
        return nw.from_dict(named, backend=self.library).to_native()  # type: ignore[arg-type]

    def _write_array(self, columns: list[np.ndarray], missing: Mask) -> np.ndarray:
        values = self.dtype(0).cast(stack(columns, np.concatenate))
        if missing.any() and values.dtype.kind in "biuSU":  # as a masked array may be
            values = values.astype(object if values.dtype.kind in "SU" else np.float64)
        table = np.empty(missing.shape, values.dtype)
        table.T[~missing.T] = values
        if missing.any():
            table[missing] = getattr(values.dtype, "na_object", None)
        return table


def _fresh_labels(feature: Any, size: int) -> np.ndarray:
    return np.array([f"synthetic {feature} {k + 1}" for k in range(size)], object)


def stack(
    columns: list[np.ndarray], join: Callable[..., np.ndarray] = np.column_stack
) -> np.ndarray:
    is_mixed = len({column.dtype for column in columns}) > 1
    return join([c.astype(object) if is_mixed else c for c in columns])
