"""DensityDisplay: a curve, filled contours, or a triangle of both."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._columns import read_query
from .._density.queries import check_features
from .density_panels import N_DRAWS, Panel, make_axis, make_panel
from .optional import import_pyplot

MOST_FEATURES = 8  # more would make the panels too small to read
MOST_POINTS = 2000  # more would hide the density, and bloat a vector file
CURVE_COLOUR = "#1f5f9e"
PANEL_INCHES = 1.9


class DensityDisplay:
    """A picture of a fitted density. Make one with :meth:`from_estimator`.

    One feature gives a curve, and two give filled contours around the densest regions
    that hold stated probabilities. More give a triangle of panels, with each feature's
    curve on the diagonal and each pair's contours below it. A sieve's regions are
    outlined.

    Parameters
    ----------
    panels : dict
        The computed panels, keyed by their (row, column) in the triangle.
    feature_names : list of str
        The labels of the axes.
    levels : sequence of float
        The probabilities that the contours enclose.
    points : ndarray of shape (n_points, n_features), default=None
        Rows to draw as a rug or as dots.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on; for a triangle, the hidden axes that it fills.
    axes_ : ndarray of matplotlib Axes
        Each panel's axes by row and column, with None above the diagonal.
    figure_ : matplotlib Figure
        The figure that holds them.
    lines_, contours_ : list
        The curves and the filled contour sets, in the order of the panels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skpartition import AdaptivePartitionDensity, DensityDisplay
    >>> X = load_iris().data
    >>> model = AdaptivePartitionDensity(bandwidth=0.3).fit(X)
    >>> display = DensityDisplay.from_estimator(model, X, features=[0, 2])
    """

    __module__ = "skpartition"

    def __init__(
        self,
        *,
        panels: dict[tuple[int, int], Panel],
        feature_names: list[str],
        levels: Sequence[float],
        points: np.ndarray | None = None,
    ) -> None:
        self.panels = panels
        self.feature_names = feature_names
        self.levels = levels
        self.points = points

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        features: int | str | Sequence[int | str] | None = None,
        ax: Any = None,
        *,
        levels: Sequence[float] = (0.25, 0.5, 0.75, 0.95),
    ) -> Self:
        """Draw a fitted density, or its marginals.

        Parameters
        ----------
        estimator : AdaptivePartitionDensity
            Fitted, by any method.
        X : array-like of shape (n_samples, n_features), default=None
            Rows to mark, with all the columns of the fit. At most 2,000 are drawn.
        features : int, str or sequence of them, default=None
            Up to 8 numbers, by index or by name. None is all of them.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        levels : sequence of float, default=(0.25, 0.5, 0.75, 0.95)
            The probabilities that the contours enclose.

        Returns
        -------
        display : DensityDisplay
            The computed values and the artists.
        """
        import_pyplot()
        check_is_fitted(estimator)
        columns = choose_columns(estimator, features)
        shares = np.unique(np.asarray(levels, dtype=np.float64))
        if not (shares.size and 0 < shares[0] <= shares[-1] < 1):
            raise ValueError(f"levels must be between 0 and 1; got {levels!r}.")
        points = None
        if X is not None:
            points = read_query(estimator, estimator._schema, X)
            if len(points) > MOST_POINTS:
                rng = np.random.default_rng(0)
                points = rng.choice(points, MOST_POINTS, replace=False)
            points = points[:, columns]

        draws = estimator.sample(N_DRAWS, 0, as_recorded=False)[:, columns]
        grids = [
            make_axis(draws[:, j], None if points is None else points[:, j])
            for j in range(len(columns))
        ]
        panels = {
            place: make_panel(
                estimator, [columns[j] for j in shown], [grids[j] for j in shown]
            )
            for place, shown in layout(len(columns)).items()
        }
        known = getattr(estimator, "feature_names_in_", None)
        names = [f"x{j}" if known is None else str(known[j]) for j in columns]
        display = cls(
            panels=panels, feature_names=names, levels=shares.tolist(), points=points
        )
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the computed values again.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : DensityDisplay
            This display, with new artists.
        """
        plt = import_pyplot()
        n_features = len(self.feature_names)
        if ax is None:
            side = PANEL_INCHES * n_features
            size = (
                (side + 0.5, side) if n_features > 2 else (5.2, 3.0 + 0.6 * n_features)
            )
            ax = plt.figure(figsize=size, layout="constrained").add_subplot()
        self.ax_, self.figure_ = ax, ax.figure
        self.axes_ = triangle(ax, n_features) if n_features > 2 else np.array([[ax]])
        self.lines_: list[Any] = []
        self.contours_: list[Any] = []
        colours = plt.get_cmap("Blues")(np.linspace(0.75, 0.15, len(self.levels)))
        for (row, column), shown in layout(n_features).items():
            axes, panel = self.axes_[row, column], self.panels[row, column]
            points = None if self.points is None else self.points[:, shown]
            if len(shown) == 1:
                self._draw_curve(axes, panel, points)
            else:
                self._draw_contours(axes, panel, points, colours)
            self._label(axes, shown, row, column)
        if self.contours_:
            swatches = [plt.Rectangle((0, 0), 1, 1, color=colour) for colour in colours]
            labels = [f"{100 * level:g}%" for level in self.levels]
            where = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            where = {"loc": "upper right"} if n_features > 2 else where
            ax.legend(swatches, labels, title="Probability", frameon=False, **where)
        return self

    def _draw_curve(self, ax: Any, panel: Panel, points: np.ndarray | None) -> None:
        (x,) = panel.grid
        self.lines_ += ax.plot(x, panel.values, color=CURVE_COLOUR, linewidth=1.5)
        ax.fill_between(x, panel.values, color=CURVE_COLOUR, alpha=0.12, linewidth=0)
        if points is not None:
            ax.vlines(
                points[:, 0],
                0,
                0.035,
                transform=ax.get_xaxis_transform(),
                color="black",
                linewidth=0.6,
                alpha=ink(len(points)),
            )
        ax.set_xlim(x[0], x[-1])
        ax.set_ylim(bottom=0)

    def _draw_contours(
        self, ax: Any, panel: Panel, points: np.ndarray | None, colours: np.ndarray
    ) -> None:
        x, y = panel.grid
        levels = [0, *self.levels]
        self.contours_.append(ax.contourf(x, y, panel.values, levels, colors=colours))
        if panel.outlines is not None:
            from matplotlib.collections import PolyCollection

            style: Any = {"facecolor": "none", "edgecolor": "0.3", "linewidth": 0.4}
            ax.add_collection(PolyCollection(list(panel.outlines), **style))
        if points is not None:
            ax.scatter(*points.T, s=4, c="black", alpha=ink(len(points)), linewidths=0)
        ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))

    def _label(self, ax: Any, shown: list[int], row: int, column: int) -> None:
        """In a triangle, only the outer axes are labelled."""
        names = [self.feature_names[j] for j in shown] + ["Density"]
        ax.spines[["top", "right"]].set_visible(False)
        is_bottom, is_left = row == len(self.axes_) - 1, column == 0
        ax.set(xlabel=names[0] if is_bottom else "", ylabel=names[1] if is_left else "")
        if len(self.axes_) > 1:
            ax.tick_params(labelbottom=is_bottom, labelleft=is_left)
            ax.locator_params(nbins=4)
            if row == column:  # each curve has a scale of its own
                ax.set(yticks=[], ylabel="")
                ax.spines["left"].set_visible(False)


