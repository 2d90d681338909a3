"""Checks on parameters, weights and seeds, with errors that name the cause."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_random_state

from ._typing import Floats, Seed


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def check_integer(name: str, value: Any, low: int, high: float = np.inf) -> None:
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        span = f"of at least {low}" if high == np.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {span}; got {value!r}.")


def check_number(
    name: str, value: Any, *, positive: bool = False, high: float = np.inf
) -> None:
    """Require a finite number from 0 (left out if ``positive``) to ``high``."""
    number = float(value) if isinstance(value, Real) else np.nan
    if not (np.isfinite(number) and 0 <= number <= high) or (positive and number == 0):
        span = "above 0" if positive else "of at least 0"
        span += "" if high == np.inf else f" and at most {high}"
        raise ValueError(f"{name} must be a finite number {span}; got {value!r}.")


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")


def check_per_feature(name: str, value: Any, n_features: int) -> Floats:
    """One number, or one per feature, as an array of ``n_features`` numbers."""
    try:
        return np.broadcast_to(np.asarray(value, dtype=np.float64), n_features).copy()
    except TypeError, ValueError:
        raise ValueError(
            f"{name} must be one number or one for each of the {n_features} "
            f"feature(s); got {value!r}."
        ) from None


def is_plain_table(X: Any) -> bool:
    """Whether scikit-learn's validation has nothing to convert in X.

    That validation takes as long as scoring thousands of rows, so the estimators
    skip it for such an array, and check only that it is finite.
    """
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.ndim == 2
        and X.size > 0
        and X.flags.c_contiguous
        and X.flags.aligned
    )


def is_plain_query(estimator: Any, X: Any) -> bool:
    return (
        is_plain_table(X)
        and X.shape[1] == estimator.n_features_in_
        and not hasattr(estimator, "feature_names_in_")
    )


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Finite, non-negative weights, not all zero. The result may be read-only."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        order="C",
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; expected ({n_rows},)."
        )
    if weights.min() < 0:
        raise ValueError("Negative values are not allowed in sample_weight.")
    if weights.max() == 0:
        raise ValueError("sample_weight must contain at least one non-zero weight.")
    return weights


def check_generator(random_state: Seed) -> np.random.Generator:
    """None draws on NumPy's global state, as in scikit-learn."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        seeds = check_random_state(random_state).randint(2**31, size=4)
        return np.random.default_rng(seeds)
    if not isinstance(random_state, np.random.Generator):
        check_integer("random_state", random_state, 0)
    return np.random.default_rng(random_state)
