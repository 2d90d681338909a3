"""RegressionDisplay: data, curve and band, with one panel for each feature."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.utils.validation import check_is_fitted, validate_data

from .._typing import Floats
from .._validation import check_number
from .._regression.estimator import WarpedWaveletRegressor
from .optional import import_pyplot

MOST_POINTS = 5000  # more would hide the curve, and bloat a vector file
MOST_PANELS = 24
MOST_COLUMNS = 4
PANEL_INCHES = (2.6, 2.2)
CURVE_COLOUR = "#1f5f9e"


class Panel(NamedTuple):
    name: str
    x: Floats
    y: Floats
    knots: Floats
    values: Floats
    std: Floats


class RegressionDisplay:
    """A picture of a fitted regression. Make one with :meth:`from_estimator`.

    One feature gives the data, the curve and its pointwise band. Several give a panel
    for each, with its centred curve among the partial residuals: y less the intercept
    and the other curves.

    Parameters
    ----------
    panels : list
        Each feature's name, points, curve and standard deviation.
    target_name : str
        The name of y.
    level : float
        The nominal coverage of the band.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on; for several panels, the hidden axes that they fill.
    axes_ : ndarray of matplotlib Axes
        One for each feature.
    figure_ : matplotlib Figure
        The figure that holds them.
    lines_, bands_, scatters_ : list
        The curve, the band and the points of each panel.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpartition import RegressionDisplay, WarpedWaveletRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = WarpedWaveletRegressor().fit(X[:, 2:4], y)
    >>> display = RegressionDisplay.from_estimator(model, X[:, 2:4], y)
    """

    __module__ = "skpartition"

    def __init__(self, *, panels: list[Panel], target_name: str, level: float) -> None:
        self.panels = panels
        self.target_name = target_name
        self.level = level

    @classmethod
    def from_estimator(
        cls,
        estimator: WarpedWaveletRegressor,
        X: ArrayLike,
        y: ArrayLike,
        ax: Any = None,
        *,
        level: float = 0.95,
    ) -> Self:
        """Draw a fitted regressor over some data.

        Parameters
        ----------
        estimator : WarpedWaveletRegressor
            Fitted on at most 24 features.
        X : array-like of shape (n_samples, n_features)
            Rows to mark. At most 5,000 are drawn.
        y : array-like of shape (n_samples,)
            Their responses. A named series gives its name to the vertical axis.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        level : float, default=0.95
            The nominal coverage of the band.

        Returns
        -------
        display : RegressionDisplay
            The computed values and the artists.
        """
        if not isinstance(estimator, WarpedWaveletRegressor):
            raise TypeError(
                "RegressionDisplay draws a WarpedWaveletRegressor, not a "
                f"{type(estimator).__name__}. For a Pipeline, pass its last step and "
                "the transformed X."
            )
        check_is_fitted(estimator)
        check_number("level", level, positive=True, high=0.9999)
        if estimator.n_features_in_ > MOST_PANELS:
            raise ValueError(
                f"RegressionDisplay draws at most {MOST_PANELS} features. Plot the "
                "ones you want from the estimator's components_."
            )
        rows, response = validate_data(
            estimator, X, y, dtype=np.float64, y_numeric=True, reset=False
        )
        if len(rows) > MOST_POINTS:
            kept = np.random.default_rng(0).choice(len(rows), MOST_POINTS, False)
            rows, response = rows[kept], response[kept]
        name = getattr(y, "name", None)
        return cls(
            panels=_make_panels(estimator, rows, response),
            target_name=name if name and isinstance(name, str) else "y",
            level=level,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the computed values again.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : RegressionDisplay
            This display, with new artists.
        """
        n_panels = len(self.panels)
        n_rows = -(-n_panels // MOST_COLUMNS)
        n_columns = -(-n_panels // n_rows)
        if ax is None:
            size = PANEL_INCHES[0] * n_columns + 0.5, PANEL_INCHES[1] * n_rows + 0.3
            ax = _new_axes(size if n_panels > 1 else (6, 3.8))
        self.ax_, self.figure_ = ax, ax.figure
        axes = [ax] if n_panels == 1 else _split(ax, n_rows, n_columns, n_panels)
        self.axes_ = np.array(axes)
        artists = map(self._draw, axes, self.panels)
        self.scatters_, self.bands_, self.lines_ = map(list, zip(*artists, strict=True))
        if n_panels == 1:
            ax.set_ylabel(self.target_name)
            ax.legend(frameon=False)
        else:
            for first in axes[::n_columns]:
                first.set_ylabel(f"Effect on {self.target_name}")
        return self

    def _draw(self, ax: Any, panel: Panel) -> tuple[Any, Any, Any]:
        size = np.clip(3000 / len(panel.x) / len(self.panels) ** 0.5, 3, 14)
        points = ax.scatter(
            panel.x, panel.y, size, "0.45", alpha=0.45, linewidths=0, label="Data"
        )
        (line,) = ax.plot(
            panel.knots, panel.values, c=CURVE_COLOUR, lw=1.4, label="Fit"
        )
        reach = special.ndtri((1 + self.level) / 2) * panel.std
        band = ax.fill_between(
            panel.knots,
            panel.values - reach,
            panel.values + reach,
            color=CURVE_COLOUR,
            alpha=0.25,
            linewidth=0,
            label=f"{100 * self.level:g}% band",
        )
        ax.set_xlabel(panel.name)
        ax.spines[["top", "right"]].set_visible(False)
        return points, band, line


def _make_panels(
    estimator: WarpedWaveletRegressor, X: Floats, y: Floats
) -> list[Panel]:
    curves = estimator.components_
    names = getattr(
        estimator, "feature_names_in_", [f"x{k}" for k in range(X.shape[1])]
    )
    parts = [curve(x) for curve, x in zip(curves, X.T, strict=True)]
    residuals = y - estimator.intercept_ - np.sum(parts, axis=0)
    base = estimator.intercept_ if len(curves) == 1 else 0.0
    return [
        Panel(name, x, base + part + residuals, c.knots, base + c.values, c.std)
        for name, x, part, c in zip(names, X.T, parts, curves, strict=True)
    ]


def _new_axes(size: Any) -> Any:
    return import_pyplot().subplots(figsize=size, layout="constrained")[1]


def _split(ax: Any, n_rows: int, n_columns: int, n_panels: int) -> list[Any]:
    """Panels that fill ``ax`` and share a vertical scale, so that effects compare."""
    ax.set_axis_off()
    ax.set_in_layout(False)
    grid = ax.get_subplotspec().subgridspec(n_rows, n_columns)
    axes: list[Any] = []
    for k in range(n_panels):
        axes.append(ax.figure.add_subplot(grid[k], sharey=axes[0] if axes else None))
        axes[-1].tick_params(labelleft=k % n_columns == 0)
    return axes
