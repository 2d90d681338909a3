"""RegressionDisplay: the data and the fit, with one panel for each term."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from .._regression.classifier import WarpedWaveletClassifier
from .._regression.estimator import WarpedWaveletRegressor
from .._validation import check_integer, check_number
from .optional import import_pyplot
from .regression_panels import draw_surface, draw_term
from .regression_terms import SurfacePanel, TermPanel, check_features, make_panels
from .wrappers import unwrap

MOST_POINTS = 5000  # more would hide the curve, and bloat a vector file
FAR_SHARE = 0.002  # of the points on each side, which several panels may cut off
MOST_COLUMNS = 4
PANEL_INCHES = (3.0, 2.5)


class RegressionDisplay:
    """A picture of a fitted regression. Make one with :meth:`from_estimator`.

    One feature gives the data, the mean and its pointwise band. Several give a panel
    for each term, the most important first, on the scale of the link: a curve, a
    category's effects, or the whole effect of a pair, which is grey far from the data.
    Under the identity link the points are partial residuals, y less all the other
    terms; under another they are a rug.

    Parameters
    ----------
    panels : dict
        What each panel shows, by the positions of its features.
    target_name : str
        The name of y, on the scale that is drawn.
    level : float
        The nominal coverage of the band.
    sharey : bool, default=True
        Whether the panels of single features have one vertical scale.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on; for several panels, the hidden axes that they fill, or the
        first of those given.
    axes_ : ndarray of matplotlib Axes
        One for each panel.
    features_ : list of tuple
        The positions of the one or two features in each panel.
    figure_ : matplotlib Figure
        The figure that holds them.
    lines_, bands_, scatters_ : list
        The fit, the band and the points of each panel. A surface has its mesh for a
        line, and None for a band.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skpartition import RegressionDisplay, WarpedWaveletRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = WarpedWaveletRegressor().fit(X[:, 2:4], y)
    >>> display = RegressionDisplay.from_estimator(model, X[:, 2:4], y)
    """

    __module__ = "skpartition"

    def __init__(
        self,
        *,
        panels: dict[tuple[int, ...], TermPanel | SurfacePanel],
        target_name: str,
        level: float,
        sharey: bool = True,
    ) -> None:
        self.panels = panels
        self.target_name = target_name
        self.level = level
        self.sharey = sharey

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        ax: Any = None,
        *,
        features: Any = None,
        sharey: bool = True,
        level: float = 0.95,
        interval: bool = False,
        max_panels: int = 24,
    ) -> Self:
        """Draw a fitted model over some data.

        Parameters
        ----------
        estimator : WarpedWaveletRegressor or WarpedWaveletClassifier
            Fitted. It may be inside a search or a FrozenEstimator.
        X : array-like of shape (n_samples, n_features)
            Rows to mark. At most 5,000 are drawn. If they are as many as the training
            rows they are taken to be those, and the ones set aside are marked.
        y : array-like of shape (n_samples,)
            Their responses or labels. A named series names the vertical axis.
        ax : matplotlib Axes or array-like of them, default=None
            Where to draw. One Axes is divided among the panels. An array gives each
            panel its own, and any left over are hidden. None makes a new figure.
        features : list or None, default=None
            The panels, in order: each a feature or a pair of features, by name or
            position. A pair need not interact. None draws the most important terms.
        sharey : bool, default=True
            Whether the panels of single features have one vertical scale, so that
            their effects compare.
        level : float, default=0.95
            The nominal coverage of the band, and of the interval.
        interval : bool, default=False
            Whether to show the interval for a new y too.
        max_panels : int, default=24
            How many of the most important terms to draw, if ``features`` is None.

        Returns
        -------
        display : RegressionDisplay
            The computed values and the artists.
        """
        estimator = unwrap(estimator, WarpedWaveletRegressor, WarpedWaveletClassifier)
        check_number("level", level, positive=True, high=0.9999)
        check_integer("max_panels", max_panels, 1)
        rows = estimator._read(X)
        response, keys = estimator._read_target(y), None
        if features is not None:
            keys = check_features(features, estimator._schema.labels)
        check_consistent_length(rows, response)
        aside = getattr(estimator, "outliers_", np.zeros(0, bool))
        aside = aside if len(aside) == len(rows) else np.zeros(len(rows), bool)
        if len(rows) > MOST_POINTS:
            order = np.random.default_rng(0).random(len(rows)) - aside
            kept = np.argpartition(order, MOST_POINTS)[:MOST_POINTS]
            rows, response, aside = rows[kept], response[kept], aside[kept]
        name = getattr(y, "name", None)
        name = name if name and isinstance(name, str) else "y"
        if isinstance(estimator, WarpedWaveletClassifier):
            if interval:
                raise ValueError("A classifier has no interval for a new y.")
            scale = "Log odds" if rows.shape[1] > 1 else "Chance"
            name = f"{scale} of {name} = {estimator.classes_[1]}"
        elif rows.shape[1] > 1:
            link = estimator.link_
            name = f"Effect on {name if link == 'identity' else f'{link} {name}'}"
        panels = make_panels(
            estimator, rows, response, aside, level, interval, keys, max_panels
        )
        return cls(panels=panels, target_name=name, level=level, sharey=sharey).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the computed values again.

        Parameters
        ----------
        ax : matplotlib Axes or array-like of them, default=None
            Where to draw. One Axes is divided among the panels. An array gives each
            panel its own, and any left over are hidden. None makes a new figure.

        Returns
        -------
        display : RegressionDisplay
            This display, with new artists.
        """
        n_panels = len(self.panels)
        n_rows = -(-n_panels // MOST_COLUMNS)
        n_columns = -(-n_panels // n_rows)
        if ax is None:
            size = PANEL_INCHES[0] * n_columns + 0.5, PANEL_INCHES[1] * n_rows + 0.5
            size = size if n_panels > 1 else (7, 3.8)
            ax = import_pyplot().subplots(figsize=size, layout="constrained")[1]
        given = np.array(ax, dtype=object)
        if not (given.size == 1 or given.size >= n_panels) or not all(
            isinstance(part, import_pyplot().Axes) for part in given.flat
        ):
            raise ValueError(
                f"ax must be one matplotlib Axes, or one for each of the {n_panels} "
                f"panel(s); got {ax!r}."
            )
        self.ax_, self.features_ = given.flat[0], list(self.panels)
        self.figure_, axes = self.ax_.figure, list(given.flat[:n_panels])
        if given.size < n_panels:
            axes = _split(self.ax_, n_rows, n_columns, n_panels)
        else:
            n_columns = given.shape[-1] if given.ndim > 1 else given.size
        for spare in given.flat[n_panels:]:
            spare.set_axis_off()
        self.axes_, artists = np.array(axes), []
        terms: list[Any] = []
        for k, (part, panel) in enumerate(zip(axes, self.panels.values(), strict=True)):
            if isinstance(panel, SurfacePanel):
                artists.append(draw_surface(part, panel, n_panels))
                continue
            if terms and self.sharey:
                part.sharey(terms[0])
            artists.append(draw_term(part, panel, self.level, n_panels))
            if k % n_columns and axes[k - 1] in terms:
                part.tick_params(labelleft=not self.sharey)
            else:
                part.set_ylabel(self.target_name, parse_math=False)
            if not self.sharey and n_panels > 1:
                part.set_ylim(_vertical_range([panel]))
            terms.append(part)
        self.scatters_, self.bands_, self.lines_ = map(list, zip(*artists, strict=True))
        if terms and n_panels > 1 and self.sharey:
            terms[0].set_ylim(_vertical_range(self.panels.values()))
        _add_legend(axes[0], terms, n_columns)
        return self


def _split(ax: Any, n_rows: int, n_columns: int, n_panels: int) -> list[Any]:
    ax.set_axis_off()
    ax.set_in_layout(False)
    grid = ax.get_subplotspec().subgridspec(n_rows, n_columns)
    return [ax.figure.add_subplot(grid[k]) for k in range(n_panels)]


def _vertical_range(panels: Any) -> tuple[float, float] | None:
    """Every fit and nearly every point, so that a few far ones flatten nothing."""
    shown = []
    for panel in (p for p in panels if isinstance(p, TermPanel)):
        shown += [panel.fit[0], panel.fit[0, :0] if panel.gap is None else panel.gap]
        if len(panel.knots):  # there are none if every category is new
            shown.append(np.quantile(panel.fit[1:], [0.1, 0.9]))
        if panel.y is not None and not panel.aside.all():
            shown.append(np.quantile(panel.y[~panel.aside], [FAR_SHARE, 1 - FAR_SHARE]))
    values = np.concatenate(shown)
    margin = 0.08 * np.ptp(values)
    return (values.min() - margin, values.max() + margin) if margin else None


def _add_legend(first: Any, axes: list[Any], n_columns: int) -> None:
    """Beside a lone panel, or above the first, where it covers nothing."""
    handles: dict[str, Any] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            handles.setdefault(label, handle)
    if not handles:  # there are only surfaces
        return
    legend = partial(
        first.legend, handles.values(), handles, frameon=False, fontsize="small"
    )
    if n_columns == 1:
        legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.3)
        return
    # It may run on above the next panel, and a blank title makes room.
    legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, borderpad=0).set_in_layout(
        False
    )
    first.set_title(" ")
