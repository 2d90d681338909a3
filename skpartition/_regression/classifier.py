"""WarpedWaveletClassifier: the regressor's model on the logit link, for two classes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._blocks import is_dask, map_rows
from .._columns.source import Entries
from .._persistence import require
from .._typing import Floats
from .base import AdditiveModel
from .estimator import WarpedWaveletRegressor
from .settings import Settings, check_settings


class WarpedWaveletClassifier(ClassifierMixin, AdditiveModel):
    """An additive logistic model for two classes, whose terms you can read.

    The log odds of ``classes_[1]`` are a sum of terms, as the mean is in
    :class:`WarpedWaveletRegressor`: a curve for each number, effects for each category,
    and a surface for each pair of features that needs one. Nothing is random.

    Parameters
    ----------
    design_cdf : callable, object with a ``cdf`` method, list or None, default=None
        The known CDF of each feature. None estimates it.
    wavelet : str or pywt.Wavelet, default="sym8"
        Any orthogonal PyWavelets wavelet.
    interactions : "auto", int or list of pairs, default="auto"
        "auto" keeps the pairs of features that pay. Otherwise how many to keep, or
        which, by name or position.
    monotonic_cst : list, dict or None, default=None
        1 if the chance of ``classes_[1]`` must not fall as a feature grows, -1 if it
        must not rise, and otherwise 0: for each feature, or by name.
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
    classes_ : ndarray of shape (2,)
        The sorted labels.
    link_ : str
        Always "logit". The next three attributes are in log odds.
    intercept_ : float
        The weighted mean of the sum of the terms.
    components_ : list of Curve or Effects
        One centred part for each feature, by position or name.
    interactions_ : dict
        A surface for each pair that was fitted, by positions or names.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the variance of the terms, with half of each of its
        pairs'.
    n_features_in_ : int
        The number of features seen during :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from skpartition import WarpedWaveletClassifier
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-2, 2, (1000, 1))
    >>> y = np.where(rng.normal(X[:, 0] ** 2) > 1.5, "far", "near")
    >>> WarpedWaveletClassifier().fit(X, y).predict([[-2], [0], [2]]).tolist()
    ['far', 'near', 'far']
    """

    __module__ = "skpartition"

    def __init__(
        self,
        *,
        design_cdf: Any = None,
        wavelet: Any = "sym8",
        interactions: Any = "auto",
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        periods: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.design_cdf = design_cdf
        self.wavelet = wavelet
        self.interactions = interactions
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.periods = periods
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _settings(self) -> Settings:
        twin = WarpedWaveletRegressor(link="logit", **self.get_params(deep=False))
        return check_settings(twin, type(self).__name__)

    def _learn_target(self, y: Any, weights: Floats) -> Floats:
        labels = _read_labels(y)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels[weights > 0])
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported, and y has "
                f"{len(self.classes_)} classes. For more, wrap the classifier in "
                "sklearn.multiclass.OneVsRestClassifier."
            )
        if len(self.classes_) < 2:
            raise ValueError(
                f"y has one class, {self.classes_.tolist()[0]!r}, among the rows that "
                "have weight. Two are needed."
            )
        return 1.0 * (labels == self.classes_[1])

    def _read_target(self, y: Any) -> Floats:
        labels = _read_labels(y)
        if unknown := set(labels.tolist()) - set(self.classes_.tolist()):
            raise ValueError(
                f"y has the label {unknown.pop()!r}, which fit did not see."
            )
        return 1.0 * (labels == self.classes_[1])

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log odds of ``classes_[1]``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Query rows. A Dask array or frame gives a lazy result.

        Returns
        -------
        log_odds : ndarray of shape (n_samples,)
            The intercept plus all the terms.
        """
        self._check_fitted()
        if is_dask(X):
            return map_rows(self._snapshot().decision_function, X)
        return self._query_sums(X)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The chance of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Query rows. A Dask array or frame gives a lazy result.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, 2)
            In the order of ``classes_``.
        """
        return special.expit(self.decision_function(X)[:, None] * np.array([-1, 1]))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likelier class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Query rows. A Dask array or frame gives a lazy result.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            One of ``classes_`` for each row.
        """
        log_odds = self.decision_function(X)
        return np.where(log_odds > 0, self.classes_[1:], self.classes_[:1])

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "_components"):
            classes = getattr(self, "classes_", ())
            require(np.shape(classes) == (2,), "there are not two classes")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags


def _read_labels(y: Any) -> np.ndarray:
    if Entries.of("y", y).missing.any():
        raise ValueError("Input y contains NaN or None, a missing label. Drop its row.")
    labels = check_array(np.asarray(y), ensure_2d=False, dtype=None, input_name="y")
    return column_or_1d(labels, warn=True)
