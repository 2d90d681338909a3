"""The term that each feature begins with, whatever the link."""

import numpy as np
from scipy import stats

from ..._columns import Schema
from ..._parallel import ordered_map
from ..._typing import Floats
from .category import category_term
from .smooth import smooth_term
from .term import Term

# Bends for each column: a share of the first number, within the next two, and fewer
# where the columns are many or the rows few.
ALL_BENDS, USUAL_BENDS, MOST_BENDS, WIDE_BENDS, LEAST_BENDS = 200, 10, 48, 600, 3


def main_effects(
    X: Floats, y: Floats, schema: Schema, n_jobs: int | None
) -> list[Term]:
    n_bends, sizes, periods = (
        count_bends(*X.shape),
        schema.n_categories,
        schema.periods,
    )

    def term(j: int) -> Term:
        if sizes[j]:
            return category_term(X, j, sizes[j])
        return smooth_term(X, j, periods[j], n_bends)

    return ordered_map(term, _strongest_first(X, y), n_jobs)


def count_bends(n_rows: int, n_columns: int) -> int:
    usual = min(max(ALL_BENDS // n_columns, USUAL_BENDS), MOST_BENDS)
    return min(usual, WIDE_BENDS // n_columns, max(n_rows // n_columns, LEAST_BENDS))


def _strongest_first(X: Floats, y: Floats) -> list[int]:
    """An order that the caller's order of the columns has no part in."""
    if X.shape[1] == 1:
        return [0]
    X = np.nan_to_num(X, nan=np.inf)
    ranks = stats.rankdata(np.column_stack([X, y]), axis=0) - (len(y) + 1) / 2
    strengths = np.abs(ranks[:, -1] @ ranks[:, :-1])
    return np.lexsort((X.min(axis=0), X.max(axis=0), -strengths)).tolist()
