"""WarpedWaveletRegressor: validates, and delegates to the additive fit."""

from functools import partial, reduce
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from .._blocks import is_lazy, map_rows
from .._persistence import VersionedState, require
from .._typing import Floats
from .._validation import check_weights, is_plain_query
from ._lookup import add_interpolated
from .additive import fit_additive
from .curve import Curve
from .settings import check_design_cdfs, check_settings
from .table import make_table


class WarpedWaveletRegressor(VersionedState, RegressorMixin, BaseEstimator):
    """Regression by Bayesian shrinkage of warped wavelets.

    Each feature is warped through its CDF G, and the curve is expanded in wavelets
    of G(x). With no arguments it adapts to jumps, peaks and smooth stretches, to
    noise that varies with x, and to outliers. Several features give an additive
    model. Nothing is random.

    Parameters
    ----------
    design_cdf : callable, object with a ``cdf`` method, list or None, default=None
        The known G, such as a frozen scipy distribution. A list gives one for each
        feature. None estimates it.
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
    noise : {"auto", "constant"} or float, default="auto"
        "auto" lets the noise level vary with x where the data shows it. A number is
        the known standard deviation of a row of weight 1.

    Attributes
    ----------
    intercept_ : float
        The weighted mean of the fitted values.
    components_ : list of Curve
        One centred curve for each feature; the prediction is ``intercept_`` plus
        their sum. Each is callable on a vector, and has ``knots``, ``values``,
        ``std`` and ``coefficients``, whose entry j holds the 2**j wavelet
        coefficients of level j.
    noise_std_ : float
        The standard deviation of the noise in a row of weight 1, outliers aside.
        Where it varies with x, this is its root mean square.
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
    ) -> None:
        self.design_cdf = design_cdf
        self.shrinkage = shrinkage
        self.shrinkage_params = shrinkage_params
        self.coefficients = coefficients
        self.wavelet = wavelet
        self.noise = noise

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit one curve for each feature.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, in any order and any units.
        y : array-like of shape (n_samples,)
            Their responses.
        sample_weight : array-like of shape (n_samples,), default=None
            The precision of each row. A weight of 2 is the same as the row given
            twice, and 0 removes it.

        Returns
        -------
        self : WarpedWaveletRegressor
            The fitted estimator.
        """
        settings = check_settings(
            self.shrinkage,
            self.shrinkage_params,
            self.coefficients,
            self.wavelet,
            self.noise,
        )
        if any(map(is_lazy, (X, y, sample_weight))):
            raise TypeError(
                "fit needs all rows in memory, and will not gather a Dask array. Call "
                ".compute() on it, or on a sample of its rows. predict accepts one."
            )
        rows, response = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        response = check_array(
            response, ensure_2d=False, dtype=np.float64, input_name="y"
        )
        if settings.empirical and rows.shape[1] > 1:
            raise ValueError(
                f"coefficients='empirical' takes one feature; X has {rows.shape[1]}."
            )
        design_cdfs = check_design_cdfs(self.design_cdf, rows.shape[1])
        table = make_table(rows, response, check_weights(sample_weight, len(rows)))
        self.intercept_, self.components_, self.noise_std_ = fit_additive(
            table, design_cdfs, settings
        )
        return self

    def predict(
        self, X: ArrayLike, return_std: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Evaluate the fitted model. Each curve is level beyond its training range.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Query rows. A Dask array gives lazy results.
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
        if not hasattr(self, "components_"):
            check_is_fitted(self, "components_")
        if is_plain_query(self, X):
            rows = cast(Floats, X)
        elif is_lazy(X):
            predict = partial(self.predict, return_std=return_std)
            return map_rows(predict, X, 2 if return_std else 1)
        else:
            rows = validate_data(self, X, dtype=np.float64, reset=False)
        mean = np.empty(len(rows))
        mean.fill(self.intercept_)
        for k, curve in enumerate(self.components_):
            if not add_interpolated(rows[:, k], curve.knots, curve.values, mean):
                validate_data(self, X, reset=False)  # raises, naming the cause
        if not return_std:
            return mean
        parts = (
            curve.deviation(rows[:, k]) for k, curve in enumerate(self.components_)
        )
        return mean, reduce(np.hypot, parts)

    def _check_state(self) -> None:
        if hasattr(self, "components_"):
            curves = self.components_
            require(
                isinstance(curves, list)
                and all(isinstance(curve, Curve) for curve in curves)
                and len(curves) == getattr(self, "n_features_in_", None),
                "there is not one curve for each feature",
            )
            intercept = getattr(self, "intercept_", None)
            require(isinstance(intercept, float), "the intercept is not a number")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.coefficients == "empirical"
        return tags
