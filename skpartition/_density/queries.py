"""Checks on the arguments of a fitted density's methods."""

from numbers import Integral
from typing import Any

import numpy as np

from .._typing import Floats, Integers
from .._validation import check_per_feature


def check_vector(name: str, values: Any) -> Floats:
    """A number, a vector or one column, as a vector. It may hold infinities."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must be a vector or one column; got {array.shape}.")
    if np.isnan(array).any():
        raise ValueError(f"{name} contains NaN.")
    return array.ravel()


def check_features(estimator: Any, features: Any) -> Integers:
    """The indices of distinct features, given by index or by column name."""
    n_features = estimator.n_features_in_
    names = list(getattr(estimator, "feature_names_in_", []))
    columns = []
    for feature in np.atleast_1d(np.array(features, dtype=object)):
        is_index = isinstance(feature, Integral) and not isinstance(feature, bool)
        if is_index and -n_features <= feature < n_features:
            columns.append(int(feature) % n_features)
        elif isinstance(feature, str) and feature in names:
            columns.append(names.index(feature))
        else:
            known = f" or one of the names {names}" if names else ""
            raise ValueError(
                f"Unknown feature {feature!r}: give an index below {n_features}{known}."
            )
    if not columns or len(set(columns)) < len(columns):
        raise ValueError(f"features must be distinct and not empty; got {features!r}.")
    return np.array(columns, dtype=np.intp)


def check_corner(estimator: Any, name: str, corner: Any, open_side: float) -> Floats:
    """A box's corner, from a number, one per feature, or a dict of some features."""
    if hasattr(corner, "keys"):
        sides = np.full(estimator.n_features_in_, None)
        for feature, side in corner.items():
            sides[check_features(estimator, feature)] = side
    else:
        sides = np.array(corner, dtype=object)
    sides[np.equal(sides, np.array(None))] = open_side
    return check_per_feature(name, sides, estimator.n_features_in_)
