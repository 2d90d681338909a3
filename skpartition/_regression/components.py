"""One feature's terms as a finished Curve or Effects, in the units of the fit.

Each comes with a twin that holds what the feature adds to the joint variance.
``root``, of shape (1 + k, 1 + k), is that of the covariance of the intercept and the
feature's k coefficients.
"""

from dataclasses import replace

import numpy as np

from .._columns import Column
from .._typing import Floats
from . import link as links
from ._lookup import add_interpolated
from .curve import Curve
from .effects import Effects
from .fit import Fit
from .groups import GroupedPosterior
from .terms.basis import interpolate, union, with_middles
from .terms.curve import CurveFit
from .terms.term import Term
from .wavelets.basis import cell_centres, decompose, dyadic_size

OUTER = 1 / 3  # of the range, whose trend is carried on beyond it
TREND_GRID = np.linspace(0, 1, 97)
OVERSHOOT = 0.25  # of the range of y, that a lone curve may pass beyond it
ENOUGH_COEFFICIENTS = 4096  # for a curve that has fewer knots, however many sites


def make_effects(term: Term, root: Floats, column: Column) -> tuple[Effects, Effects]:
    """The rows of a category's table are its codes, a new category, and a gap."""
    values = term.basis.table @ term.coefficients
    extra = ~term.basis.table.any(axis=1) * term.variances.max(initial=0)
    variances = _variances([term], root, term.basis.knots) + extra
    return _effects(values, variances, column), _effects(0 * values, extra, column)


def make_group_effects(
    term: Term,
    posterior: GroupedPosterior,
    relaxed: GroupedPosterior,
    is_alone: bool,
    column: Column,
) -> tuple[Effects, Effects]:
    """The same for a category that was eliminated."""
    basis, own = term.basis, relaxed.own_variances
    shares = basis.shares[basis.codes]
    values = term.coefficients - shares @ term.coefficients
    shift = relaxed.mean[relaxed.equations.span] - term.coefficients
    if is_alone:  # the effect plus the intercept
        couplings = relaxed.couplings - 1
    else:  # the effect less the mean of all
        couplings = relaxed.couplings - shares @ relaxed.couplings
        own = own * (1 - 2 * shares) + shares**2 @ own
    variances = own + np.sum((couplings @ relaxed.rest.root) ** 2, axis=1)
    variances += (shift - shares @ shift) ** 2
    new = term.variances.max()
    table = np.column_stack([values, variances, posterior.own_variances])
    values, variances, extra = basis.tabulate(table, np.array([0, new, new])).table.T
    return _effects(values, variances, column), _effects(0 * values, extra, column)


def _effects(values: Floats, variances: Floats, column: Column) -> Effects:
    std = np.sqrt(variances)
    return Effects(values[:-2].copy(), std[:-2], std[-2], values[-1], std[-1], column)


def make_curve(
    fit: Fit, curve: CurveFit, root: Floats, column: Column
) -> tuple[Curve, Curve]:
    smooth, *steps = curve.terms
    line = curve.monotone or curve.whole()
    # The last entry of each of these is for a gap.
    knots, values, extra = line.knots, line.table[:, 0], np.zeros(len(line.table))
    for term in steps:
        at = with_middles(term.basis.knots)
        # The doubt about which side of each step x is on
        passed = (term.basis.at(at) - term.basis.table[0]).clip(0, 1)
        add_interpolated(knots, at, passed * (1 - passed) @ term.coefficients**2, extra)
    if curve.detail:
        add_interpolated(knots, curve.knots, curve.detail.variances, extra)
    if fit.data.X.shape[1] == 1:
        values = values.clip(*_limits(fit))
    if len(curve.x) and not any(prior.kind == "gap" for prior in smooth.priors):
        extra[-1] = np.mean(interpolate(curve.x, knots, values) ** 2)  # x may be any
    std = np.sqrt(_variances(curve.terms, root, knots) + extra)

    whole = Curve(
        knots,
        values[:-1],
        std[:-1],
        _coefficients(fit, curve, knots, values),
        logarithmic=fit.link == "log",
        gap_effect=values[-1],
        gap_std=std[-1],
        column=column,
    )
    if not curve.period and knots[0] < knots[-1]:
        whole = _with_trends(whole)
    kept = slice(None) if extra[:-1].any() else [0, -1]
    return whole, replace(
        whole,
        knots=knots[kept],
        values=extra[:-1][kept],
        std=np.zeros_like(knots[kept]),
        details=np.zeros(0),
        rises=(0.0, 0.0),
        gap_effect=extra[-1],
        gap_std=0.0,
    )


def _variances(terms: list[Term], root: Floats, x: Floats) -> Floats:
    """Of the sum of one feature's terms at x, and at a gap: (len(x) + 1,)."""
    knots = union(*(term.basis.knots for term in terms))
    parts = [term.basis.at(np.append(knots, np.nan)) for term in terms]
    design = np.column_stack([np.ones(len(knots) + 1), *parts])
    variances = np.sum((design @ root) ** 2, axis=1)
    return np.append(interpolate(x, knots, variances), variances[-1])


def _limits(fit: Fit) -> Floats:
    """Those of a lone curve, which must not swing wide between distant sites."""
    y = fit.y[~fit.noise.aside]
    limits = np.array(
        [y.min() - OVERSHOOT * np.ptp(y), y.max() + OVERSHOOT * np.ptp(y)]
    )
    with np.errstate(divide="ignore"):
        limits = links.from_mean(fit.link, limits.clip(*links.RANGES[fit.link]))
    return np.where(
        np.isfinite(limits), limits - fit.coefficients[0], [-np.inf, np.inf]
    )


def _coefficients(fit: Fit, curve: CurveFit, knots: Floats, values: Floats) -> Floats:
    """The orthogonal wavelet transform of the finished curve, in G(x)."""
    if len(curve.x) < 2:
        return np.zeros(0)
    size = dyadic_size(min(len(curve.x), max(len(knots), ENOUGH_COEFFICIENTS)))
    x = interpolate(cell_centres(size), curve.u, curve.x)
    return decompose(interpolate(x, knots, values), fit.settings.wavelet)[1:]


def _with_trends(curve: Curve) -> Curve:
    """A trend goes on as far as the whole range and its outer part agree on it. The
    doubt grows as fast as the curve's own slope has strayed from that trend."""
    halves, outer = curve.knots / 2, round(OUTER * len(TREND_GRID))
    even = np.interp(TREND_GRID, (halves - halves[0]) / np.ptp(halves), curve.values)

    def slope(part: slice) -> float:
        offsets = TREND_GRID[part] - TREND_GRID[part].mean()
        return float(offsets @ even[part] / (offsets @ offsets))

    def spread(trend: float) -> float:
        local = (even[outer // 2 :] - even[: -(outer // 2)]) / TREND_GRID[outer // 2]
        own = curve.std[0] + curve.std[-1]
        return float(np.sqrt(np.mean((local - trend) ** 2) + own**2))

    whole = slope(slice(None))
    low = sorted([0, whole, slope(slice(outer))])[1]
    high = sorted([0, whole, slope(slice(-outer, None))])[1]
    return replace(curve, rises=(-low, high), spreads=(spread(low), spread(high)))
