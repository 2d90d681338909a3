"""The effects of a category, shrunk towards zero by what the data shows."""

from functools import cache

import numpy as np

from ..._typing import Floats
from .basis import Indicators
from .priors import AMPLITUDES, Prior
from .term import Term

LEVELS_PER_SHAPE, MOST_SHAPES = 64, 8


def category_term(X: Floats, feature: int, n_categories: int, is_sparse: bool) -> Term:
    """A missing value is one more category. One that was never seen has no effect."""
    codes = np.nan_to_num(X[:, feature], nan=n_categories + 1).astype(np.intp)
    shares = np.bincount(codes, minlength=n_categories + 2) / len(codes)
    seen = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    seen = seen[: len(seen) * (len(seen) > 1)]
    indicators = Indicators(feature, seen, shares)
    basis = indicators if is_sparse and len(seen) else indicators.centred(len(seen))
    priors = [Prior.among(_alike(len(seen)), "category")] if len(seen) else []
    return Term(basis, basis.locate(X), priors)


@cache
def _alike(size: int) -> Floats:
    """One variance for all. Many levels measure it more finely than the amplitudes are
    spaced, so the shapes fill in between two of those."""
    count = min(1 + size // LEVELS_PER_SHAPE, MOST_SHAPES)
    factors = (AMPLITUDES[0] / AMPLITUDES[1]) ** (np.arange(count) / count)
    return np.outer(factors, np.ones(size))
