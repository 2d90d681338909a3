"""Priors on the roughness of the pilot, and the smoother that runs them.

Variances are relative to that of y. ``typical`` is the median noise variance.
"""

from typing import NamedTuple

import numpy as np

from .._parallel import row_chunks
from .._typing import Floats
from ._regimes import N_REGIMES, smooth

N_SMOOTH = N_REGIMES - 1  # the last regime is the jump
ROUGHEST_BEND = 20.0  # lets the curve follow a peak one site wide
JUMP_VARIANCE = 8.0  # wide, so that small wiggles are not explained as jumps
VAGUE_VARIANCE = 10.0
# The smoothest regime averages over this share of the sites, within these limits.
SMOOTHEST_SHARE, SMOOTHEST_SITES = 0.6, (10, 3000)
# Chances per site of moving to a regime of similar roughness, and to any regime.
STEP_RATE, LEAP_RATE = 0.2, 0.005
STEP_REACH = 3.0  # in log variance
N_WALKS = 5  # of the steady regimes are random walks, as many time series are
GENTLEST_WALK, WILDEST_WALK = 0.01, 3.0  # in variances of the noise, and of y
NEVER = 1e-9
# The filters run on overlapping stretches, which bounds their memory.
STRETCH, OVERLAP = 32768, 3000


class Chain(NamedTuple):
    transition: Floats
    share: Floats  # of the gaps that each regime has in the long run
    bend: Floats  # the variance that it adds to the slope, per unit of distance
    drift: Floats  # and to the value
    vague: float


class Posterior(NamedTuple):
    """The curve at each site. ``jump``, ``bend`` and ``drift`` are of the last gap."""

    residual: Floats
    variance: Floats
    slope: Floats
    inlier: Floats
    left_out_residual: Floats
    left_out_variance: Floats
    jump: Floats
    bend: Floats
    drift: Floats
    log_likelihood: Floats


def switching_chain(shares: Floats, jump_rate: float, n: int, typical: float) -> Chain:
    """A reversible chain that spends time in the smooth regimes as ``shares`` says."""
    bend = _bends(N_SMOOTH, n, typical)
    near = np.exp(-np.abs(np.log(bend[:, None] / bend)) / STEP_REACH)
    np.fill_diagonal(near, 0)
    shares = shares / shares.sum() * (1 - jump_rate)
    share = np.append(shares, jump_rate)

    flows = np.empty((N_REGIMES, N_REGIMES))
    flows[:-1, :-1] = STEP_RATE * near / near.sum(axis=1).max()
    flows[:-1, :-1] *= np.minimum.outer(shares, shares)
    flows[:-1, :-1] += LEAP_RATE / N_REGIMES * np.sqrt(np.outer(shares, shares))
    flows[-1] = flows[:, -1] = jump_rate * share
    transition = flows / share[:, None]
    transition += np.diag(np.maximum(1 - transition.sum(axis=1), 0))
    drift = np.append(np.zeros(N_SMOOTH), JUMP_VARIANCE * (1 + typical))
    vague = VAGUE_VARIANCE * (1 + typical)
    return Chain(transition, share, np.append(bend, 0), drift, vague)


def steady_chain(n: int, typical: float) -> Chain:
    """A chain that never switches: an average of smoothing splines and random walks."""
    bend = np.append(_bends(N_SMOOTH - N_WALKS, n, typical), np.zeros(N_WALKS + 1))
    drift = np.zeros(N_REGIMES)
    drift[-1 - N_WALKS : -1] = np.geomspace(
        GENTLEST_WALK * typical, WILDEST_WALK, N_WALKS
    )
    share = np.append(np.ones(N_SMOOTH), NEVER) / N_SMOOTH
    transition = (1 - NEVER) * np.eye(N_REGIMES) + NEVER * share
    return Chain(transition, share, bend, drift, VAGUE_VARIANCE * (1 + typical))


def _bends(count: int, n: int, typical: float) -> Floats:
    # A bend of v / h^4 averages noise of variance v over about h sites.
    reach = np.clip(SMOOTHEST_SHARE * n, *SMOOTHEST_SITES)
    return np.geomspace(typical / reach**4, ROUGHEST_BEND * (1 + typical), count)


def run_chain(
    chain: Chain, t: Floats, y: Floats, noise: Floats, outlier_rates: Floats
) -> tuple[Posterior, Floats]:
    """The posterior, and the expected number of sites in each regime."""
    points = np.column_stack([t, y, noise, outlier_rates])
    columns = np.empty((len(Posterior._fields), len(t)))
    totals = np.zeros(N_REGIMES)
    for rows in row_chunks(len(t), STRETCH):
        first = max(rows.start - OVERLAP, 0)
        stretch = points[first : rows.stop + OVERLAP]
        part, counts = smooth(stretch, rows.start - first, rows.stop - first, *chain)
        columns[:, rows] = part.T
        totals += counts
    return Posterior(*columns), totals
