"""One numeric column: its smooth term, its steps, and any detail beyond them."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._typing import Floats, Integers
from ..wavelets.design import Design, sum_by
from ..wavelets.warp import estimate_cdf, evaluate_cdf
from .basis import AxisBasis, interpolate, union, with_middles
from .detail import Detail, fit_detail, may_have_detail
from .even import Even, fit_even
from .main_effects import count_bends
from .pair import MOST_FUNCTIONS
from .priors import Prior
from .runs import LEAST_RUNS, find_runs, neighbour_misses
from .sites import gather
from .smooth import TAME, SmoothTerm, term_on
from .term import Term

LEAST_SITES_FOR_STEPS, LEAST_SITES_FOR_DETAIL = 6, 16
ALL_STEPS, LEAST_STEPS = 64, 4  # that the columns share, and that each may have
# Detail leaves the joint solve, so among other columns it must be the likelier fit.
LEAST_SHARE_ALONE, LEAST_SHARE_TOGETHER = 0.05, 0.7
PAIR_STEPS = 3  # on one side of a pair, where each multiplies the other's functions
FACTOR_VARIANCE = 0.01  # of a factor's bends at first; faint, so that steps show
# Of its site's weight; a row with more has too little to be compared to
TIED_SHARE = 0.9
FEW_TIES = 0.9  # sites for each row; with fewer, the ties themselves measure the noise


class CurveFit:
    """The joint solve owns ``terms``. A curve with detail has too many coefficients to
    join it, so all but its straight part is held fixed there, as ``detail``."""

    def __init__(
        self, X: Floats, smooth: SmoothTerm, design_cdf: Any, is_labels: bool
    ) -> None:
        feature, period = smooth.layout.feature, smooth.layout.period
        self.X, self.feature, self.period = X, feature, period
        self.smooth, self.is_labels = smooth, is_labels
        self.terms: list[Term] = [smooth]
        x, self.site = np.unique(X[:, feature], return_inverse=True)
        self.x = x[~np.isnan(x)]  # a gap is one site past the last
        self.is_tied = len(self.x) <= FEW_TIES * len(X)
        self.lengths: Integers | None = None  # if the sites are runs of values
        if design_cdf is not None:
            self.u = evaluate_cdf(design_cdf, self.x, self._sum(np.ones(len(X))))
        self.is_warp_given = design_cdf is not None
        self.even: Even | None = None
        self.detail: Detail | None = None
        self.monotone: AxisBasis | None = None  # the whole curve, once constrained

    @cached_property
    def u(self) -> Floats:
        """G at the sites."""
        return estimate_cdf(self.x)

    @cached_property
    def design(self) -> Design:
        return Design(self.x, self.u, self.site, self.lengths)

    @cached_property
    def for_pairs(self) -> Term:
        """The smooth functions that a pair multiplies."""
        size = min(count_bends(*self.X.shape), MOST_FUNCTIONS)
        return term_on(self.smooth.layout, size, TAME)

    @property
    def is_smooth(self) -> bool:
        return len(self.terms) == 1 and not self.detail

    @property
    def may_be_rough(self) -> bool:
        return len(self.x) >= LEAST_SITES_FOR_STEPS and not self.period

    @property
    def has_many_values(self) -> bool:
        return len(self.x) >= 2 * LEAST_RUNS and not self.period

    def merge_sites(self, residuals: Floats, precision: Floats) -> None:
        """Make one site of each run of values over which the residuals are straight."""
        x = self.x
        total = self._sum(precision)
        firsts = find_runs(x, self._sum(precision * residuals) / total, total)
        if len(firsts) == len(x):
            return
        self.lengths = lengths = np.diff(firsts, append=len(x))
        total /= np.repeat(np.add.reduceat(total, firsts), lengths)
        centres = 2 * np.add.reduceat(total * (x / 2), firsts)
        self.x = centres.clip(x[firsts], x[firsts + lengths - 1])
        self.site = np.repeat(np.arange(len(firsts) + 1), [*lengths, 1])[self.site]
        if self.is_warp_given:
            self.u = interpolate(self.x, x, self.u)
        else:
            sample = x[np.linspace(0, len(x) - 1, LEAST_RUNS).astype(np.intp)]
            self.u = interpolate(self.x, sample, estimate_cdf(sample))

    @cached_property
    def knots(self) -> Floats:
        return self.design.knots()

    def _sum(self, values: Floats) -> Floats:
        return sum_by(self.site, values)[: len(self.x)]

    def at_rows(self, at_sites: Floats) -> Floats:
        """From (n_sites,) to (n_rows,), with 0 at a gap."""
        if self.lengths is None:
            return np.append(at_sites, 0)[self.site]
        return np.nan_to_num(
            interpolate(self.X[:, self.feature], self.x, at_sites), False
        )

    def offset(self) -> Floats:
        """What the curve adds to its terms, by row."""
        if self.monotone:
            whole = self.monotone.at(self.X[:, self.feature])[:, 0]
            return whole - sum(term.fitted() for term in self.terms)
        assert self.detail
        return self.at_rows(self.detail.values[self.design.site_knots])

    def whole(self) -> AxisBasis:
        """The terms and the detail as one broken line."""
        steps = [with_middles(term.basis.knots) for term in self.terms[1:]]
        knots = union(
            self.smooth.basis.knots, *steps, self.knots if self.detail else []
        )
        x, table = np.append(knots, np.nan), np.zeros((len(knots) + 1, 1))
        for term in self.terms:
            table += term.basis.merge(term.coefficients).at(x)
        if self.detail:
            table[:-1, 0] += interpolate(knots, self.knots, self.detail.values)
        return AxisBasis(self.feature, knots, table)

    def revise(
        self,
        residuals: Floats,
        precision: Floats,
        nominal: Floats,
        taps: Floats,
        is_noise_known: bool,
    ) -> Floats:
        """Seek steps and detail, and return the change that they propose, by row."""
        n_columns, design = self.X.shape[1], self.design
        parts = [t.basis.merge(t.coefficients).at(self.x)[:, 0] for t in self.terms]
        if self.detail:
            parts.append(self.detail.values[design.site_knots])
        before = np.sum(parts, axis=0)
        trend = self.even.trend if self.detail and self.even else parts[0]
        sites = gather(
            residuals, precision, nominal, before, trend, design, self.is_labels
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
            rescale = n_columns == 1 and not (is_noise_known or self.is_tied)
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
        return self.at_rows(after - before)

    def shorten(self, earlier: Detail | None, length: float) -> None:
        """Keep only that share of the way from the earlier detail to the present."""
        if self.detail and length < 1:
            start = earlier.values if earlier else 0
            values = start + length * (self.detail.values - start)
            self.detail = replace(self.detail, values=values)

    def steps_in_factor(
        self, factor: AxisBasis, other: Floats, residuals: Floats, precision: Floats
    ) -> AxisBasis | None:
        """The jumps of a function of this column, which ``other`` multiplies."""
        if not self.may_be_rough:
            return None
        other = np.copysign(np.maximum(np.abs(other), 1e-6), other)
        curve, weights = factor.at(self.x)[:, 0], precision * other**2
        sites = gather(
            residuals / other,
            weights,
            weights,
            curve,
            curve,
            self.design,
            self.is_labels,
        )
        priors = [
            Prior(np.full(len(p.variances), FACTOR_VARIANCE), p.shapes, p.kind)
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

    def local_misses(self, residuals: Floats, weights: Floats) -> Floats:
        """Each row's miss of its ties or its neighbours, over its deviation. Little of
        any curve is left in them."""
        total = self._sum(weights)
        means = self._sum(weights * residuals) / total
        misses, variances = neighbour_misses(self.design.t, means, total)
        guess, doubt = np.append(means - misses, 0), np.append(variances - 1 / total, 0)
        own = weights / np.append(total, np.inf)[self.site]
        is_tied = (own < TIED_SHARE) & (own > 0)
        misses = residuals - np.where(
            is_tied, np.append(means, 0)[self.site], guess[self.site]
        )
        sizes = np.where(is_tied, 1 - own, 1 + weights * doubt[self.site])
        return misses * np.sqrt(weights / sizes)
