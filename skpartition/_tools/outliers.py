"""DensityOutlierDetector: flags the rows that a density finds unlikely."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._blocks import in_memory
from .._columns import Layout, read_query, read_training
from .._density.estimator import AdaptivePartitionDensity
from .._density.inputs import Table
from .._typing import Floats, Integers
from .._validation import check_number
from .base import OnDensity
from .copies import NO_FOLD, RowFolds
from .judge import Judge, sparse_slopes

N_FOLDS, LARGE_FOLDS, LARGE_ROWS = 5, 3, 3000  # many rows can spare a larger part
# A row with more copies than this is ordinary for that reason alone, and a fit without
# them would have a hole where the data is thickest.
COMMON_SHARE, COMMON_COPIES = 0.02, 5


class DensityOutlierDetector(OutlierMixin, OnDensity):
    """Find rows that are unlikely under a density, and say which values make them so.

    It fits the density a few times, each without a part of the rows. A training row is
    always judged by the fit that saw neither it nor its copies, and any other row by
    all of them. So new rows are flagged about as often as ``contamination`` says.

    Parameters
    ----------
    density : AdaptivePartitionDensity, default=None
        An unfitted density. None has no arguments.
    contamination : float, default=0.01
        The share of the training rows to flag, above 0 and at most 0.5.

    Attributes
    ----------
    densities_ : list of AdaptivePartitionDensity
        The fits.
    offset_ : float
        The score below which a row is an outlier.
    n_features_in_ : int
        The number of features seen by ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, when ``fit`` was given a frame.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skpartition import DensityOutlierDetector
    >>> detector = DensityOutlierDetector().fit(load_iris().data)
    >>> detector.predict([[5.0, 3.4, 1.5, 0.2], [5.0, 3.4, 1.5, 2.0]])
    array([ 1, -1])
    """

    __module__ = "skpartition"

    def __init__(
        self,
        density: AdaptivePartitionDensity | None = None,
        *,
        contamination: float = 0.01,
    ) -> None:
        self.density = density
        self.contamination = contamination

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit the densities, and set the threshold.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows: numbers, dates and categories, which may have gaps.
        y : None
            Ignored.

        Returns
        -------
        self : DensityOutlierDetector
            The fitted detector.
        """
        blank = self._new_density()
        check_number("contamination", self.contamination, positive=True, high=0.5)
        X = in_memory(X)
        schema, rows = read_training(
            blank, X, blank.categorical_features, blank.periods
        )
        layout, n_folds = Layout.of(X, rows.shape[1]), N_FOLDS
        if len(rows) > LARGE_ROWS:
            n_folds = LARGE_FOLDS
        common = max(min(self.contamination, COMMON_SHARE) * len(rows), COMMON_COPIES)
        self._folds = RowFolds.deal(rows, n_folds, common)
        folds, densities, self._sparse = self._folds.of(rows), [], []
        for fold in range(max(folds.max() + 1, 1)):
            seen = rows[folds != fold]
            densities.append(self._take_names(blank, clone(blank)))
            densities[-1]._fit_table(Table(schema, layout, seen))
            self._sparse.append(sparse_slopes(densities[-1], seen))
        self._take_names(blank, self).densities_ = densities
        self.offset_ = float(np.quantile(self._scores(rows), self.contamination))
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """Score each row. The lower, the more of an outlier it is.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Log densities, on a scale in which no value gains by being a point mass.
        """
        return self._scores(self._read(X))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Compute the scores less ``offset_``, so that an outlier's is negative.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            The shifted scores.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Integers:
        """Flag outliers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            -1 for an outlier, and 1 for any other row.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: ArrayLike) -> Floats:
        """Say how unlikely each value is, given the rest of its row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        surprises : ndarray of shape (n_samples, n_features)
            The log of how many times less likely the value is than the likeliest. It
            is 4.5 at three deviations of a normal, and NaN for a gap.
        """
        rows = self._read(X)
        folds, surprises = self._folds.of(rows).clip(0), np.empty(rows.shape)
        for fold, judge in enumerate(self._judges):
            surprises[folds == fold] = judge.surprises(rows[folds == fold])
        return surprises

    @property
    def _judges(self) -> list[Judge]:
        return list(map(Judge, self.densities_, self._sparse, strict=True))

    def _read(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return read_query(self, self.densities_[0]._schema, X)

    def _scores(self, rows: Floats) -> Floats:
        folds, scores = self._folds.of(rows), np.zeros(len(rows))
        shares = np.where(folds == NO_FOLD, 1 / len(self.densities_), 1)
        for fold, judge in enumerate(self._judges):
            judged = (folds == fold) | (folds == NO_FOLD)
            scores[judged] += shares[judged] * judge.scores(rows[judged])
        return scores
