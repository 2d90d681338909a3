"""DensityDisplay: one feature, a pair, or a triangle of both."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.patches import Patch

from .._columns import Schema, find_feature, read_query
from .._density.estimator import AdaptivePartitionDensity
from .._density.queries import check_features
from .density_artists import (
    NEUTRAL,
    draw_contours,
    draw_curves,
    draw_points,
    draw_tiles,
    shades,
)
from .density_layout import arrange, layout, strip_inner_labels
from .density_panels import Contours, Curves, Panel, Tiles, make_panel
from .density_scales import Scale, draw_rows, make_scale
from .density_ticks import axis_name, level_names, set_scale
from .optional import import_pyplot
from .wrappers import unwrap

MOST_FEATURES = 8  # more would make the panels too small to read
MOST_POINTS = 2000  # more would bloat a vector file
MOST_COLOURS = 10  # matplotlib's default cycle repeats after these
LONE_GRID, SMALL_GRID = 240, 110  # points on a side, about 1.5 pixels apart

type Features = int | str | Sequence[int | str]


class DensityDisplay:
    """A picture of a fitted density. Make one with :meth:`from_estimator`.

    One feature gives a curve, and two give filled contours around the densest regions
    that hold stated probabilities. More give a triangle of panels, with each feature
    on the diagonal and each pair below it. A category, or a number with few values,
    gives bars, strips or tiles instead. A point mass is a stem, and a sieve's regions
    are outlined.

    Parameters
    ----------
    panels : dict
        The computed panels, keyed by their (row, column) in the triangle.
    feature_names : list of str
        The labels of the axes.
    levels : sequence of float
        The probabilities that the contours enclose.
    points : ndarray of shape (n_points, n_features), default=None
        Rows to draw as a rug or as dots. With a hue, it is one more column.
    hue_name : str, default=None
        The title of the colours' legend.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on; for a triangle, the hidden axes that it fills. Given an
        array of axes, it is the one that holds the legend.
    axes_ : ndarray of matplotlib Axes
        Each panel's axes by row and column, with None above the diagonal.
    figure_ : matplotlib Figure
        The figure that holds them.
    lines_, contours_ : list
        The curves and the filled contour sets, in the order of the panels, and within
        a panel one for each colour. Bars have their outline for a curve, and tiles
        have a collection of polygons for a contour set.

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
        hue_name: str | None = None,
    ) -> None:
        self.panels = panels
        self.feature_names = feature_names
        self.levels = levels
        self.points = points
        self.hue_name = hue_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike | None = None,
        features: Features | None = None,
        ax: Any = None,
        *,
        levels: Sequence[float] = (0.25, 0.5, 0.75, 0.95),
        hue: int | str | None = None,
        log_scale: Features | None = None,
    ) -> Self:
        """Draw a fitted density, or its marginals.

        Parameters
        ----------
        estimator : AdaptivePartitionDensity
            Fitted, by any method. It may be inside a search or a FrozenEstimator.
        X : array-like of shape (n_samples, n_features), default=None
            Rows to mark, with all the columns of the fit. At most 2,000 are drawn.
        features : int, str or sequence of them, default=None
            Up to 8 columns, by index or by name. None is all of them, but for ``hue``.
        ax : matplotlib Axes or array-like of them, default=None
            Where to draw: see :meth:`plot`. None makes a new figure.
        levels : sequence of float, default=(0.25, 0.5, 0.75, 0.95)
            The probabilities that the contours enclose. A contour does not cut across
            a flat part of the density, so there it encloses more.
        hue : int or str, default=None
            A category, or a number with few values, whose up to 10 levels are drawn in
            colours of their own.
        log_scale : int, str or sequence of them, default=None
            The features to put on a log axis. Their density is then per factor of 10.
            If one has zeros or negative values, its axis is linear close to 0.

        Returns
        -------
        display : DensityDisplay
            The computed values and the artists.
        """
        import_pyplot()
        estimator = unwrap(estimator, AdaptivePartitionDensity)
        schema = estimator._schema
        hues = [] if hue is None else [find_feature(schema.labels, hue)]
        columns = choose_columns(schema, features, hues)
        logged = choose_logged(schema, log_scale)
        shares = np.unique(np.asarray(levels, dtype=np.float64))
        if not (shares.size and 0 < shares[0] <= shares[-1] < 1):
            raise ValueError(f"levels must be between 0 and 1; got {levels!r}.")
        rows = np.empty((0, len(schema.columns)))
        if X is not None:
            rows = read_query(estimator, schema, X)
        if len(rows) > MOST_POINTS:
            rows = np.random.default_rng(0).choice(rows, MOST_POINTS, replace=False)

        draws = draw_rows(estimator)
        scales = [
            make_scale(estimator, j, draws[..., j], rows[:, j], j in logged)
            for j in columns + hues
        ]
        colours = check_hue(scales[-1]) if hues else None
        size = LONE_GRID if len(scales) == 2 else SMALL_GRID
        panels = {
            at: make_panel(estimator, [scales[j] for j in shown], colours, shares, size)
            for at, shown in layout(len(columns)).items()
        }
        known = getattr(estimator, "feature_names_in_", None)
        names = [f"x{j}" if known is None else str(known[j]) for j in columns + hues]
        return cls(
            panels=panels,
            feature_names=names[: len(columns)],
            levels=shares.tolist(),
            points=None if X is None else rows[:, columns + hues],
            hue_name=names[-1] if hues else None,
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the computed values again.

        Parameters
        ----------
        ax : matplotlib Axes or array-like of them, default=None
            Where to draw. A triangle divides a single Axes. It also takes a square
            array with a side for each feature, and hides those above the diagonal; or
            one Axes for each panel, row by row. None makes a new figure.

        Returns
        -------
        display : DensityDisplay
            This display, with new artists.
        """
        n_features, is_small = len(self.feature_names), len(self.panels) > 1
        self.ax_, self.axes_, is_triangle = arrange(ax, n_features)
        self.figure_ = self.ax_.figure
        self.lines_: list[Any] = []
        self.contours_: list[Any] = []
        for (row, column), shown in layout(n_features).items():
            axes, panel = self.axes_[row, column], self.panels[row, column]
            if isinstance(panel, Curves):
                self.lines_ += draw_curves(axes, panel)
            elif isinstance(panel, Contours):
                self.contours_ += draw_contours(axes, panel, self.levels)
            elif isinstance(panel, Tiles):
                self.contours_ += draw_tiles(axes, panel)
            if self.points is not None:
                rows, hues = self.points[:, shown], self.points[:, -1]
                draw_points(axes, panel, rows, hues, is_small)
            self._label(axes, panel, shown, is_small)
            if is_triangle:
                strip_inner_labels(axes, row, column, n_features)
        self._add_legend(is_triangle)
        return self

    def _label(self, ax: Any, panel: Panel, shown: list[int], is_small: bool) -> None:
        ax.spines[["top", "right"]].set_visible(False)
        for axis, scale, j in zip(
            (ax.xaxis, ax.yaxis), panel.scales, shown, strict=False
        ):
            set_scale(axis, scale, is_small)
            name = axis_name(self.feature_names[j], scale)
            axis.set_label_text(name, parse_math=False)
        if len(shown) == 1:
            ax.set_ylabel(height_name(panel.scales[0]))

    def _add_legend(self, is_triangle: bool) -> None:
        """The colours, and the shades that some panel uses."""
        hue, entries = self.panels[0, 0].hue, []
        if hue is not None:
            entries = [(self.hue_name, "none")]
            entries += [(name, f"C{k}") for k, name in enumerate(level_names(hue))]
        used: set[int] = set()
        for panel in self.panels.values():
            for shading in panel.shadings if isinstance(panel, Contours) else ():
                used.update(np.unique(np.searchsorted(self.levels, shading.values)))
        tints = shades("C0" if hue is None else NEUTRAL, len(self.levels), False)
        bands = [
            (f"{100 * level:g}%", tints[k])
            for k, level in enumerate(self.levels)
            if k in used
        ]
        entries += [("Probability", "none"), *bands] if bands else []
        if not entries:
            return
        (title, _), *entries = entries
        where = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        legend = self.ax_.legend(
            [Patch(facecolor=colour, linewidth=0) for _, colour in entries],
            [""] * len(entries),  # a label that starts with "_" would be left out
            title=title,
            frameon=False,
            alignment="left",
            **{"loc": "upper right"} if is_triangle else where,
        )
        legend.get_title().set_parse_math(False)
        for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=name, parse_math=False)
        legend.set_in_layout(not is_triangle)


def choose_columns(schema: Schema, features: Any, hues: list[int]) -> list[int]:
    if features is None:
        features = [j for j in range(len(schema.columns)) if j not in hues] or hues
    columns = check_features(schema, features).tolist()
    if set(hues) & set(columns):
        raise ValueError(
            f"{schema.labels[hues[0]]!r} is the hue, so it cannot be in features too."
        )
    if len(columns) > MOST_FEATURES:
        raise ValueError(
            f"A display shows at most {MOST_FEATURES} features, not {len(columns)}. "
            "Choose some with features=[...]."
        )
    return columns


def choose_logged(schema: Schema, log_scale: Any) -> list[int]:
    listed = np.atleast_1d(np.array([] if log_scale is None else log_scale, object))
    if any(isinstance(feature, bool | np.bool_) for feature in listed):
        raise ValueError(
            f"log_scale takes features, by index or by name; got {log_scale!r}."
        )
    return [find_feature(schema.labels, feature) for feature in listed]


def check_hue(scale: Scale) -> Scale:
    if scale.is_smooth or len(scale.atoms.values) > MOST_COLOURS:
        raise ValueError(
            f"hue must have at most {MOST_COLOURS} levels under the default method, "
            f"but {scale.column.label!r} is continuous or has more."
        )
    return scale


def height_name(scale: Scale) -> str:
    if not scale.is_smooth:
        return "Probability"
    if scale.ruler.scale != "linear":
        return "Density per decade"
    return "Density per day" if scale.ruler.unit == "date" else "Density"
