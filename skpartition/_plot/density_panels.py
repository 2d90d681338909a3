"""What each panel of a DensityDisplay shows. Nothing here draws.

Positions are places on a scale. Each list, and the first dimension of each array of
results, has one entry for each colour.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._typing import Floats
from .density_marginals import density_on_grid, marginal
from .density_scales import Scale
from .density_shades import shade

STRIP_POINTS = 400
MOST_EDGES = 400  # of a sieve along an axis; beyond this they are finer than a pixel
MASS_WIDTH = 0.025  # of an axis: the band in which a pair's panel shows a point mass
# A strip with less than this share, of its level and of its colour too, is no more
# than the fit's allowance for what it has not seen. As a line it would look like data.
LEAST_STRIP = 0.03
NUDGE = 1e-6  # of an axis, to each side of a step, so that it is drawn upright


@dataclass(frozen=True, eq=False)
class Panel:
    scales: list[Scale]  # the horizontal one first
    hue: Scale | None


@dataclass(frozen=True, eq=False)
class Curves(Panel):
    """A density, with the probabilities of its point masses; or the outline of bars."""

    x: Floats
    heights: Floats
    stems: Floats


class Shading(NamedTuple):
    x: Floats
    y: Floats
    values: Floats  # by row of y; the contour at p is the densest region of mass p


@dataclass(frozen=True, eq=False)
class Contours(Panel):
    shadings: list[Shading]
    outlines: Floats | None  # the four corners of each region of a sieve


@dataclass(frozen=True, eq=False)
class Strips(Contours):
    """A smooth feature, shaded in a strip for each level of the other."""

    middles: Floats  # (n_colours, n_levels)
    widths: Floats


@dataclass(frozen=True, eq=False)
class Tiles(Panel):
    """For each pair of levels, a rectangle whose area is its probability."""

    corners: Floats  # (n_colours, n_tiles, 4, 2)


def make_panel(
    estimator: Any, scales: list[Scale], hue: Scale | None, levels: Floats, size: int
) -> Panel:
    """``size`` is the number of grid points on each side of a panel of contours."""
    features = sorted(scale.feature for scale in [*scales, *filter(None, [hue])])
    model = marginal(estimator, features)
    boxes = _sieve_boxes(model, scales)
    n_smooth = sum(scale.is_smooth for scale in scales)
    if len(scales) == 1:
        grids = [_with_edges(scales[0].grid, boxes[..., 0])]
        return _curves(scales, hue, grids[0], _integrate(model, scales, grids, hue))
    grids = [
        _pair_grid(scale, size if n_smooth == 2 else STRIP_POINTS, boxes[..., j])
        for j, scale in enumerate(scales)
    ]
    joint = _integrate(model, scales, grids, hue)
    if not n_smooth:
        return _tiles(scales, hue, joint)
    across, up = map(_spread_masses, scales, grids, strict=True)
    joint = across @ joint @ up.T
    if n_smooth == 1:
        return _strips(scales, hue, grids, joint, levels)
    widths = [np.gradient(grid) for grid in grids]
    if estimator.metric == "haversine":  # the density is per steradian
        j = [scale.feature for scale in scales].index(0)
        widths[j] = widths[j] * np.cos(scales[j].ruler.value(grids[j])).clip(0)
    areas, coverage = np.outer(*widths), scales[0].coverage * scales[1].coverage
    shadings = [
        Shading(grids[0], grids[1], shade(density, areas, levels, coverage).T)
        for density in joint
    ]
    return Contours(scales, hue, shadings, _corners(boxes) if len(boxes) else None)


def _slots(scale: Scale, n_colours: int) -> Floats:
    """The middles of the bars, which stand side by side: (n_colours, n_levels)."""
    shifts = (np.arange(n_colours) + 0.5) / n_colours - 0.5
    return np.add.outer(scale.bar_width * shifts, scale.atom_places)


def _integrate(
    model: Any, scales: list[Scale], grids: list[Floats], hue: Scale | None
) -> Floats:
    """Along each scale, the density at its grid and then the mass of its atoms."""
    if hue is not None:
        scales, grids = [hue, *scales], [hue.grid, *grids]
    nodes, weights = zip(*map(_quadrature, scales, grids, strict=True), strict=True)
    order = np.argsort([scale.feature for scale in scales])
    columns, sides = [scales[j].column for j in order], [nodes[j] for j in order]
    joint = density_on_grid(model, columns, sides).transpose(*np.argsort(order))
    for matrix in weights:
        joint = np.tensordot(joint, matrix, (0, 1))
    return joint[None] if hue is None else joint


def _quadrature(scale: Scale, grid: Floats) -> tuple[Floats, Floats]:
    """Where to ask for the density, and the matrix that sums the answers."""
    atoms, values = scale.atoms, scale.ruler.value(grid)
    values = atoms.beside(values) if scale.is_smooth else values
    sums = np.diag(atoms.weights).repeat(atoms.nodes.shape[1], axis=1)
    matrix = block_diag(np.diag(scale.ruler.slope(grid)), sums)
    return np.r_[values, atoms.nodes.ravel()], matrix


def _curves(
    scales: list[Scale], hue: Scale | None, grid: Floats, joint: Floats
) -> Curves:
    (scale,), n_colours = scales, len(joint)
    heights, masses = np.hsplit(joint, [len(grid)])
    if scale.is_smooth:
        return Curves(scales, hue, np.tile(grid, (n_colours, 1)), heights, masses)
    sides = scale.bar_width / n_colours * np.array([-0.5, -0.5, 0.5, 0.5])
    x = np.add.outer(_slots(scale, n_colours), sides).reshape(n_colours, -1)
    outline = np.multiply.outer(masses, [0, 1, 1, 0]).reshape(n_colours, -1)
    return Curves(scales, hue, x, outline, np.empty((n_colours, 0)))


def _strips(
    scales: list[Scale],
    hue: Scale | None,
    grids: list[Floats],
    joint: Floats,
    levels: Floats,
) -> Strips:
    """Each strip is shaded by its own law, and is wider the likelier its level is."""
    is_upright = scales[1].is_smooth
    steps, smooth = scales if is_upright else scales[::-1]
    grid, joint = (grids[1], joint) if is_upright else (grids[0], joint.swapaxes(1, 2))
    lengths, n_colours = np.gradient(grid), len(joint)
    masses = joint @ lengths
    totals = np.minimum.outer(masses.sum(axis=1), masses.sum(axis=0))
    is_shown = masses >= LEAST_STRIP * totals
    widths = steps.bar_width / n_colours * np.sqrt(is_shown * masses / masses.max())
    sides = np.array([-0.5, NUDGE - 0.5, 0.5 - NUDGE, 0.5])
    middles = _slots(steps, n_colours)
    edges = middles[..., None] + np.multiply.outer(widths, sides)
    shadings = []
    for x, densities in zip(edges, joint * is_shown[..., None], strict=True):
        values = np.ones((*x.shape, len(grid)))
        for strip, density in zip(values, densities, strict=True):
            strip[1:3] = shade(density, lengths, levels, smooth.coverage)
        values = values.reshape(x.size, -1)
        shadings.append(
            Shading(x.ravel(), grid, values.T)
            if is_upright
            else Shading(grid, x.ravel(), values)
        )
    return Strips(scales, hue, shadings, None, middles, widths)


def _tiles(scales: list[Scale], hue: Scale | None, joint: Floats) -> Tiles:
    """The colours share each tile from left to right."""
    total = np.maximum(joint.sum(axis=0), np.finfo(float).tiny)
    side = np.sqrt(total / total.max())
    width, height = (scale.bar_width * side for scale in scales)
    x, y = np.meshgrid(*(scale.atom_places for scale in scales), indexing="ij")
    right = x + width * (joint.cumsum(axis=0) / total - 0.5)
    left = right - width * (joint / total)
    ends = np.broadcast_arrays(left, y - height / 2, right, y + height / 2)
    boxes = np.stack(ends, axis=-1).reshape(len(joint), -1, 2, 2)
    return Tiles(scales, hue, _corners(boxes))


def _corners(boxes: Floats) -> Floats:
    """From the lower and upper corners of rectangles to all four."""
    return boxes[..., [[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]


def _sieve_boxes(model: Any, scales: list[Scale]) -> Floats:
    """(n_regions, 2, n_scales); empty for the other methods."""
    if not hasattr(model, "partition_"):
        return np.empty((0, 2, len(scales)))
    boxes = np.stack([model.partition_.lower, model.partition_.upper], axis=1)
    ranks = np.argsort(np.argsort([scale.feature for scale in scales]))
    sides = []
    for scale, j in zip(scales, ranks, strict=True):
        # A region that reaches below 0 runs off the start of a log axis.
        sides.append(np.nan_to_num(scale.place(boxes[..., j]), nan=scale.limits[0]))
    return np.stack(sides, axis=-1)


def _pair_grid(scale: Scale, size: int, edges: Floats) -> Floats:
    if not scale.is_smooth:
        return scale.grid
    ranks = np.arange(len(scale.grid))
    grid = np.interp(np.linspace(0, ranks[-1], size), ranks, scale.grid)
    return _with_edges(grid, np.r_[edges.ravel(), _mass_bands(scale).ravel()])


def _mass_bands(scale: Scale) -> Floats:
    reach = MASS_WIDTH * np.ptp(scale.limits) / 2
    return np.add.outer(scale.atom_places, [-reach, reach]).clip(*scale.limits)


def _spread_masses(scale: Scale, grid: Floats) -> Floats:
    """The matrix that adds each point mass to the grid, over a visible band."""
    if not scale.is_smooth:
        return np.eye(len(scale.atoms.values))
    low, high = _mass_bands(scale).T
    in_band = (low <= grid[:, None]) & (grid[:, None] <= high)
    heights = np.divide(in_band, high - low, np.zeros(in_band.shape), where=high > low)
    return np.c_[np.eye(len(grid)), heights]


def _with_edges(grid: Floats, edges: Floats) -> Floats:
    """Add a point on each side of each step."""
    if not len(grid):
        return grid
    edges = np.unique(edges[(edges > grid[0]) & (edges < grid[-1])])
    if len(edges) > MOST_EDGES:
        return grid
    nudge = NUDGE * (grid[-1] - grid[0])
    return np.unique(np.concatenate([grid, edges - nudge, edges + nudge]))
