"""The term that each feature begins with, whatever the link."""

import numpy as np
from scipy import stats

from ..._columns import Schema
from ..._parallel import ordered_map
from ..._typing import Floats
from ..settings import Settings
from .category import category_term
from .smooth import smooth_term
from .term import Term

# Bends for each column: a share of the first number, within the next two, and fewer
# where the columns are many or the rows few.
ALL_BENDS, USUAL_BENDS, MOST_BENDS, WIDE_BENDS, LEAST_BENDS = 200, 10, 48, 600, 3
FEW_LEVELS = 64  # cost less as columns of the design than it does to eliminate them
MAX_COEFFICIENTS = 5000  # features and categories; the joint solve is cubic in them
MAX_COUPLINGS = 20_000_000  # those times the groups, which are held in memory


def main_effects(
    X: Floats, y: Floats, schema: Schema, settings: Settings
) -> list[Term]:
    n_bends, sizes = count_bends(*X.shape), schema.n_categories
    order = _strongest_first(X, y)
    largest = max(order, key=sizes.__getitem__)
    is_sparse = has_groups(schema, settings)

    def term(j: int) -> Term:
        if sizes[j]:
            return category_term(X, j, sizes[j], is_sparse and j == largest)
        return smooth_term(X, j, schema.periods[j], n_bends)

    return ordered_map(term, order, settings.n_jobs)


def has_groups(schema: Schema, settings: Settings) -> bool:
    """Whether the largest category is eliminated. Correlated noise links its levels."""
    sizes = schema.n_categories
    return int(sizes.max()) > max(FEW_LEVELS, len(sizes)) and not settings.correlated


def check_size(schema: Schema, settings: Settings) -> None:
    sizes = np.maximum(schema.n_categories, 1)
    n_groups = sizes.max() * has_groups(schema, settings)
    size = sizes.sum() - n_groups
    beside = f", beside the {n_groups} levels of its largest" if n_groups else ""
    if size > (limit := min(MAX_COEFFICIENTS, MAX_COUPLINGS // max(n_groups, 1))):
        raise ValueError(
            f"X has {size} features and categories in all{beside}, and the limit is "
            f"{limit}. Drop some, or merge the rare categories."
        )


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
