"""WarpedWaveletRegressor: validates, and delegates to a fit."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, reduce
from typing import Any, Self, cast

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from .._blocks import is_dask, map_columns, map_rows
from .._columns import Schema, read_query, read_training
from .._parallel import one_blas_thread, ordered_map, row_chunks
from .._persistence import VersionedState, require
from .._typing import Floats, Mask
from .._validation import check_number, check_weights, is_plain_query
from . import link as links
from .curve import Curve
from .effects import Effects, Surface
from .learn import fit_default
from .migrations import migrate
from .model import Model, importances
from .paper.additive import fit_paper_model
from .settings import check_design_cdfs, check_interactions, check_settings

MAX_COEFFICIENTS = 5000  # features and categories; the joint solve is cubic in them
ROWS_AT_ONCE = 2**15  # of a query, on one thread
FITTED = ("_schema", "_surfaces", "_band", "_scatter", "_outliers")


class WarpedWaveletRegressor(VersionedState, RegressorMixin, BaseEstimator):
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
        One centred part for each feature, callable on its values, with ``values`` and
        ``std``. A curve has them at its ``knots``, and has ``coefficients``, whose
        entry j holds the 2**j wavelet coefficients of level j. A category has them for
        its ``categories``.
    interactions_ : dict
        For each pair of positions, a surface that is callable on values of the two.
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
        self.categorical_features = categorical_features
        self.periods = periods
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the model. If that fails, the estimator is left unfitted.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, in any order and any units.
        y : array-like of shape (n_samples,)
            Their responses.
        sample_weight : array-like of shape (n_samples,), default=None
            The precision of each row, relative to the others'. 0 removes a row. The
            cells of a contingency table count as often as their weights say.

        Returns
        -------
        self : WarpedWaveletRegressor
            The fitted estimator.
        """
        self._forget()
        try:
            with one_blas_thread():
                self._fit(X, y, sample_weight)
        except BaseException:
            self._forget()
            raise
        return self

    def _forget(self) -> None:
        for name in [n for n in vars(self) if n.endswith("_") or n in FITTED]:
            delattr(self, name)

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        settings = check_settings(self)
        if any(map(is_dask, (X, y, sample_weight))):
            raise TypeError(
                "fit needs all rows in memory, and will not gather them from Dask. "
                "Call .compute() on the data or on a sample; predict takes it as it is."
            )
        if y is None:
            validate_data(self, X, y)  # raises, in scikit-learn's words
        schema, rows = read_training(self, X, self.categorical_features, self.periods)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        y = column_or_1d(y, warn=True)
        check_consistent_length(rows, y)
        weights = check_weights(sample_weight, len(rows))
        is_default = settings.shrinkage == "adaptive"
        pairs = check_interactions(self.interactions, schema.labels, is_default)
        cdfs = check_design_cdfs(self.design_cdf, schema.labels)
        if not is_default:
            _require_plain(schema, rows)
            model = fit_paper_model(rows, y, weights, schema, cdfs, settings)
        elif (size := np.maximum(schema.n_categories, 1).sum()) > MAX_COEFFICIENTS:
            raise ValueError(
                f"X has {size} features and categories in all, and the limit is "
                f"{MAX_COEFFICIENTS}. Drop some, or merge the rare categories."
            )
        else:
            model = fit_default(rows, y, weights, schema, cdfs, pairs, settings)
        self._keep(model, schema)
        self.feature_importances_ = importances(model, rows, weights)

    def _keep(self, model: Model, schema: Schema) -> None:
        self.link_, self.intercept_ = model.link, model.intercept
        self.components_, self._surfaces = model.components, model.surfaces
        self._schema, self._band, self._scatter = schema, model.band, model.scatter
        self.noise_std_ = model.noise_std
        self._outliers = len(model.outliers), np.flatnonzero(model.outliers)

    @property
    def outliers_(self) -> Mask:
        n_rows, rows = self._outliers
        return np.bincount(rows, minlength=n_rows) > 0

    @property
    def interactions_(self) -> dict[tuple[int, int], Surface]:
        return {surface.features: surface for surface in self._surfaces}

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
        if not hasattr(self, "components_"):
            check_is_fitted(self, "components_")
        if not return_std and (sums := self._plain_sums(X)) is not None:
            return self._bounded(links.to_mean(self.link_, sums))
        if is_dask(X):
            predict = partial(copy.copy(self).predict, return_std=return_std)
            return map_rows(predict, X, 2 if return_std else 1)
        rows = self._read(X)
        mean = links.to_mean(self.link_, self._in_chunks(self._sums, rows))
        if not return_std:
            return self._bounded(mean)
        std = self._in_chunks(self._std, rows)
        return self._bounded(mean), links.mean_deviation(self.link_, mean, std)

    def _bounded(self, mean: Floats) -> Floats:
        bounds = self._scatter.bounds
        return mean if bounds == links.RANGES[self.link_] else mean.clip(*bounds)

    def predict_interval(self, X: ArrayLike, coverage: float = 0.95) -> Floats:
        """An interval for a new y, which follows the noise's local size and its skew.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Query rows. A Dask array or frame gives a lazy result.
        coverage : float, default=0.95
            The chance that it holds the y of a row of average weight, or of weight 1 if
            ``noise`` is a number. Each side leaves out half of the rest.

        Returns
        -------
        interval : ndarray of shape (n_samples, 2)
            The lower and the upper end.
        """
        check_is_fitted(self, "components_")
        check_number("coverage", coverage, positive=True, high=0.999999)
        if is_dask(X):
            ends = partial(_ends, copy.copy(self), coverage)
            return map_columns(ends, X, 2)
        interval = partial(self._interval, coverage=coverage)
        return self._in_chunks(interval, self._read(X))

    def _in_chunks(self, function: Callable[[Floats], Floats], rows: Floats) -> Floats:
        with one_blas_thread() if self._band and len(rows) > 1 else nullcontext():
            if len(rows) <= ROWS_AT_ONCE:
                return function(rows)
            chunks = [rows[chunk] for chunk in row_chunks(len(rows), ROWS_AT_ONCE)]
            return np.concatenate(ordered_map(function, chunks, self.n_jobs))

    def _interval(self, rows: Floats, coverage: float) -> Floats:
        sums = self._sums(rows)
        mean = links.to_mean(self.link_, sums)
        std = links.mean_deviation(self.link_, mean, self._std(rows))
        noise = self._scatter.deviation(rows, sums, mean)
        return self._scatter.interval(mean, std, noise, coverage, 1.0)

    def _read(self, X: Any) -> Floats:
        is_read = (
            is_plain_query(self, X) and self._schema.is_plain and np.isfinite(X).all()
        )
        rows = X if is_read else read_query(self, self._schema, X)
        if self.shrinkage != "adaptive" and not is_read:
            _require_plain(self._schema, rows)
        return rows

    def _plain_sums(self, X: Any) -> Floats | None:
        """The sums for finite floats and curves alone, in one pass and on one
        thread; otherwise None."""
        if self._surfaces or not (self._schema.is_plain and is_plain_query(self, X)):
            return None
        if len(X) > ROWS_AT_ONCE and effective_n_jobs(self.n_jobs) > 1:
            return None
        sums = np.empty(len(X))
        sums.fill(self.intercept_)
        for j, curve in enumerate(self.components_):
            if not cast(Curve, curve).add_to(sums, X[:, j]):
                return None
        return sums

    def _sums(self, rows: Floats) -> Floats:
        sums = np.full(len(rows), self.intercept_)
        for part, x in zip(self.components_, rows.T, strict=True):
            sums += part.evaluate(x)
        for surface in self._surfaces:
            sums += surface.evaluate(rows)
        return sums

    def _std(self, rows: Floats) -> Floats:
        """On the scale of the link."""
        if self._band:
            return self._band(rows)
        parts = zip(self.components_, rows.T, strict=True)
        return reduce(np.hypot, (part.evaluate_std(x) for part, x in parts))

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return migrate(type(self)().get_params() | state, version)

    def _check_state(self) -> None:
        if hasattr(self, "components_"):
            require(all(hasattr(self, name) for name in FITTED), "a part is missing")
            parts, columns = self.components_, self._schema.columns
            require(
                isinstance(parts, list)
                and len(parts) == len(columns) == getattr(self, "n_features_in_", None)
                and all(
                    isinstance(part, Effects if column.is_category else Curve)
                    for part, column in zip(parts, columns, strict=True)
                ),
                "there is not one curve for each feature",
            )
            intercept = getattr(self, "intercept_", None)
            require(isinstance(intercept, float), "the intercept is not a number")
            require(getattr(self, "link_", None) in links.RANGES, "the link is unknown")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.coefficients == "empirical"
        tags.input_tags.allow_nan = self.shrinkage == "adaptive"
        tags.input_tags.categorical = self.shrinkage == "adaptive"
        return tags


def _ends(model: WarpedWaveletRegressor, coverage: float, X: Floats) -> Floats:
    return model.predict_interval(X, coverage).T


def _require_plain(schema: Schema, rows: Floats) -> None:
    if not schema.is_plain or np.isnan(rows).any():
        raise ValueError(
            "The paper's rules take numbers and dates. X has gaps (NaN), categories or "
            "periods, which the default, shrinkage='adaptive', handles."
        )
