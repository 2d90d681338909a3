"""Where a column has many values, runs of them that the curve crosses without a bend.

Each run becomes one site, so a curve costs what its detail needs, whatever the rows.
"""

import numpy as np
from scipy import ndimage

from ..._typing import Floats, Integers, Mask

LEAST_RUNS = 4096  # so many follow any curve that shows no bend, and cost little
# Halvings from the scale at which a bend shows to the length of a run there. A lone one
# may be a jump, which can be placed far more finely than it can be seen.
FINER, FINER_IF_LONE = 3, 6
LONE_WINDOW, LONE_SHARE = 13, 0.35  # misses, and the most of them beyond 2 deviations
NOISE_WINDOW = 256  # values, over which the noise is taken to be even
FAINTEST = 1e-2  # of the mean variance; rare events leave whole windows silent
LEAST_NOISE = 1e-10  # a variance, where that of y is 1
UNUSUAL, UNUSUAL_SUM = 5.0, 3.0  # deviations of one miss, and of all those at one scale
# A squared miss over the noise that its own values show. A wild value makes it about 1,
# and a peak with shoulders far more.
SHOULDERS = 5.0
OVERLAP = 2.0  # neighbouring misses share values, which doubles the variance of a sum
FIRST_WINDOW, WIDENING = 32, 4  # misses that are summed, and the factor to the next sum


def find_runs(x: Floats, y: Floats, precision: Floats) -> Integers:
    """The first of each run of sorted, distinct x. The two ends stand alone.

    Blocks of 2, 4, 8, ... values are compared with their neighbours. Under independent
    noise of any law they miss by as much as single values do. ``precision`` may be off
    by a slowly varying factor.
    """
    longest = (len(x) // LEAST_RUNS).bit_length() - 1
    is_first = np.zeros(len(x), bool)
    is_first[:: 2**longest] = is_first[[1, -1]] = True
    x = np.ldexp(x, -np.frexp(np.abs(x[[0, -1]]).max())[1])
    noise = _squared_misses(x, y, precision)
    least = max(FAINTEST * noise.mean(), LEAST_NOISE * precision.mean())
    usual = ndimage.uniform_filter1d(noise, NOISE_WINDOW)
    np.maximum(usual, least, out=usual)
    for level in range(1, longest + FINER_IF_LONE):
        totals = _pair_up(precision)
        x, y = (_pair_up(precision * values) / totals for values in (x, y))
        precision, noise, usual = totals, _pair_up(noise) / 2, _pair_up(usual) / 2
        squares = _squared_misses(x, y, precision)
        is_large = squares > UNUSUAL**2 * usual
        is_large &= squares > SHOULDERS * ndimage.maximum_filter1d(noise, 3)
        is_odd = _in_odd_window((squares - noise) / least * ~is_large)
        _split(is_first, is_large | is_odd, level, FINER)
        if is_large.any():
            crowding = ndimage.uniform_filter1d(
                1.0 * (squares > 4 * usual), LONE_WINDOW
            )
            _split(is_first, is_large & (crowding < LONE_SHARE), level, FINER_IF_LONE)
    return np.flatnonzero(is_first)


def neighbour_misses(t: Floats, y: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """How far each y is from the line through its two neighbours, or at an end from its
    one, and the variance of that."""
    spans = (t[2:] - t[:-2]).clip(1e-300)
    left = (np.diff(t[1:]) / spans).clip(0, 1)
    misses, variances = y.copy(), 1 / precision
    for side in slice(-2), slice(2, None):
        misses[1:-1] -= left * y[side]
        variances[1:-1] += left**2 / precision[side]
        np.subtract(1, left, out=left)
    misses[[0, -1]] -= y[[1, -2]]
    variances[[0, -1]] += 1 / precision[[1, -2]]
    return misses, variances


def _pair_up(values: Floats) -> Floats:
    return values[:-1:2] + values[1::2]


def _squared_misses(x: Floats, y: Floats, precision: Floats) -> Floats:
    misses, variances = neighbour_misses(x, y, precision)
    return misses**2 / variances


def _split(is_first: Mask, is_bent: Mask, level: int, halvings: int) -> None:
    """Shorten the runs in and beside the bent blocks of 2**level values."""
    is_bent = is_bent | np.append(is_bent[1:], False) | np.append(False, is_bent[:-1])
    halvings = min(halvings, level)
    marks = np.repeat(is_bent, 2**halvings)
    is_first[:: 2 ** (level - halvings)][: len(marks)] |= marks


def _in_odd_window(excess: Floats) -> Mask:
    """Where the squared misses add up to more than the noise, or to less, which means
    a wave so short that it was taken for noise. Each sum is judged by its own terms'
    spread, of at least 1, so that heavy tails raise no alarm."""
    is_odd, length = np.zeros(len(excess), bool), FIRST_WINDOW
    while length < len(excess) * WIDENING:
        firsts = np.arange(max(len(excess) // length, 1)) * length
        lengths = np.diff(firsts, append=len(excess))
        sums, spreads = (np.add.reduceat(a, firsts) for a in (excess, excess**2))
        limit = OVERLAP * (UNUSUAL_SUM**2 + 2 * np.log(len(firsts)))
        if (odd := sums**2 > limit * np.maximum(spreads, lengths)).any():
            is_odd |= np.repeat(odd, lengths)
            excess = excess * ~is_odd
        length *= WIDENING
    return is_odd
