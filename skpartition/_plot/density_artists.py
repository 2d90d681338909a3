"""Draw one panel of a DensityDisplay, in the colours of the current style."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import rcParams
lazy from matplotlib.collections import PolyCollection
lazy from matplotlib.colors import to_rgba_array

from .._typing import Floats
from .colours import NEUTRAL, colour_of
from .density_panels import Contours, Curves, Panel, Strips, Tiles

OPACITIES = (0.95, 0.22)  # of the innermost contour and the outermost
HUE_OPACITIES = (0.75, 0.14)  # less, so that one colour shows through another
BENEATH = 0.9  # the dots' zorder, under the shading
DOT_AREAS = (12, 5)  # at full ink, in a lone panel and in a small one
RUG_HEIGHT = 0.035
TALLEST_STEM = 0.88  # of a panel, for a probability of 1; its label needs the rest


def shades(colour: str, n_levels: int, has_hue: bool) -> Floats:
    """From the innermost contour outward. They fade into any background."""
    opacities = np.linspace(*HUE_OPACITIES if has_hue else OPACITIES, n_levels)
    return to_rgba_array([colour] * n_levels, opacities)


def draw_curves(ax: Any, panel: Curves) -> list[Any]:
    (scale,), lines = panel.scales, []
    width, opacity = (1.5, 0.15) if scale.is_smooth else (0, 0.8)
    for k, (places, heights) in enumerate(zip(panel.x, panel.heights, strict=True)):
        x = scale.ruler.on_axis(places)
        lines += ax.plot(x, heights, color=colour_of(k), linewidth=width)
        ax.fill_between(x, heights, color=colour_of(k), alpha=opacity, linewidth=0)
    if panel.stems.size:
        _draw_stems(ax, scale.ruler.on_axis(scale.atom_places), panel.stems)
    ax.set_ylim(bottom=0)
    return lines


def _draw_stems(ax: Any, x: Floats, masses: Floats) -> None:
    """They are probabilities, so they stand apart from the density's scale."""
    on_panel, ink = ax.get_xaxis_transform(), rcParams["text.color"]
    tops = TALLEST_STEM * masses.cumsum(axis=0)
    for k, (mass, top) in enumerate(zip(masses, tops, strict=True)):
        colour, width = (ink, 1.5) if len(masses) == 1 else (colour_of(k), 2.5)
        bottom = top - TALLEST_STEM * mass
        ax.vlines(x, bottom, top, colour, lw=width, transform=on_panel, zorder=3)
    ax.scatter(x, tops[-1], 24, ink, transform=on_panel, zorder=4, linewidths=0)
    ground = {"facecolor": ax.get_facecolor(), "alpha": 0.7, "pad": 0.5, "lw": 0}
    for place, top, mass in zip(x, tops[-1], masses.sum(axis=0), strict=True):
        ax.annotate(
            f"{mass:.0%}" if mass >= 0.095 else f"{mass:.1%}",
            (place, top),
            (0, 5),
            on_panel,
            "offset points",
            ha="center",
            fontsize="small",
            bbox=ground,
            in_layout=False,
        )


def draw_contours(ax: Any, panel: Contours, levels: Sequence[float]) -> list[Any]:
    across, up = (scale.ruler.on_axis for scale in panel.scales)
    overlap = panel.hue is not None and not isinstance(panel, Strips)
    filled = []
    for k, (x, y, values) in enumerate(panel.shadings):
        mesh = across(x), up(y), values
        colours = shades(colour_of(k), len(levels), overlap)
        filled.append(
            ax.contourf(*mesh, [0, *levels], colors=colours, antialiased=True)
        )
        if overlap and values.min() < levels[-1]:
            ax.contour(*mesh, levels[-1:], colors=colour_of(k), linewidths=0.7)
    if panel.outlines is not None:
        style: Any = {"facecolor": "none", "edgecolor": NEUTRAL, "linewidth": 0.4}
        ax.add_collection(PolyCollection(_on_axes(panel, panel.outlines), **style))
    return filled


def draw_tiles(ax: Any, panel: Tiles) -> list[Any]:
    style: Any = {"alpha": 0.8, "linewidth": 0}
    return [
        ax.add_collection(
            PolyCollection(_on_axes(panel, c), color=colour_of(k), **style)
        )
        for k, c in enumerate(panel.corners)
    ]


def _on_axes(panel: Panel, corners: Floats) -> list[Floats]:
    sides = [s.ruler.on_axis(corners[..., j]) for j, s in enumerate(panel.scales)]
    return list(np.stack(sides, axis=-1))


def draw_points(
    ax: Any, panel: Panel, rows: Floats, hues: Floats, is_small: bool
) -> None:
    """A rug under a curve, or dots under contours. Bars and tiles have none."""
    if not any(scale.is_smooth for scale in panel.scales):
        return
    places = np.array([s.place(x) for s, x in zip(panel.scales, rows.T, strict=True)])
    kinds = np.zeros(len(rows), np.intp)
    is_shown = np.isfinite(places).all(axis=0)
    if panel.hue is not None:
        matches = hues[:, None] == panel.hue.atoms.values
        kinds = matches.argmax(axis=1)
        is_shown &= matches.any(axis=1)
    places, kinds = places[:, is_shown], kinds[is_shown]
    if not len(kinds):
        return
    palette = [colour_of(k) for k in range(kinds.max() + 1)]
    colours = NEUTRAL if panel.hue is None else [palette[k] for k in kinds]
    for scale, x in zip(panel.scales, places, strict=True):
        if isinstance(panel, Strips) and not scale.is_smooth:
            nearest = np.abs(x[:, None] - scale.atom_places).argmin(axis=1)
            jitter = np.random.default_rng(0).uniform(-0.5, 0.5, len(x))
            x[:] = panel.middles[kinds, nearest] + jitter * panel.widths[kinds, nearest]
        x[:] = scale.ruler.on_axis(x)
    # The more marks, the fainter each, so that their total ink is bounded.
    ink = float(np.clip(10 / np.sqrt(len(kinds)), 0.3, 0.8))
    if len(places) == 1:
        on_panel = ax.get_xaxis_transform()
        ax.vlines(
            *places, 0, RUG_HEIGHT, colours, transform=on_panel, lw=0.6, alpha=ink
        )
    else:
        size = DOT_AREAS[is_small] * ink
        ax.scatter(*places, size, colours, alpha=ink, linewidths=0, zorder=BENEATH)
