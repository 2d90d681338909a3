"""DensityOutlierDetector: flags the rows that a density finds unlikely."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._blocks import in_memory
from .._columns import read_query
from .._density.estimator import AdaptivePartitionDensity
from .._density.inputs import Table, training_data
from .._density.settings import check_bounds
from .._typing import Floats, Integers
from .._validation import check_number
from .base import OnDensity
from .calibration import Calibration
from .folds import NO_FOLD, RowFolds, observations
from .judge import Evidence, Judge, Reference

N_FOLDS, LARGE_FOLDS, LARGE_ROWS = 5, 2, 3000  # many rows can spare a larger part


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
        The share of the training rows to flag, above 0 and at most 0.5. It is about the
        rate of false alarms, among rows with any number of missing values.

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

    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the densities, and set the threshold.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows: numbers, dates and categories, some of which may be missing.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights, as the density takes them. ``contamination`` is then a
            share of the weight.

        Returns
        -------
        self : DensityOutlierDetector
            The fitted detector.
        """
        blank = self._new_density()
        check_number("contamination", self.contamination, positive=True, high=0.5)
        X = np.asarray(X) if isinstance(X, np.memmap) else in_memory(X)
        schema, layout, rows = blank._read_table(X, None)[:3]
        bounds = check_bounds(blank.bounds, schema)
        data = training_data(rows, sample_weight, bounds, schema)
        rows, weights, counts = observations(data)
        n_folds = LARGE_FOLDS if len(rows) > LARGE_ROWS else N_FOLDS
        self._folds = RowFolds.deal(rows, counts, schema.n_categories, n_folds)
        folds, judges = self._folds.of(rows), []
        for fold in range(max(folds.max() + 1, 1)):
            seen = Table(schema, layout, rows[folds != fold], weights[folds != fold])
            density = self._take_names(blank, clone(blank))._fit_table(seen)
            judges.append(Judge.of(density, seen.rows))
        evidence = self._evidence(rows, judges)
        self._calibration = Calibration.of(evidence, weights)
        self._references = [judge.reference for judge in judges]
        scores = self._calibration.scores(evidence)
        self.offset_ = _threshold(scores, weights, self.contamination)
        self._take_names(blank, self).densities_ = [judge.density for judge in judges]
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
            Log densities, on a scale in which no value gains by being a point mass,
            and no row by having missing values.
        """
        evidence = self._evidence(self._read(X), self._judges)
        return self._calibration.scores(evidence)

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
            is 4.5 at three deviations of a normal, and NaN for a missing value.
        """
        rows = self._read(X)
        folds, surprises = self._folds.of(rows).clip(0), np.empty(rows.shape)
        for fold, judge in enumerate(self._judges):
            surprises[folds == fold] = judge.surprises(rows[folds == fold])
        return surprises

    @property
    def _judges(self) -> list[Judge]:
        return list(map(Judge, self.densities_, self._references, strict=True))

    def _read(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return read_query(self, self.densities_[0]._schema, X)

    def _evidence(self, rows: Floats, judges: list[Judge]) -> Evidence:
        folds = self._folds.of(rows)
        totals = np.zeros((len(Evidence._fields), len(rows)))
        for fold, judge in enumerate(judges):
            judged = (folds == fold) | (folds == NO_FOLD)
            totals[:, judged] += judge.evidence(rows[judged])
        return Evidence(*totals / np.where(folds == NO_FOLD, len(judges), 1))

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 2 had no calibration, and its ``offset_`` is of its own scores."""
        state, references = dict(state), []
        slopes = state.pop("_sparse", [])
        for density, sparse in zip(state.get("densities_", []), slopes, strict=False):
            sizes = density._schema.n_categories
            levels = [np.arange(size, dtype=np.float64) for size in sizes]
            unseen = np.where(sizes, getattr(density._model, "log_unseen", 0.0), 0.0)
            references.append(Reference(sparse, levels, unseen))
        return state | {"_references": references, "_calibration": Calibration()}


def _threshold(scores: Floats, weights: Floats, share: float) -> float:
    """Halfway between the scores that have about this share of the weight below."""
    order = np.argsort(scores)
    middles = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
    above = min(int(np.searchsorted(middles, share)), len(scores) - 1)
    halfway = float(scores[order[[max(above - 1, 0), above]]].mean())
    # The rows that a kernel with an edge rules out are all flagged, however many.
    return max(
        halfway, float(scores.min(where=scores > -np.inf, initial=max(scores.max(), 0)))
    )
