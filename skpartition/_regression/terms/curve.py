"""One numeric column: its smooth term, its steps, and any detail beyond them."""

from functools import cached_property
from typing import Any

import numpy as np

from ..._typing import Floats
from ..wavelets.design import Design, sum_by
from ..wavelets.warp import estimate_cdf, evaluate_cdf
from .basis import Axis
from .detail import Detail, fit_detail, may_have_detail
from .even import Even, fit_even
from .priors import Prior
from .sites import gather
from .smooth import smooth_term
from .term import Term

LEAST_SITES_FOR_STEPS, LEAST_SITES_FOR_DETAIL = 6, 16
ALL_STEPS, LEAST_STEPS = 64, 4  # that the columns share, and that each may have
# Detail leaves the joint solve, so among other columns it must be the likelier fit.
LEAST_SHARE_ALONE, LEAST_SHARE_TOGETHER = 0.05, 0.7
PAIR_STEPS = 3
FEW_TIES = 0.9  # sites for each row; with fewer, the ties themselves measure the noise


class CurveFit:
    """The joint solve owns ``terms``. A curve with detail has too many coefficients to
    join it, so all but its straight part is held fixed there, as ``detail``."""

    def __init__(
        self, X: Floats, feature: int, period: float, design_cdf: Any, n_bends: int
    ) -> None:
        self.X, self.feature, self.period = X, feature, period
        self.smooth = smooth_term(X, feature, period, n_bends)
        self.terms = [self.smooth]
        x, self.site = np.unique(X[:, feature], return_inverse=True)
        self.x = x[~np.isnan(x)]  # a gap is one site past the last
        self.u = None
        if design_cdf is not None:
            self.u = evaluate_cdf(design_cdf, self.x, self._sum(np.ones(len(X))))
        self.even: Even | None = None
        self.detail: Detail | None = None

    @cached_property
    def design(self) -> Design:
        u = estimate_cdf(self.x) if self.u is None else self.u
        return Design(self.x, u, self.site)

    @cached_property
    def knots(self) -> Floats:
        return self.design.knots()

    def _sum(self, values: Floats) -> Floats:
        return sum_by(self.site, values)[: len(self.x)]

    def at_rows(self, at_sites: Floats) -> Floats:
        return np.append(at_sites, 0)[self.site]

    def offset(self) -> Floats:
        assert self.detail
        return self.at_rows(self.detail.values[self.design.site_knots])

    def revise(
        self,
        residuals: Floats,
        precision: Floats,
        nominal: Floats,
        taps: Floats,
        is_noise_known: bool,
    ) -> None:
        """Seek steps and detail, and take what they explain out of ``residuals``."""
        if self.period or len(self.x) < LEAST_SITES_FOR_STEPS:
            return
        n_columns, design = self.X.shape[1], self.design
        parts = [t.basis.merge(t.coefficients).at(self.x)[:, 0] for t in self.terms]
        if self.detail:
            parts.append(self.detail.values[design.site_knots])
        before = np.sum(parts, axis=0)
        trend = self.even.trend if self.detail and self.even else parts[0]
        sites = gather(
            self.site, residuals, precision, nominal, before, trend, design.t
        )
        self.even = even = fit_even(
            sites,
            self.x,
            self.smooth.basis,
            self.even.priors if self.detail and self.even else self.smooth.priors,
            self.even.steps if self.even else None,
            max(ALL_STEPS // n_columns, LEAST_STEPS),
            n_columns,
        )

        detail, after, self.terms = None, even.curve, [self.smooth]
        if len(self.x) >= LEAST_SITES_FOR_DETAIL and may_have_detail(
            sites, even, n_columns
        ):
            rescale = (
                not is_noise_known
                and n_columns == 1
                and len(self.x) > FEW_TIES * len(self.site)
            )
            least = LEAST_SHARE_ALONE if n_columns == 1 else LEAST_SHARE_TOGETHER
            detail = fit_detail(design, self.knots, sites, even, taps, rescale, least)
        if detail:
            after = detail.values[design.site_knots]
            detail = self._bend_of(detail, sites.precision)
        elif self.detail or len(even.steps):
            for prior, learnt in zip(self.smooth.priors, even.priors, strict=True):
                prior.variances = learnt.variances
        if len(even.steps) and not detail:
            axis = even.steps.axis(self.feature, self.x, sites.precision)
            self.terms.append(
                Term(axis, axis.locate(self.X), [Prior(even.steps.variances)])
            )
        self.detail = detail
        residuals -= self.at_rows(after - before)

    def steps_in_factor(
        self, factor: Axis, other: Floats, residuals: Floats, precision: Floats
    ) -> Axis | None:
        """The jumps of a function of this column, which ``other`` multiplies."""
        if self.period or len(self.x) < LEAST_SITES_FOR_STEPS:
            return None
        other = np.copysign(np.maximum(np.abs(other), 1e-6), other)
        curve, weights = factor.at(self.x)[:, 0], precision * other**2
        sites = gather(
            self.site, residuals / other, weights, weights, curve, curve, self.design.t
        )
        priors = [
            Prior(np.full(len(p.variances), 0.01), p.shapes, p.kind)
            for p in self.smooth.priors
        ]
        steps = fit_even(
            sites, self.x, self.smooth.basis, priors, None, PAIR_STEPS, self.X.shape[1]
        ).steps
        return steps.axis(self.feature, self.x, sites.precision) if len(steps) else None

    def _bend_of(self, curve: Detail, precision: Floats) -> Detail:
        """A curve and its variance, less what a straight line has of each."""
        design, total = self.design, precision.sum()
        line = design.at_knots(design.unit_x - precision @ design.unit_x / total)
        at_sites = line[design.site_knots]
        line /= np.sqrt(precision @ at_sites**2) or 1
        pulls = precision * curve.values[design.site_knots]
        straight = pulls.sum() / total + line * (pulls @ line[design.site_knots])
        variances = 1 / total + line**2
        return Detail(
            curve.values - straight,
            np.maximum(curve.variances - variances, 0),
            np.maximum(curve.doubt - variances[design.site_knots], 0),
        )

    def local_misses(self, residuals: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's miss of its ties or its neighbours, and the variance of that miss
        over the row's own. Little of any curve is left in them."""
        total = np.append(self._sum(weights), 1)
        means = np.append(self._sum(weights * residuals), 0) / total
        t, inner = self.design.t, slice(1, len(self.x) - 1)
        left = np.diff(t)[1:] / np.maximum(t[2:] - t[:-2], 1e-300)
        guess, doubt = np.zeros((2, len(total)))
        guess[inner] = left * means[:-3] + (1 - left) * means[2:-1]
        doubt[inner] = left**2 / total[:-3] + (1 - left) ** 2 / total[2:-1]
        guess[[0, -2]], doubt[[0, -2]] = means[[1, -3]], 1 / total[[1, -3]]
        own = weights / total[self.site]
        is_tied = (own < 0.9) & (self.site < len(self.x))
        return (
            residuals - np.where(is_tied, means[self.site], guess[self.site]),
            np.where(is_tied, 1 - own, 1 + weights * doubt[self.site]),
        )
