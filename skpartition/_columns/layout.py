"""Put rows of floats back into the kind of table that a fit saw."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._persistence import require, stored
from .._typing import Floats, Integers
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
        """X has no missing values."""
        columns = [
            self.dtype(j).decode(c, X[:, j]) for j, c in enumerate(schema.columns)
        ]
        if self.library == "numpy":
            return self.dtype(0).cast(stack(columns))
        named = {
            column.label: self.dtype(j).cast(columns[j], column.is_zoned)
            for j, column in enumerate(schema.columns)
        }
        return nw.from_dict(named, backend=self.library).to_native()  # type: ignore[arg-type]


def stack(columns: list[np.ndarray]) -> np.ndarray:
    is_mixed = len({column.dtype for column in columns}) > 1
    return np.column_stack([c.astype(object) if is_mixed else c for c in columns])