def choose_columns(estimator: Any, features: Any) -> list[int]:
    is_number = estimator._schema.n_categories == 0
    everything = np.flatnonzero(is_number) if is_number.any() else 0
    columns = check_features(
        estimator._schema, everything if features is None else features
    )
    if not is_number[columns].all():
        raise ValueError("A display shows numbers, not categories.")
    if len(columns) > MOST_FEATURES:
        raise ValueError(
            f"A display shows at most {MOST_FEATURES} features, not {len(columns)}. "
            "Choose some with features=[...]."
        )
    return columns.tolist()


def layout(n_features: int) -> dict[tuple[int, int], list[int]]:
    """The features that each (row, column) shows, the horizontal one first."""
    if n_features <= 2:
        return {(0, 0): list(range(n_features))}
    curves = {(j, j): [j] for j in range(n_features)}
    return curves | {(i, j): [j, i] for j, i in combinations(range(n_features), 2)}


def triangle(ax: Any, size: int) -> np.ndarray:
    """Axes on and below the diagonal of a grid, in the space of ``ax``."""
    if ax.get_subplotspec() is None:
        raise ValueError("For more than two features, ax must be a subplot.")
    ax.set_axis_off()
    grid = ax.get_subplotspec().subgridspec(size, size)
    axes = np.full((size, size), None)
    for row, column in layout(size):
        axes[row, column] = ax.figure.add_subplot(grid[row, column])
    return axes


def ink(n_points: int) -> float:
    """The opacity of one mark, so that many do not blot out the density."""
    return float(np.clip(9 / np.sqrt(n_points), 0.2, 0.7))
