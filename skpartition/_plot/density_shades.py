"""Which shade each point of a grid takes, so that contours hold their probabilities."""

import numpy as np

from .._typing import Floats

NEARLY_EQUAL = 1.25  # densities within this factor are one height, on a plateau
# A plateau has this many times the mass of the next band of heights. For a normal
# peak the ratio is 1.6, and for a normal ridge at most 2.4, or 4 with a blunt top.
PLATEAU = 8


def shade(density: Floats, areas: Floats, levels: Floats, coverage: float) -> Floats:
    """Values whose contour at each level encloses the densest region of that mass.

    ``areas`` are those of the grid's cells, and ``coverage`` is the mass on the grid.
    """
    order = np.argsort(-density, axis=None)
    heights, held = density.ravel()[order], (density * areas).ravel()[order].cumsum()
    if not held[-1] > 0:
        return np.ones(density.shape)
    top = NEARLY_EQUAL * heights[0]  # a contour here encloses nothing
    cuts = _cuts(heights / top, held * (coverage / held[-1]), levels)
    return np.interp(-density / top, -np.r_[1, cuts, 0], np.r_[0, levels, 1])


def _cuts(heights: Floats, held: Floats, levels: Floats) -> Floats:
    """The height of each contour, given falling heights and the mass down to each.

    A contour across a plateau would follow mere noise, so it moves to the foot. If it
    then holds the next level's mass too, it gives way to that level.
    """

    def mass_above(cuts: Floats) -> Floats:
        return np.r_[0, held][np.searchsorted(-heights, -cuts, side="right")]

    reachable = np.minimum(levels, held[-1])
    cuts = heights[np.searchsorted(held, reachable)]
    top, foot, below = (mass_above(cuts * NEARLY_EQUAL**k) for k in (1, -1, -3))
    on_plateau = foot - top > PLATEAU * (below - foot)
    cuts = np.where(on_plateau, cuts / NEARLY_EQUAL, cuts)
    gives_way = mass_above(cuts) >= np.r_[levels[1:], np.inf]
    return np.minimum.accumulate(np.where(gives_way, 1, cuts))
