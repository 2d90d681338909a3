"""The outer loop. It owns the link, the intercept, the noise and when to stop."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._parallel import ordered_map
from .._typing import Floats
from . import link as links
from . import outliers
from .joint import AnyEquations, in_use, solve_and_learn
from .noise import Noise, Residuals
from .noise_shape import NoiseShape
from .objective import step_length
from .observations import ObservedRows
from .posterior import Posterior
from .settings import Settings
from .terms.basis import AxisBasis
from .terms.curve import LEAST_SITES_FOR_DETAIL, CurveFit
from .terms.priors import Prior
from .terms.smooth import SmoothTerm
from .terms.term import (
    Term,
    design_sums,
    fitted_covariances,
    normal_equations,
    share_out,
    spans,
)

MOST_ROUNDS = 12
NEWTON_STEPS = 50  # far more than are needed
PRIOR_STEPS = 8  # in a round
STILL = 0.1  # a round's squared change to the fit, over the variance of the fit
# The relative change of the weights, which must be smaller if a single round is to do.
ROUGHLY, CLOSELY = 0.25, 0.12
# A mean squared change of the standardised residuals, too small to show a new step
SAME_RESIDUALS = 0.05
UNSEEN_NOISE = 0.05  # of the variance of y, where two rows cannot show it
LEAST_FREEDOM = 1e-3  # of a row, since its held-out error is its residual over that
INTERCEPT_VARIANCE = 1e6  # all but flat, where that of y is 1
FARTHEST = 1e50  # in deviations of y; only a wild value lies beyond


class Fit:
    """The model as it stands, in units where y has a deviation or a mean of 1."""

    equations: AnyEquations
    posterior: Posterior
    coefficients: Floats
    residuals: Residuals

    def __init__(
        self,
        data: ObservedRows,
        main_effects: list[Term],
        design_cdfs: list[Any],
        settings: Settings,
        link: str,
    ) -> None:
        self.data, self.settings, self.link = data, settings, link
        self.n_jobs = settings.n_jobs
        self.is_labels = link == "logit" and not np.any(data.y % 1)
        self.variance_link = link if link == "logit" or settings.varying else "identity"
        policy = "keep" if self.is_labels else settings.outliers
        # The model begins as a constant, so these are its first held-out errors.
        middle = np.partition(data.y, len(data.y) // 2)[len(data.y) // 2]
        aside = outliers.find_outliers(data.y / 4 - middle / 4, policy, data.X)
        self.centre, self.scale = links.units(link, data.y[~aside])
        with np.errstate(over="ignore"):
            self.y = (data.y / self.scale - self.centre / self.scale).clip(
                -FARTHEST, FARTHEST
            )
            support = np.array(links.support(settings.link, data.y))
            self.bounds = support / self.scale - self.centre / self.scale

        self.curves: list[CurveFit] = []
        self.categories: list[Term] = []
        for term in map(Term.copy, main_effects):
            if isinstance(term, SmoothTerm):
                design_cdf = design_cdfs[term.layout.feature]
                self.curves.append(CurveFit(data.X, term, design_cdf, self.is_labels))
            else:
                self.categories.append(term)
        self.pairs: list[Term] = []
        self.held = np.zeros(0, np.intp)  # coefficients that may no longer change
        self.searched: Floats | float = np.inf  # the residuals that all curves last saw
        self.intercept_prior = Prior(np.full(1, INTERCEPT_VARIANCE))

        known = 1.0 if self.is_labels else UNSEEN_NOISE if len(self.y) < 3 else None
        mean = np.average(self.y[~aside], weights=data.weights[~aside])
        if settings.sigma is not None:
            sigma = settings.sigma / self.scale / np.sqrt(data.weight_unit)
            known = float(np.clip(sigma, 1e-100, 1e100) ** 2)
            known /= max(mean * (1 - mean), 1e-6) if link == "logit" else 1
        shape = NoiseShape(
            len(self.y),
            self.terms if settings.varying and not known else [],
            self.n_jobs,
        )
        self.noise = Noise(
            data,
            self.y,
            known,
            shape,
            settings.correlated,
            policy,
            self.is_labels and not settings.sigma,
        )
        self.noise.set_aside(aside, self.y - mean)

        low, high = links.RANGES[link]
        start = np.where(aside, mean, (self.y + mean) / 2).clip(low + 1e-6, high - 1e-6)
        self.sums = links.from_mean(link, start)

    @property
    def columns(self) -> dict[int, list[Term]]:
        """The terms of each feature alone."""
        groups = [curve.terms for curve in self.curves] + [[t] for t in self.categories]
        return {terms[0].basis.feature: terms for terms in groups}

    @property
    def terms(self) -> list[Term]:
        return [term for terms in self.columns.values() for term in terms] + self.pairs

    @property
    def spans(self) -> dict[Term, slice]:
        terms = self.terms
        return dict(zip(terms, spans([term.basis for term in terms]), strict=True))

    @property
    def has_detail(self) -> bool:
        return any(curve.detail for curve in self.curves)

    @property
    def is_direct(self) -> bool:
        """Whether y is one feature's function plus independent noise."""
        is_plain = self.link == "identity" and not self.settings.correlated
        return is_plain and len(self.columns) == 1

    def means(self) -> Floats:
        return links.to_mean(self.link, self.sums)

    def base(self) -> Floats:
        """The variance that the link implies at each row, of shape (n,)."""
        return links.working_slope(self.variance_link, self.means())

    def linearise(self) -> tuple[Floats, Floats, Floats]:
        """The working residuals and their two precisions, each of shape (n,), on the
        scale of the link. The second distrusts no row."""
        means = self.means()
        slope = links.working_slope(self.link, means)
        precision, nominal = self.noise.precisions(self.base())
        return (self.y - means) / slope, precision * slope**2, nominal * slope**2

    def _move(self, change: Floats, precision: Floats) -> float:
        """Follow a proposal while it lowers the objective, and return that share."""
        length = step_length(self.link, self.sums, change, precision)
        self.sums = self.sums + length * change
        return length

    def start(self) -> None:
        """Settle the smooth terms and the noise. Loud noise that was once fitted as
        steps or detail would never be recognised."""
        is_alone = len(self.columns) == 1
        for _ in range(MOST_ROUNDS):
            is_still, _, moved = self._round(False, not is_alone)
            if self.is_direct or (is_still and moved < ROUGHLY):
                break

    def complete(self, most_rounds: int) -> None:
        """Go on from the smooth terms to change points and detail."""
        del self.residuals
        self._merge_sites()
        if self.is_direct and not (self.noise.is_known or self.data.is_discrete):
            self._read_noise_locally()
        self.run(most_rounds)

    def _merge_sites(self) -> None:
        if curves := [curve for curve in self.curves if curve.has_many_values]:
            residuals, nominal = self.linearise()[::2]
            residuals *= ~self.noise.aside
            ordered_map(
                lambda c: c.merge_sites(residuals, nominal), curves, self.n_jobs
            )

    def _read_noise_locally(self) -> None:
        """A lone column may be far from smooth, so neighbours tell the noise better."""
        if not self.curves or len(self.curves[0].x) < LEAST_SITES_FOR_DETAIL:
            return
        z = self.curves[0].local_misses(
            (self.y - self.sums) * ~self.noise.aside,
            1 / self.noise.variances(self.base()),
        )
        self.noise.start_from(z)

    def run(self, most_rounds: int, with_curves: bool = True) -> None:
        for done in range(most_rounds):
            is_still, is_as_revised, moved = self._round(with_curves, True)
            size = len(self.coefficients)
            self.settings.report(f"round {done + 1}: {size} coefficients")
            # On a curved link, a curve that has moved has changed its own weights too.
            is_as_revised &= self.link == "identity"
            if (moved < ROUGHLY and is_still) or (moved < CLOSELY and is_as_revised):
                break

    def _round(self, with_curves: bool, with_shape: bool) -> tuple[bool, bool, float]:
        """Refit the terms and then the noise. Returns whether the sums are as they
        were, whether as the curves left them, and how far the weights moved.

        Each array of one value for each row is let go early, to spare memory.
        """
        vars(self).pop("residuals", None)
        before = self.sums
        if with_curves:
            self._revise_curves()
        revised = self.sums
        precision = self.descend()
        self._find_residuals(precision)
        still = self._is_still(before, precision), self._is_still(revised, precision)
        del before, revised, precision
        return *still, self.refit_noise(with_shape)

    def keep_the_mean(self) -> None:
        """Condition the posterior on the fitted mean being that of the rows kept.

        Least squares does so by itself. Under other weights the fit gives way where it
        is least sure.
        """
        weights = self.data.weights * ~self.noise.aside
        low, high = self.bounds

        def shortfall(sums: Floats) -> float:
            with np.errstate(over="ignore"):
                means = links.to_mean(self.link, sums).clip(low, high)
                return float(weights @ (self.y - means))

        for _ in range(NEWTON_STEPS):
            if abs(missing := shortfall(self.sums)) < 1e-10 * len(weights):
                break
            means = self.means()
            slopes = links.slope(self.link, means) * (means >= low) * (means <= high)
            gradient = design_sums(self.terms, weights * slopes, self.n_jobs)
            step = self._holding(self.posterior.times(gradient), 0.0)
            step *= missing / (gradient @ step or np.inf)
            start = self.coefficients
            while abs(shortfall(sums := self._propose(start + step))) > abs(missing):
                step /= 2
            self.sums = sums
        self.update_residuals()

    def update_residuals(self) -> None:
        """After a change to the fit that leaves its posterior covariance alone."""
        means = self.means()
        self.residuals = replace(self.residuals, means=means, values=self.y - means)

    def _is_still(self, before: Floats, precision: Floats) -> bool:
        change, freedom = self.sums - before, np.sum(1 - self.residuals.freedom)
        return bool(precision @ change**2 < STILL * (1 + freedom))

    def refit_noise(self, fully: bool) -> float:
        """Returns the relative change in the pull of the rows on the fit."""
        base = self.base()
        stale = self.noise.precisions(base)[0]
        self.noise.refit(self.residuals, base, self.sums, fully)
        fresh = self.noise.precisions(base)[0]
        larger = np.maximum(stale, fresh)
        changes = ((fresh - stale) / larger) ** 2
        del stale, fresh
        pulls = larger * (self.residuals.values**2 + self.residuals.doubt)
        return float(np.sqrt(pulls @ changes / (pulls.sum() or 1)))

    def _revise_curves(self) -> None:
        """Each curve in turn seeks change points and detail in what the fit leaves."""
        correlation = max(self.noise.correlation, 0)
        share = (1 - correlation) / (1 + correlation)  # of rows, that are independent
        is_known = self.noise.is_known or self.settings.correlated
        residuals, precision, nominal = self.linearise()
        curves = [curve for curve in self.curves if curve.may_be_rough]
        if len(self.curves) > 1:
            z = residuals * np.sqrt(share * precision)
            if np.mean((z - self.searched) ** 2) < SAME_RESIDUALS:
                curves = [curve for curve in curves if not curve.is_smooth]
            else:
                self.searched = z
        for curve in curves:
            residuals[self.noise.aside] = 0  # a wavelet could follow any one row
            earlier, was_smooth = curve.detail, curve.is_smooth
            change = curve.revise(
                residuals,
                share * precision,
                share * nominal,
                self.settings.taps,
                is_known,
            )
            if self.link == "identity":
                residuals -= change
            elif was_smooth and curve.is_smooth:
                continue  # a fit to winsorised rows is no place to linearise
            curve.shorten(earlier, self._move(change, precision))
            if self.link != "identity":
                residuals, precision, nominal = self.linearise()

    def hold(self, curve: CurveFit, whole: AxisBasis) -> None:
        """Fix a curve at those values."""
        x, before, curve.monotone = curve.X[:, curve.feature], curve.whole(), whole
        self.sums = self.sums + (whole.at(x) - before.at(x))[:, 0]
        self.held = np.r_[self.held, *(self.spans[term] for term in curve.terms)]

    def _holding(self, vector: Floats, wanted: Floats | float) -> Floats:
        """A posterior mean, or a change to it, given the held coefficients."""
        if not len(held := self.held):
            return vector
        scales, pull = np.sqrt(self.posterior.variances[held]), np.zeros(len(vector))
        misses = (wanted - vector[held]) / scales
        pull[held] = np.linalg.solve(self.posterior.left(held), misses) / scales
        vector = vector + self.posterior.times(pull)
        vector[held] = wanted
        return vector

    def descend(self, learn: bool = True) -> Floats:
        """Learn the priors, and take Newton steps in all coefficients until a whole one
        lowers the objective. Returns the precisions of that step."""
        terms = self.terms
        self.offset = sum(c.offset() for c in self.curves if c.detail or c.monotone)
        fixed = self.coefficients[self.held] if len(self.held) else 0.0
        priors = [self.intercept_prior, *(p for term in terms for p in term.priors)]
        for done in range(NEWTON_STEPS):
            response, precision = self.linearise()[:2]
            response += self.sums - self.offset
            self.equations = normal_equations(
                terms, response, precision, self.noise.correlation, self.n_jobs
            )
            del response
            self.posterior = solve_and_learn(
                self.equations, priors, PRIOR_STEPS if learn and not done else 0
            )
            proposal = self._propose(self._holding(self.posterior.mean, fixed))
            if self._move(proposal - self.sums, precision) == 1:
                break
        self.sums = proposal
        return precision

    def _find_residuals(self, precision: Floats) -> None:
        covariances = fitted_covariances(
            self.terms,
            self.posterior,
            in_use(self.posterior, self.equations),
            len(precision),
            int(self.settings.correlated),
            self.n_jobs,
        )
        for curve in self.curves:
            if curve.detail:
                covariances += curve.at_rows(curve.detail.doubt)
        means = self.means()
        freedom = (1 - precision * covariances[0]).clip(LEAST_FREEDOM, 1)
        np.minimum(covariances[0], 1 / precision, out=covariances[0])
        covariances *= links.working_slope(self.link, means) ** 2
        self.residuals = Residuals(means, self.y - means, covariances, freedom)

    def _propose(self, coefficients: Floats) -> Floats:
        """Give the terms those coefficients, and return the sums that they make."""
        self.coefficients, terms = coefficients, self.terms
        share_out(terms, coefficients)
        return coefficients[0] + self.offset + sum(term.fitted() for term in terms)
