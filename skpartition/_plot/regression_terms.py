"""What each panel of a RegressionDisplay shows. Nothing here draws."""

from typing import Any, NamedTuple

import numpy as np
from scipy import spatial, special

from .._columns import Column, find_feature
from .._regression import link as links
from .._regression.curve import Curve
from .._regression.effects import Effects
from .._typing import Floats, Mask

MOST_CATEGORIES = 20  # the commonest are shown
GRID = 60  # cells on each side of a surface
TOO_FAR = 0.1  # of the ranges; a cell with no row so near is greyed out
INTERVAL_BINS = 12


class PanelScale(NamedTuple):
    """One feature along an axis. Categories lie at 0, 1, ... and a gap past the end."""

    column: Column
    name: str
    codes: Floats | None = None  # of the categories shown, with NaN for a gap

    def place(self, x: Floats) -> Floats:
        if self.codes is None:
            return x
        places = np.full(len(self.column.categories) + 2, np.nan)
        places[np.nan_to_num(self.codes, nan=-1).astype(int)] = range(len(self.codes))
        return places[np.nan_to_num(x, nan=-1).astype(int)]

    def labels(self) -> list[str]:
        assert self.codes is not None
        names = self.column.categories
        return [
            "(missing)" if np.isnan(code) else str(names[int(code)])
            for code in self.codes
        ]


class TermPanel(NamedTuple):
    scale: PanelScale
    x: Floats  # of the rows, as places on the scale
    y: Floats | None  # None where residuals have no meaning on the link's scale
    aside: Mask
    knots: Floats
    fit: Floats  # (3, n_knots): the value, and the two ends of its band
    gap: Floats | None  # the same for a gap in a number, if the rows have any
    interval: Floats | None  # (2, n_knots), for a new y


class SurfacePanel(NamedTuple):
    scales: tuple[PanelScale, PanelScale]
    points: Floats  # (2, n_rows)
    centres: tuple[Floats, Floats]
    values: np.ma.MaskedArray
    limit: float  # of the colours


def check_features(features: Any, labels: list[Any]) -> list[tuple[int, ...]]:
    """The positions of the one or two features of each panel."""
    is_listed = np.iterable(features) and not isinstance(features, str)
    keys = [
        tuple(
            find_feature(labels, feature)
            for feature in (entry if isinstance(entry, tuple | list) else [entry])
        )
        for entry in (features if is_listed else [])
    ]
    if not keys or not all(len(set(key)) == len(key) in (1, 2) for key in keys):
        raise ValueError(
            "features must be a list of features, and of pairs of different features; "
            f"got {features!r}."
        )
    return keys


def make_panels(
    model: Any,
    X: Floats,
    y: Floats,
    aside: Mask,
    level: float,
    interval: bool,
    keys: list[tuple[int, ...]] | None,
    max_panels: int,
) -> dict[tuple[int, ...], TermPanel | SurfacePanel]:
    """A panel for each key, or else for the most important terms."""
    parts: dict[tuple[int, ...], Floats]
    parts = {(j,): part.evaluate(X[:, j]) for j, part in enumerate(model.components_)}
    parts |= {
        pair: surface.evaluate(X) for pair, surface in model.interactions_.items()
    }
    sums = model.intercept_ + np.sum(list(parts.values()), axis=0)
    is_alone, is_plain = X.shape[1] == 1, model.link_ == "identity"
    if interval and not (is_alone or is_plain):
        raise ValueError(
            f"With several features the panels are on the {model.link_} scale, where "
            "the interval for a new y has no place. Use predict_interval."
        )
    reaches = model._interval(X, level).T - sums if interval else None
    names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
    scales = list(
        map(
            _make_scale,
            model._schema.columns,
            names,
            model.components_,
            X.T,
            strict=True,
        )
    )

    def term_panel(j: int) -> TermPanel:
        part, scale = model.components_[j], scales[j]
        at = part.knots if scale.codes is None else scale.codes
        knots, places = scale.place(at), scale.place(X[:, j])
        x = np.append(at, np.nan)
        reach = special.ndtri((1 + level) / 2) * part.evaluate_std(x)
        fit = part.evaluate(x) + np.outer([0, -1, 1], reach)
        ends, points = None, y - sums + parts[j,] if is_plain else None
        if is_alone:
            fit, points = links.to_mean(model.link_, model.intercept_ + fit), y
            ends = model._interval(at[:, None], level).T if interval else None
        elif reaches is not None:
            ends = fit[0, :-1] + _typical(places, reaches, knots)
        has_gap = scale.codes is None and np.isnan(X[:, j]).any()
        gap = fit[:, -1] if has_gap else None
        return TermPanel(scale, places, points, aside, knots, fit[:, :-1], gap, ends)

    if keys is None:
        unit = max(np.abs(values).max() for values in parts.values()) or 1
        keys = sorted(parts, key=lambda key: -np.mean((parts[key] / unit) ** 2))
        del keys[max_panels:]
    return {
        key: _surface_panel(model, key, scales, X)
        if len(key) == 2
        else term_panel(*key)
        for key in keys
    }


def _make_scale(
    column: Column, name: str, part: Curve | Effects, x: Floats
) -> PanelScale:
    if not column.is_category:
        return PanelScale(column, str(name))
    codes, counts = np.unique(x[x != len(column.categories)], return_counts=True)
    codes = codes[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]
    return PanelScale(column, str(name), codes[np.argsort(part.evaluate(codes))])


def _typical(x: Floats, values: Floats, knots: Floats) -> Floats:
    """The mean of each row of ``values`` near each knot."""
    order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
    runs = np.array_split(order, min(INTERVAL_BINS, len(order)))
    centres = [np.median(x[run]) for run in runs]
    return np.array(
        [np.interp(knots, centres, [v[run].mean() for run in runs]) for v in values]
    )


def _surface_panel(
    model: Any, pair: tuple[int, ...], scales: list[PanelScale], X: Floats
) -> SurfacePanel:
    """The whole effect of two features: their own terms, and any surface."""
    components, surface = model.components_, model.interactions_.get(pair)

    def effect(rows: Floats) -> Floats:
        start = surface.evaluate(rows) if surface else np.zeros(len(rows))
        return sum((components[j].evaluate(rows[:, j]) for j in pair), start)

    first, second = (scales[j] for j in pair)
    sides = [
        np.linspace(np.nanmin(X[:, j]), np.nanmax(X[:, j]), GRID)
        if (codes := scales[j].codes) is None
        else codes
        for j in pair
    ]
    grid = np.zeros((len(sides[1]) * len(sides[0]), X.shape[1]))
    grid[:, pair] = np.reshape(np.meshgrid(*sides), (2, -1)).T
    points, cells = (
        np.column_stack([scales[j].place(rows[:, j]) for j in pair])
        for rows in (X, grid)
    )
    # Categories stay one apart, so that none vouches for another.
    units = [
        np.ptp(side) or 1 if scale.codes is None else 1
        for side, scale in zip(sides, (first, second), strict=True)
    ]
    tree = spatial.KDTree(points[~np.isnan(points).any(axis=1)] / units)
    values = np.ma.array(effect(grid), mask=tree.query(cells / units)[0] > TOO_FAR)
    return SurfacePanel(
        (first, second),
        points.T,
        (first.place(sides[0]), second.place(sides[1])),
        values.reshape(len(sides[1]), len(sides[0])),
        float(np.quantile(np.abs(effect(X)), 0.99)) or 1.0,
    )
