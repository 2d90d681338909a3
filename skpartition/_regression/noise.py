"""The noise of the whole model: its size at each row, its tails and its correlation."""

from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Mask
from . import outliers
from .noise_shape import NoiseShape
from .observations import ObservedRows

# Variances of a row, where that of y is 1. Noise-free data would divide by zero.
LEAST_VARIANCE, MOST_VARIANCE = 1e-10, 1e12
FIRST_LEVEL = 0.3  # of the variance of y
# A fit that follows more of the noise cannot tell its tails, nor where it is loud, from
# the signal's.
MOST_FOLLOWED = 0.4
MOST_CORRELATION = 0.995  # nearer 1, the noise could not be told from the intercept
MADE_UP = 0.1  # of a residual of the present size, which keeps the level defined
# Where the noise is faint, the model's own misfit is not. So many times the mean
# variance is added for the weights, lest such rows rule the fit: with several columns,
# with one and a discrete y, and with one and a continuous y, where a curve fits best.
MISFIT, DISCRETE_MISFIT, LEAST_MISFIT = 2.5, 1.0, 1e-3
# If every held-out label is this near its mean, x decides them: they keep only so much
# of their variance.
SURE, DECIDED = 0.25, 0.1


@dataclass(frozen=True)
class Residuals:
    """On the scale of y."""

    means: Floats
    values: Floats
    # (1, n): the variance of each mean. Under correlated noise a second row holds its
    # covariance with the mean before.
    covariances: Floats
    freedom: Floats  # the share of the row's noise that the fit did not follow

    @property
    def doubt(self) -> Floats:
        return self.covariances[0]


class Noise:
    """A row's variance is ``level * base * exp(shape) / weight``, where the link gives
    the base."""

    def __init__(
        self,
        data: ObservedRows,
        y: Floats,
        known: float | None,
        shape: NoiseShape,
        is_correlated: bool,
        policy: str,
        is_labels: bool,
    ) -> None:
        self.weights, self.X = data.weights, data.X
        self.multiplicity = data.multiplicity
        self.shape, self.policy = shape, policy
        self.is_known, self.level = known is not None, known or FIRST_LEVEL
        self.is_correlated, self.correlation = is_correlated, 0.0
        alone = DISCRETE_MISFIT if data.is_discrete else LEAST_MISFIT
        self.misfit = alone if data.X.shape[1] == 1 else MISFIT
        self.is_labels, self.is_followed = is_labels, False
        self.values = np.unique(y) if data.is_discrete else None
        self.least: Floats | float = 0.0
        self.step = outliers.least_step(y) if data.is_discrete else 0.0
        self.tails: Floats | None = None  # each row's precision, over the plain one

    def set_aside(self, aside: Mask, errors: Floats) -> None:
        self.aside = aside
        self.outlier_precisions = outliers.outlier_precisions(
            errors[aside], self.policy
        )

    def variances(self, base: Floats) -> Floats:
        return self._bounded(base * np.exp(self.shape.logs))

    def _bounded(self, sizes: Floats) -> Floats:
        variances = np.maximum(self.level * sizes, self.least) / self.weights
        variances /= self.multiplicity
        return variances.clip(LEAST_VARIANCE, MOST_VARIANCE)

    def precisions(self, base: Floats) -> tuple[Floats, Floats]:
        """Those for the fit, and those before any row is distrusted; both (n,)."""
        logs = self.shape.logs
        sizes = stated = base * np.exp(logs.mean() if self.is_followed else logs)
        if self.shape.terms:
            # One half of the misfit has the variance that the link implies, and the
            # other is the same everywhere on the scale of the link.
            halves = stated.sum() + np.sum(stated / base) * base
            sizes = stated + self.misfit / 2 / base.sum() * base * halves
            del halves
            sizes *= np.mean(stated / sizes)
        plain = 1 / self._bounded(sizes)
        nominal = 1 / self._bounded(np.maximum(sizes, stated))
        trusted = plain
        if self.tails is not None:
            trusted = np.minimum(plain * self.tails, 1 / LEAST_VARIANCE)
        trusted[self.aside] = np.minimum(self.outlier_precisions, nominal[self.aside])
        return trusted, nominal

    def refit(
        self, residuals: Residuals, base: Floats, sums: Floats, fully: bool
    ) -> None:
        """Until ``fully``, the residuals may hold signal, and set only one level."""
        if self.values is not None and not self.is_known:
            # A mean between two of the values that y takes implies some noise.
            means, values = residuals.means, self.values
            above = np.searchsorted(values, means).clip(1, len(values) - 1)
            self.least = (values[above] - means) * (means - values[above - 1])
        variances = (self.level * base * np.exp(self.shape.logs) / self.weights).clip(
            LEAST_VARIANCE, MOST_VARIANCE
        )
        z = residuals.values / np.sqrt(variances * residuals.freedom)
        steps = self.step and self.step / np.sqrt(variances)
        errors = residuals.values / residuals.freedom
        variances += residuals.doubt / residuals.freedom
        sizes = errors / np.sqrt(variances)
        self.set_aside(
            outliers.find_outliers(sizes, self.policy, self.X, steps), errors
        )
        del variances, errors, sizes
        z, freedom = z.clip(-1e6, 1e6), residuals.freedom * ~self.aside
        is_told_apart = freedom.mean() > 1 - MOST_FOLLOWED
        self.is_followed = fully and not is_told_apart
        if self.is_labels:
            # Labels have the variance that their mean implies, unless x decides them.
            is_decided = np.all(np.abs(residuals.values) < SURE * residuals.freedom)
            self.level = DECIDED if is_decided else 1.0
        elif not self.is_known:
            if fully and is_told_apart:
                # A fit that varies by less than its band only echoes the residuals, and
                # noise that followed it would hide whatever the fit has missed.
                is_known = residuals.means.var() > residuals.doubt.mean()
                z = self.shape.refit(z, freedom, sums if is_known else None, steps)
            if self.is_correlated:
                factor = self._refit_correlation(residuals, base)
            else:
                factor = (freedom @ z**2 + MADE_UP) / (freedom.sum() + MADE_UP)
            z = z / np.sqrt(self._rescale(factor))

        self.tails = None
        if not self.step and is_told_apart:
            self.tails = outliers.weigh_tails(z, freedom)

    def start_from(self, z: Floats) -> None:
        """Set the level by standardised misses, of which the largest may be signal."""
        self._rescale(outliers.robust_deviation(z) ** 2)
        self.tails = None

    def _rescale(self, factor: float) -> float:
        before = self.level
        self.level = max(before * factor, LEAST_VARIANCE * self.weights.min())
        return self.level / before

    def _refit_correlation(self, residuals: Residuals, base: Floats) -> float:
        """One step of EM for an AR(1) process. Returns the factor for the level."""
        scales = ~self.aside / np.sqrt(self.variances(base))
        z = residuals.values * scales
        total = z @ z + residuals.doubt @ scales**2
        lagged = z[1:] @ z[:-1] + residuals.covariances[1, 1:] @ (
            scales[1:] * scales[:-1]
        )
        self.correlation = float(
            np.clip(lagged / total, -MOST_CORRELATION, MOST_CORRELATION)
        )
        return float(total / np.sum(~self.aside))
