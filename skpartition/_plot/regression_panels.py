"""Draw one panel of a RegressionDisplay."""

from typing import Any, NamedTuple

import numpy as np

from .._regression.curve import PLAIN
from .._typing import Floats
from .colours import NEUTRAL, colour_of, diverging
from .density_rulers import Ruler
from .density_scales import Atoms, Scale
from .density_ticks import set_scale
from .regression_terms import PanelScale, SurfacePanel, TermPanel

JITTER = 0.28  # of the room that a category has, to each side
GAP_OFFSET = 0.08  # of the range, past its end


class Artists(NamedTuple):
    points: Any
    band: Any
    line: Any


def draw_term(ax: Any, panel: TermPanel, level: float, n_panels: int) -> Artists:
    scale, percent = panel.scale, f"{100 * level:g}%"
    x, knots = _along(scale, _jittered(scale, panel.x)), _along(scale, panel.knots)
    size, kept = _point_size(len(x), n_panels), ~panel.aside
    if panel.y is None:
        points = ax.scatter(
            x,
            np.full(len(x), 0.02),
            30,
            NEUTRAL,
            marker="|",
            alpha=0.3,
            linewidths=0.5,
            transform=ax.get_xaxis_transform(),
            label="Data",
        )
    else:
        points = ax.scatter(
            x[kept],
            panel.y[kept],
            size,
            NEUTRAL,
            alpha=0.45,
            linewidths=0,
            label="Data",
        )
    colour, (value, low, high) = colour_of(0), panel.fit
    if scale.codes is None:
        (line,) = ax.plot(knots, value, c=colour, lw=1.4, label="Fit")
        band = ax.fill_between(
            knots, low, high, color=colour, alpha=0.3, lw=0, label=f"{percent} band"
        )
    else:
        (line,) = ax.plot(knots, value, "o", c=colour, ms=4, label="Fit")
        band = ax.vlines(knots, low, high, colour, lw=2, label=f"{percent} band")
    if panel.interval is not None:
        style = "--" if scale.codes is None else "_"
        ends = ax.plot(knots, panel.interval.T, style, c=colour, lw=0.9)
        ends[0].set_label(f"{percent} of new values")
    if panel.gap is not None:
        at = _along(scale, panel.knots[-1:] + GAP_OFFSET * np.ptp(panel.knots))
        ax.plot(at, panel.gap[:1], "D", c=colour, ms=4, label="Missing")
        ax.vlines(at, *panel.gap[1:], colour, lw=2)
    if panel.aside.any():
        # At the edge, since a wild value would flatten all the rest.
        is_low = (
            np.zeros(len(x), bool) if panel.y is None else panel.y < np.median(value)
        )
        for side, edge, marker in (~is_low, 0.98, "^"), (is_low, 0.02, "v"):
            if (rows := panel.aside & side).any():
                ax.plot(
                    x[rows],
                    np.full(rows.sum(), edge),
                    marker,
                    c=colour_of(3),
                    ms=5,
                    transform=ax.get_xaxis_transform(),
                    label="Set aside",
                )
    _label(ax.xaxis, scale, n_panels)
    ax.spines[["top", "right"]].set_visible(False)
    return Artists(points, band, line)


def draw_surface(ax: Any, panel: SurfacePanel, n_panels: int) -> Artists:
    centres = map(_along, panel.scales, panel.centres, strict=True)
    mesh = ax.pcolormesh(
        *centres,
        panel.values,
        shading="nearest",
        cmap=diverging(ax).with_extremes(bad=(NEUTRAL, 0.3)),  # unlike no effect
        vmin=-panel.limit,
        vmax=panel.limit,
        rasterized=True,
    )
    places = [
        _along(s, _jittered(s, x))
        for s, x in zip(panel.scales, panel.points, strict=True)
    ]
    size = _point_size(len(places[0]), n_panels) / 3
    points = ax.scatter(*places, size, NEUTRAL, alpha=0.4, linewidths=0)
    ax.figure.colorbar(mesh, cax=ax.inset_axes([1.03, 0, 0.05, 1]))
    for axis, scale in zip((ax.xaxis, ax.yaxis), panel.scales, strict=True):
        _label(axis, scale, n_panels)
    return Artists(points, None, mesh)


def _point_size(n_points: int, n_panels: int) -> float:
    return float(np.clip(3000 / n_points / n_panels**0.5, 3, 14))


def _jittered(scale: PanelScale, places: Floats) -> Floats:
    if scale.codes is None:
        return places
    rng = np.random.default_rng(list(scale.name.encode()))
    return places + rng.uniform(-JITTER, JITTER, len(places))


def _along(scale: PanelScale, places: Floats) -> np.ndarray:
    column = scale.column
    if column.kind != "date" or column.period:
        return places
    return places.astype(f"M8[{column.unit}]")


def _label(axis: Any, scale: PanelScale, n_panels: int) -> None:
    """Name the axis and tick it as a density's is, within the limits that it has."""
    column, ax, side = scale.column, axis.axes, axis.axis_name
    unit = f" ({column.unit})" if column.kind == "duration" else ""
    axis.set_label_text(scale.name + unit, parse_math=False)
    limits = np.array(axis.get_view_interval())
    is_automatic = getattr(ax, f"get_autoscale{side}_on")()
    labels = scale.labels() if scale.codes is not None and len(scale.codes) else None
    places = np.arange(len(labels or ()), dtype=float)
    atoms = Atoms(places, places[:, None], np.ones(len(places)), np.empty((0, 2)))
    ruler = Ruler(unit="date" if column.kind == "date" and not column.period else "")
    grid = np.empty(0) if labels else limits
    set_scale(axis, Scale(0, PLAIN, ruler, atoms, grid, labels=labels), n_panels > 1)
    getattr(ax, f"set_{side}lim")(limits, auto=is_automatic)
