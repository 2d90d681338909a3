"""The one way by which a DensityDisplay asks a model for its densities."""

import warnings
from typing import Any

import numpy as np

from .._columns import Column
from .._density.boosted import sketch
from .._typing import Floats


def marginal(estimator: Any, features: list[int]) -> Any:
    """``features`` are in the fit's order, which the sphere depends on."""
    if len(features) < estimator.n_features_in_:
        estimator = estimator.marginal(features)
    model = sketch(estimator._model)
    if model is estimator._model:
        return estimator
    return estimator._derived(model, np.arange(len(features)))


def density_on_grid(model: Any, columns: list[Column], sides: list[Floats]) -> Floats:
    """One dimension for each column. A category's side holds its codes."""
    shape = [len(side) for side in sides]
    has_category = any(column.is_category for column in columns)
    rows = np.empty((*shape, len(sides)), object if has_category else np.float64)
    for j, (column, side) in enumerate(zip(columns, np.ix_(*sides), strict=True)):
        names = np.fromiter(column.categories, object)
        rows[..., j] = names[side.astype(np.intp)] if column.is_category else side
    with warnings.catch_warnings():  # a grid has no column names, and needs none
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        scores = model.score_samples(rows.reshape(-1, len(sides)))
    return np.exp(scores).reshape(shape)
