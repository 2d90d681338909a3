"""What a smooth curve with steps cannot hold: peaks, oscillations and roughness.

More priors compete for a column that shows any: warped wavelets, for roughness that
comes and goes, and a steady roughness. The fits are averaged by their evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pywt
from scipy import special

from ..._typing import Floats
from ..wavelets.design import Design
from ..wavelets.shrink import Grid, learn_prior
from .even import Even
from .sites import Sites
from .steady import Steady, fit_steady

# A cusp or a jump takes many coefficients of a long wavelet, so a short one competes.
SHORT = np.array(pywt.Wavelet("db2").filter_bank[:2])
# No prior is the truth, so Bayes factors overstate the case, and by more for each
# degree of freedom that the fit has.
TEMPERATURE, TEMPERATURE_PER_FREEDOM = 2.0, 0.25
# In nats: wavelets choose their own variances, in all and for each degree of freedom.
CHOOSING_COST, ADAPTING_COST = 10.0, 0.25
# Of each prior's posterior variance, what its errors bear out
BAND_SHARES = np.array([1, 1, 0.6, 0.6])
NEGLIGIBLE = 0.02  # a share
STEADY = 1  # the place of the state-space smoother among the candidates
# Nats for each of its degrees of freedom. An even fit so far ahead of the steady one is
# ahead of the wavelets too, which saves their time.
DECISIVE = 3.0
CLEAR_HUM = 10.0  # nats
MOST_LEVERAGE = 0.98  # of a site, so that it keeps a held-out error
NOISELESS = 1e-3  # deviations; smaller residuals leave nothing to find
SHORT_RUN = 4  # sites
OVERLAP = 4 / 3  # the variance of a mean square of running sums, for each site shared
BUSY = 14.0  # degrees of freedom, which a prior that adapts might save
BUSY_SHARE = 0.03  # or that many for each site
SCAN_MARGIN, ENERGY_LIMIT = 1.0, 2.5  # in squared deviations, and in deviations


@dataclass(frozen=True)
class Detail:
    """A whole curve, at the knots of the Design."""

    values: Floats  # (n_knots,)
    variances: Floats  # (n_knots,)
    doubt: Floats  # (n_sites,): the part of that variance that came from the noise


class Candidate(NamedTuple):
    log_evidence: float
    freedom: float
    squares: float  # of the residuals and the coefficients, each over its variance
    fit: Callable[[], Floats]  # (2, n_knots): the posterior mean and variance


def may_have_detail(sites: Sites, even: Even, n_columns: int) -> bool:
    """Whether the even fit is strained, or its residuals agree beyond chance."""
    if n_columns == 1 and (
        even.freedom > min(BUSY, BUSY_SHARE * len(sites.y)) or len(even.steps)
    ):
        return True
    z = (sites.calm - even.curve) * np.sqrt(sites.nominal)
    n, size = len(z), np.sqrt(np.mean(z**2))
    if size < NOISELESS:
        return False
    before, chance = np.append(0, np.cumsum(z / size)), 2 * np.log(n_columns)
    highest = 2 * np.log(n) + SCAN_MARGIN + chance
    for length in 2 ** np.arange(int(np.log2(n)) - 1):
        squares = (before[length:] - before[:-length]) ** 2 / length
        # Any fit calms long runs, but only an oscillation calms short ones.
        excess = squares.mean() - 1 if length > SHORT_RUN else abs(squares.mean() - 1)
        limit = np.sqrt((ENERGY_LIMIT**2 + chance) * OVERLAP * (length - 1) / n)
        if (length > 1 and excess > limit) or squares.max() > highest:
            return True
    return False


def fit_detail(
    design: Design,
    knots: Floats,
    sites: Sites,
    even: Even,
    taps: Floats,
    rescale: bool,
    least_share: float,
) -> Detail | None:
    """None if the even fit leaves the others less than ``least_share``. With
    ``rescale``, the noise is estimated and may be far less than the sites say."""
    line = _line(design.t, sites.calm, sites.nominal)
    level = sites.less(line)
    steady = fit_steady(design.t, level.calm, level.nominal, rescale)
    log_evidence = sites.log_likelihood(even.curve) + even.log_occam
    if log_evidence - steady.log_evidence > DECISIVE * even.freedom + CHOOSING_COST:
        return None
    pilot = _smooth(steady, design, level.calm, level.nominal)[0]
    pilot += design.at_knots(level.calm - pilot[design.site_knots])
    candidates = [
        Candidate(
            log_evidence,
            even.freedom,
            even.freedom - 2 * sites.log_likelihood(even.curve),
            lambda: even.fit(sites, knots) - np.c_[[1, 0]] * design.at_knots(line),
        ),
        Candidate(
            steady.log_evidence,
            steady.freedom,
            len(line),
            partial(_smooth, steady, design, level.y, level.precision),
        ),
        *(_wavelets(design, level, pilot, filters) for filters in (taps, SHORT)),
    ]
    shares = _shares(candidates, len(line), rescale)
    if 1 - shares[0] < least_share:
        return None
    used = np.flatnonzero(shares > NEGLIGIBLE)
    means, variances = np.swapaxes([candidates[k].fit() for k in used], 0, 1)
    shares = shares[used] / shares[used].sum()
    values = shares @ means
    variance = shares @ (BAND_SHARES[used, None] * variances + (means - values) ** 2)
    leverage = shares @ _leverage(variances, design, sites)

    if rescale and used[shares.argmax()] != STEADY:
        more, doubt = _hum(design, level.less(values[design.site_knots]))
        values, variance = values + more, variance + doubt
        leverage += (1 - leverage) * _leverage(doubt, design, sites)
    return Detail(values + design.at_knots(line), variance, leverage / sites.precision)


def _shares(candidates: list[Candidate], n_sites: int, rescale: bool) -> Floats:
    logs = np.array([candidate.log_evidence for candidate in candidates])
    if rescale:  # the steady prior chose its own noise level, so all may
        logs += _rescaling_gain(np.array([c.squares for c in candidates]), n_sites)
    freedom = candidates[logs.argmax()].freedom
    return special.softmax(logs / (TEMPERATURE + TEMPERATURE_PER_FREEDOM * freedom))


def _rescaling_gain(squares: Any, n_sites: int) -> Any:
    """What the evidence gains if every variance is multiplied by the best factor."""
    ratios = np.maximum(squares / n_sites, 1e-12)
    return n_sites / 2 * (ratios - 1 - np.log(ratios))


def _hum(design: Design, rest: Sites) -> Floats:
    """A hum that is faint beside the peaks is in no one wavelet, but shows in all.

    Returns its mean and variance, of shape (2, n_knots).
    """
    hum, silence = (
        fit_steady(design.t, rest.calm, rest.nominal, True),
        rest.log_likelihood(0),
    )
    if (
        hum.log_evidence
        < silence + _rescaling_gain(-2 * silence, len(rest.y)) + CLEAR_HUM
    ):
        return np.zeros((2, len(design.at_knots.index)))
    return _smooth(hum, design, rest.y, rest.precision)


def _leverage(variances: Floats, design: Design, sites: Sites) -> Floats:
    # A wavelet fit's variance is that of evenly spread data, so it can be too high.
    at_sites = variances[..., design.site_knots]
    return np.minimum(at_sites * sites.precision, MOST_LEVERAGE)


def _smooth(steady: Steady, design: Design, y: Floats, precision: Floats) -> Floats:
    on_knots = np.zeros((2, len(design.at_knots.index)))
    on_knots[:, design.site_knots] = y, precision
    return steady(design.at_knots(design.t), *on_knots)


def _wavelets(design: Design, sites: Sites, pilot: Floats, taps: Floats) -> Candidate:
    grid, knots = Grid(design.stretched, taps), design.at_knots(design.stretched)
    prior = learn_prior(grid, grid.close(knots, pilot), sites.calm, sites.nominal)
    cost = CHOOSING_COST + ADAPTING_COST * prior.freedom
    fitting = sites.log_likelihood(grid.at_sites(prior.curve))
    return Candidate(
        fitting + prior.log_occam - cost,
        prior.freedom,
        prior.freedom - 2 * fitting,
        lambda: np.array(
            [*map(grid.at(knots), prior.posterior(sites.y, sites.precision))]
        ),
    )


def _line(t: Floats, y: Floats, weights: Floats) -> Floats:
    t = t - np.average(t, weights=weights)
    return np.average(y, weights=weights) + t * ((weights * t) @ y) / (
        (weights * t) @ t
    )
