"""Checks on the arguments of a fitted density's methods."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._columns import Column, Schema, by_feature, find_feature, in_feature_order
from .._typing import Floats, Integers
from .boosted import Atoms, Region

type AtomsOf = Callable[[int], Atoms | None]


def check_vector(name: str, values: Any) -> Floats:
    """A number, a vector or one column, as a vector. It may hold infinities."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must be a vector or one column; got {array.shape}.")
    if np.isnan(array).any():
        raise ValueError(f"{name} contains NaN.")
    return array.ravel()


def check_features(schema: Schema, features: Any) -> Integers:
    """The indices of distinct features, given by index or by column name."""
    listed = np.atleast_1d(np.array(features, dtype=object))
    columns = [find_feature(schema.labels, feature) for feature in listed]
    if not columns or len(set(columns)) < len(columns):
        raise ValueError(f"features must be distinct and not empty; got {features!r}.")
    return np.array(columns, dtype=np.intp)


def check_box(schema: Schema, atoms: AtomsOf, lower: Any, upper: Any) -> Region:
    """The box between the corners, with the values that either of them lists."""
    box = np.tile([[-np.inf], [np.inf]], len(schema.columns))
    lists: dict[int, Floats] = {}
    for side, (name, corner) in enumerate({"lower": lower, "upper": upper}.items()):
        for j, value in enumerate(_per_feature(name, schema, corner)):
            column = schema.columns[j]
            if value is None:
                continue
            if not (column.is_category or _is_listed(value)):
                box[side, j] = column.encode([value])[0]
            elif not (isinstance(value, float) and np.isinf(value)):
                listed = _check_listed(column, atoms(j), value)
                if not np.array_equal(lists.setdefault(j, listed), listed):
                    raise ValueError(
                        f"The listed values of {column.label!r} have no order. List "
                        "those wanted in one corner, or the same ones in both."
                    )
    if not (box[0] <= box[1]).all():
        raise ValueError("lower must not exceed upper, and neither may hold NaN.")
    return _region(schema, atoms, box.T.copy(), lists)


def check_given(schema: Schema, atoms: AtomsOf, given: Any) -> tuple[Floats, Region]:
    """Each feature's value, or NaN if it is not fixed; and the ranges and sets."""
    if not hasattr(given, "items"):
        raise ValueError(
            "given must be a dict from features to a value, a (low, high) tuple or a "
            f"list of categories; got {given!r}."
        )
    values = np.full(len(schema.columns), np.nan)
    bounds, lists = Region.everywhere(len(values)).bounds, {}
    for j, value in by_feature(schema.labels, given).items():
        column = schema.columns[j]
        is_range = isinstance(value, tuple) and not column.is_category
        if _is_listed(value) and not is_range:
            lists[j] = _check_listed(column, atoms(j), value)
        elif column.is_category:
            values[j] = _check_listed(column, None, value)[0]
        elif is_range and len(value) == 2:
            for side, end in enumerate(value):
                if end is not None:
                    bounds[j, side] = _check_number(column, end)
        else:
            values[j] = _check_number(column, value)
    if np.isinf(values).any():
        raise ValueError(f"A given value cannot be infinite; got {given!r}.")
    if not np.isnan(values).any():
        raise ValueError(
            "given fixes every feature, which leaves no distribution. To score a whole "
            "row, call score_samples."
        )
    return values, _region(schema, atoms, bounds, lists)


def _region(
    schema: Schema, atoms: AtomsOf, bounds: Floats, lists: dict[int, Floats]
) -> Region:
    """On the smooth density, where each level or point mass is spread over a cell."""
    allowed, holes = {}, {}
    for j in sorted(
        {*lists, *np.flatnonzero(np.isfinite(bounds).any(axis=1)).tolist()}
    ):
        if schema.columns[j].is_category:
            allowed[j] = np.isin(np.arange(schema.n_categories[j]), lists[j])
        elif own := atoms(j):
            bounds[j] = [
                own.smooth_bound(bounds[j, k], is_upper=k == 1) for k in (0, 1)
            ]
            if j in lists:
                ends, holes[j] = own.cells_of(lists[j])
                bounds[j] = bounds[j].clip(*ends)
    return Region(bounds, allowed, {j: own for j, own in holes.items() if len(own)})


def _check_number(column: Column, value: Any) -> float:
    number = np.nan if _is_listed(value) else column.encode([value])[0]
    if np.isnan(number):
        raise ValueError(
            f"The number {column.label!r} must be given a value or a (low, high) "
            f"tuple; got {value!r}."
        )
    return float(number)


def _is_listed(value: Any) -> bool:
    return isinstance(value, list | set | tuple) or np.ndim(value) > 0


def _per_feature(name: str, schema: Schema, corner: Any) -> list[Any]:
    n_features = len(schema.columns)
    corner = in_feature_order(name, schema.labels, corner, None)
    sides = (
        list(corner)
        if isinstance(corner, list | tuple) or np.ndim(corner)
        else [corner]
    )
    if len(sides) not in (1, n_features):
        raise ValueError(
            f"{name} must be one number or one for each of the {n_features} "
            f"feature(s); got {corner!r}."
        )
    return sides * (n_features // len(sides))


def _check_listed(column: Column, atoms: Atoms | None, value: Any) -> Floats:
    """The sorted codes of categories, or else values that each have a probability."""
    values = np.unique(column.encode(list(value) if _is_listed(value) else [value]))
    if column.is_category:
        if not (values < len(column.categories)).all():
            raise ValueError(
                f"Unknown category in {value!r}: {column.label!r} has "
                f"{column.categories}."
            )
    elif not (atoms and len(values) and np.isin(values, atoms.values).all()):
        known = f"only {atoms.values.tolist()}" if atoms else "no value"
        raise ValueError(
            f"The number {column.label!r} must be given a value or a (low, high) "
            "tuple, or a list of values that each have a probability; got "
            f"{value!r}. In this model {known} has one."
        )
    return values
