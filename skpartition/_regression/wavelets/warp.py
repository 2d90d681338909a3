"""The warp u = G(x), under which the design is close to uniform."""

import warnings
from typing import Any

import numpy as np

from ..._typing import Floats
from .levels import smooth_logs

SPAN = 4  # gaps pooled into one reading of the spacing
SPAN_VARIANCE = 0.3  # of the log of such a reading, for a random design
# A wiggle in the warp roughens a smooth curve, so each must be well supported.
WIGGLE_PENALTY = 8.0
# In mean gaps. A random design has a wider one once in 160,000, so it is a hole.
WIDEST_GAP = 12.0
# A Kolmogorov distance above both limits contradicts G. The second is in units of
# 1 / sqrt(n), and chance exceeds it once in 100,000 samples.
TOLERATED_DISTANCE, TOLERATED_CHANCE = 0.05, 2.5
ROUNDING = 1e-9  # that a computed CDF may show


def estimate_cdf(x: Floats) -> Floats:
    """A smooth estimate of G at sorted, distinct x.

    Ranks would move each point by its own random amount, which turns the slope of
    the curve into noise. Here each gap is divided by the local spacing instead.
    """
    n = len(x)
    if n == 1:
        return np.full(1, 0.5)
    edges = np.linspace(0, n - 1, max((n - 1) // SPAN, 1) + 1).round().astype(int)
    readings = _log_gaps(x[edges]) - np.log(np.diff(edges))
    spacing = np.interp(
        np.arange(n - 1) + 0.5,
        (edges[1:] + edges[:-1]) / 2,
        smooth_logs(readings, SPAN_VARIANCE, WIGGLE_PENALTY),
    )
    gaps = np.exp(np.clip(_log_gaps(x) - spacing, -100, np.log(WIDEST_GAP)))
    return (0.5 + np.append(0, np.cumsum(gaps / gaps.mean()))) / n


def _log_gaps(x: Floats) -> Floats:
    return np.log(np.maximum(np.diff(x / 2), 5e-324))  # halved, against overflow


def evaluate_cdf(design_cdf: Any, x: Floats, counts: Floats) -> Floats:
    """The caller's G at sorted, distinct x, each of which occurs ``counts`` times."""
    u = np.asarray(getattr(design_cdf, "cdf", design_cdf)(x.copy()), dtype=np.float64)
    if u.shape != x.shape:
        raise ValueError(
            f"design_cdf must return one value for each x: it gave shape {u.shape} "
            f"for shape {x.shape}."
        )
    if np.isnan(u).any():
        raise ValueError(f"design_cdf returned NaN at x = {x[np.isnan(u)][0]}.")
    if u.min() < -ROUNDING or u.max() > 1 + ROUNDING:
        raise ValueError(
            f"design_cdf must stay in [0, 1]; its values run from {u.min()} to "
            f"{u.max()}."
        )
    rising = np.maximum.accumulate(u)
    if np.any(rising - u > ROUNDING):
        raise ValueError(
            f"design_cdf must not decrease, but does by x = {x[(rising - u).argmax()]}."
        )
    _warn_if_contradicted(u, counts)
    return rising.clip(0, 1)


def _warn_if_contradicted(u: Floats, counts: Floats) -> None:
    n = counts.sum()
    above = np.cumsum(counts) / n
    distance = max(np.max(above - counts / n - u), np.max(u - above))
    if distance > max(TOLERATED_DISTANCE, TOLERATED_CHANCE / np.sqrt(n)):
        warnings.warn(
            f"The data contradicts design_cdf: their CDFs differ by {distance:.2f}. "
            "Check it, or leave design_cdf=None to have it estimated.",
            stacklevel=2,
        )


def positions(u: Floats) -> Floats:
    """u stretched from 0 to n - 1, with holes narrowed to ``WIDEST_GAP``."""
    gaps = np.diff(u)
    if not gaps.any():
        raise ValueError("design_cdf is constant over the whole range of x.")
    gaps = np.minimum(gaps / gaps.sum() * len(gaps), WIDEST_GAP)
    return np.append(0, np.cumsum(gaps / gaps.mean()))
