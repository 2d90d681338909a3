"""WarpedWaveletRegressor: validates, and delegates to a fit."""

from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array, column_or_1d

from .._blocks import is_dask, map_columns, map_rows
from .._columns import Schema
from .._typing import Floats, Mask
from .._validation import check_number, check_weights
from . import link as links
from .base import AdditiveModel
from .migrations import migrate
from .model import Model
from .settings import Settings, check_settings


class WarpedWaveletRegressor(RegressorMixin, AdditiveModel):
    """Regression by Bayesian shrinkage of warped wavelets.

    The mean of y is a sum of terms, through a link: a curve for each number, effects
    for each category, and a surface for each pair of features that needs one. With no
    arguments a curve adapts to jumps, peaks and smooth stretches, by wavelets of the
    feature's CDF G. Gaps and dates are taken as they come. Nothing is random.

    Parameters
    ----------
    design_cdf : callable, object with a ``cdf`` method, list or None, default=None
        The known G, such as a frozen scipy distribution. A list or a dict gives one for
        each feature. None estimates it.
    shrinkage : str, default="adaptive"
        "adaptive" learns the prior from the data. "large_variance",
        "small_variance" and "universal" are estimators E1, E2 and E3 of Pham Ngoc.
    shrinkage_params : dict or None, default=None
        Overrides for the paper's constants: ``w`` and ``tau2`` for
        "large_variance"; ``c1``, ``c2``, ``alpha`` and ``beta`` for
        "small_variance". ``tau2`` and ``c1`` are in units of the variance of y.
    coefficients : {"interpolated", "empirical"}, default="interpolated"
        For the paper's rules: transform y resampled onto a grid in G(x), or take
        the paper's sum as printed, which is far noisier and needs one feature.
    wavelet : str or pywt.Wavelet, default="sym8"
        Any orthogonal PyWavelets wavelet.
    noise : {"auto", "constant", "correlated"} or float, default="auto"
        "auto" lets the noise level vary where the data shows it. "correlated" also lets
        neighbouring errors agree, in the order of x, or of the rows if there are
        several features. A number is the known deviation of a row of weight 1.
    link : {"auto", "identity", "log", "logit"}, default="auto"
        The scale on which the terms add up. "auto" is logit for 0/1 labels. It is logit
        for proportions, or log for non-negative y, where that predicts better, and on
        any link it keeps predictions at least 0, or at most 1, if every y is.
    outliers : {"auto", "keep", "ignore"}, default="auto"
        "auto" sets aside only isolated wild values: a tail that recurs is part of the
        mean. "keep" sets none aside, and "ignore" resists even many.
    interactions : "auto", int or list of pairs, default="auto"
        "auto" keeps the pairs of features that pay. Otherwise how many to keep, or
        which, by name or position.
    monotonic_cst : list, dict or None, default=None
        1 if the mean must not fall as a feature grows, -1 if it must not rise, and
        otherwise 0: for each feature, or by name. Such a feature joins no pair.
    categorical_features : "from_dtype", list or None, default="from_dtype"
        A frame's category, enum and text columns; or the names or positions of the
        categories.
    periods : dict or None, default=None
        The period of each cyclic feature, such as ``{"hour": 24}``.
    n_jobs : int, default=None
        Threads for fitting and predicting; -1 is every core. Results do not depend
        on it.
    verbose : int, default=0
        Above 0, the fit prints its progress.

    Attributes
    ----------
    link_ : str
        The link that was used. The next three attributes are on its scale.
    intercept_ : float
        The weighted mean of the sum of the terms.
    components_ : list of Curve or Effects
        One centred part for each feature, by position or name, callable on its values.
        A curve has ``values`` and ``std`` at its ``knots``, and ``coefficients``, whose
        entry j holds the 2**j wavelet coefficients of level j. A category has
        ``values`` and ``std`` for its ``categories``.
    interactions_ : dict
        A surface for each fitted pair, by positions or names, callable on their values.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the variance of the terms, with half of each of its
        pairs'.
    outliers_ : ndarray of bool of shape (n_samples,)
        The training rows that were set aside.
    noise_std_ : float
        The standard deviation of the noise in a row of weight 1, outliers aside.
        Where it varies, this is its root mean square.
    n_features_in_ : int
        The number of features seen during :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had string column names.

    References
    ----------
    T. M. Pham Ngoc, "Regression in random design and Bayesian warped wavelets
    estimators".

    Examples
    --------
    >>> import numpy as np
    >>> from skpartition import WarpedWaveletRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((1000, 1))
    >>> y = 1 + 2 * (X[:, 0] > 0.5) + rng.normal(0, 0.2, 1000)
    >>> WarpedWaveletRegressor().fit(X, y).predict([[0.49], [0.51]]).round(1)
    array([1., 3.])
    """

    __module__ = "skpartition"

    def __init__(
        self,
        *,
        design_cdf: Any = None,
        shrinkage: str = "adaptive",
        shrinkage_params: dict[str, float] | None = None,
        coefficients: str = "interpolated",
        wavelet: Any = "sym8",
        noise: str | float = "auto",
        link: str = "auto",
        outliers: str = "auto",
        interactions: Any = "auto",
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        periods: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.design_cdf = design_cdf
        self.shrinkage = shrinkage
        self.shrinkage_params = shrinkage_params
        self.coefficients = coefficients
        self.wavelet = wavelet
        self.noise = noise
        self.link = link
        self.outliers = outliers
        self.interactions = interactions
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.periods = periods
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _settings(self) -> Settings:
        return check_settings(self, type(self).__name__)

    def _read_target(self, y: Any) -> Floats:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return column_or_1d(y, warn=True)

    def _keep(self, model: Model, schema: Schema) -> None:
        super()._keep(model, schema)
        self.noise_std_ = model.noise_std

    @property
    def outliers_(self) -> Mask:
        n_rows, rows = self._outliers
        return np.bincount(rows, minlength=n_rows) > 0

    def predict(
        self, X: ArrayLike, return_std: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Estimate the mean of y. Beyond the training range, trends carry on.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Query rows. A Dask array or frame gives lazy results.
        return_std : bool, default=False
            Whether to return the standard deviation too.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
            The estimate of the mean of y.
        std : ndarray of shape (n_samples,)
            The standard deviation of that estimate, which leaves out the noise in a
            new y. Only if ``return_std`` is true.
        """
        self._check_fitted()
        if is_dask(X):
            predict = partial(self._snapshot().predict, return_std=return_std)
            return map_rows(predict, X, 2 if return_std else 1)
        if not return_std:
            return self._bounded(links.to_mean(self.link_, self._query_sums(X)))
        rows = self._read(X)
        mean = links.to_mean(
            self.link_, self._in_chunks(lambda c: self._sums(rows[c]), len(rows))
        )
        std = self._in_chunks(lambda c: self._std(rows[c]), len(rows))
        return self._bounded(mean), links.mean_deviation(self.link_, mean, std)

    def _bounded(self, mean: Floats) -> Floats:
        bounds = self._scatter.bounds
        return mean if bounds == links.RANGES[self.link_] else mean.clip(*bounds)

    def predict_interval(
        self,
        X: ArrayLike,
        coverage: float = 0.95,
        sample_weight: ArrayLike | None = None,
    ) -> Floats:
        """An interval for a new y, which follows the noise's local size and its skew.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Query rows. A Dask array or frame gives a lazy result.
        coverage : float, default=0.95
            The chance that it holds y. Each side leaves out half of the rest.
        sample_weight : float or array-like of shape (n_samples,), default=None
            The weights of the new rows, on the scale that ``fit`` saw, such as their
            exposures or numbers of trials. None is the mean training weight, or 1 if
            ``noise`` is a number.

        Returns
        -------
        interval : ndarray of shape (n_samples, 2)
            The lower and the upper end.
        """
        self._check_fitted()
        check_number("coverage", coverage, positive=True, high=0.999999)
        if is_dask(X):
            if sample_weight is not None and np.ndim(sample_weight):
                raise TypeError("With Dask input, sample_weight must be one number.")
            ends = partial(_ends, self._snapshot(), coverage, sample_weight)
            return map_columns(ends, X, 2)
        rows = self._read(X)
        weights = self._relative_weights(sample_weight, len(rows))

        def interval(chunk: slice) -> Floats:
            return self._interval(rows[chunk], coverage, weights[chunk])

        return self._in_chunks(interval, len(rows))

    def _relative_weights(self, sample_weight: Any, n_rows: int) -> Floats:
        if sample_weight is None:
            return np.ones(n_rows)
        weights = check_weights(sample_weight, n_rows)
        if not weights.min():
            raise ValueError("A row whose sample_weight is 0 has no interval.")
        if not self._scatter.weight:
            raise ValueError(
                "This model was saved by a release that did not keep the scale of its "
                "weights. Fit it again to pass sample_weight."
            )
        return weights / self._scatter.weight

    def _interval(
        self, rows: Floats, coverage: float, weights: Floats | float = 1.0
    ) -> Floats:
        sums = self._sums(rows)
        mean = links.to_mean(self.link_, sums)
        std = links.mean_deviation(self.link_, mean, self._std(rows))
        noise = self._scatter.deviation(rows, sums, mean)
        return self._scatter.interval(mean, std, noise, coverage, weights)

    def _std(self, rows: Floats) -> Floats:
        """On the scale of the link."""
        if self._band:
            return self._band(rows)
        parts = zip(self._components, rows.T, strict=True)
        return reduce(np.hypot, (part.evaluate_std(x) for part, x in parts))

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return migrate(type(self)().get_params() | state, version)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.coefficients == "empirical"
        tags.input_tags.allow_nan = self.shrinkage == "adaptive"
        tags.input_tags.categorical = self.shrinkage == "adaptive"
        return tags


def _ends(
    model: WarpedWaveletRegressor, coverage: float, weight: Any, X: Floats
) -> Floats:
    return model.predict_interval(X, coverage, weight).T
