"""What the regressor and the classifier share: the fit, its terms and their sum."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._blocks import is_dask
from .._columns import Schema, read_query, read_training
from .._parallel import one_blas_thread, ordered_map, row_chunks
from .._persistence import VersionedState, require
from .._typing import Floats
from .._validation import check_weights, is_plain_query
from . import link as links
from .by_name import Components, Interactions
from .curve import Curve
from .effects import Effects
from .learn import fit_default
from .model import Model, importances
from .paper.additive import fit_paper_model
from .settings import Settings, check_design_cdfs, check_directions, check_interactions
from .summary import RegressionSummary, summarise_terms

ROWS_AT_ONCE = 2**15  # of a query, on one thread
FITTED = (
    "_schema",
    "_components",
    "_surfaces",
    "_band",
    "_scatter",
    "_outliers",
    "_term_figures",
)


class AdditiveModel(VersionedState, BaseEstimator, ABC):
    design_cdf: Any
    interactions: Any
    monotonic_cst: Any
    categorical_features: Any
    periods: Any
    n_jobs: int | None

    @abstractmethod
    def _settings(self) -> Settings:
        """The checked parameters."""

    @abstractmethod
    def _read_target(self, y: Any) -> Floats:
        """y as the numbers whose mean is modelled."""

    def _learn_target(self, y: Any, weights: Floats) -> Floats:
        """The same for the training rows."""
        return self._read_target(y)

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the model. If that fails, the estimator is left unfitted.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, in any order and any units.
        y : array-like of shape (n_samples,)
            Their responses, or labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The precision of each row, relative to the others'. 0 removes a row. The
            cells of a contingency table count as often as their weights say.

        Returns
        -------
        self : object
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
        settings = self._settings()
        if any(map(is_dask, (X, y, sample_weight))):
            raise TypeError(
                "fit needs all rows in memory, and will not gather them from Dask. "
                "Call .compute() on the data or on a sample; predict takes it as it is."
            )
        if y is None:
            validate_data(self, X, y)  # raises, in scikit-learn's words
        schema, rows = read_training(self, X, self.categorical_features, self.periods)
        y = y if hasattr(y, "__len__") else np.asarray(y)
        check_consistent_length(rows, y)
        weights = check_weights(sample_weight, len(rows))
        y = self._learn_target(y, weights)
        is_default = settings.shrinkage == "adaptive"
        pairs = check_interactions(self.interactions, schema.labels, is_default)
        directions = check_directions(self.monotonic_cst, schema, pairs, is_default)
        cdfs = check_design_cdfs(self.design_cdf, schema.labels)
        if not is_default:
            _require_plain(schema, rows)
            model = fit_paper_model(rows, y, weights, schema, cdfs, settings)
        else:
            model = fit_default(
                rows, y, weights, schema, cdfs, pairs, directions, settings
            )
        self._keep(model, schema)
        self.feature_importances_, of_terms = importances(model, rows, y, weights)
        self._term_figures = np.insert(model.tests, 1, of_terms, axis=1)

    def _keep(self, model: Model, schema: Schema) -> None:
        self.link_, self.intercept_ = model.link, model.intercept
        self._components, self._surfaces = model.components, model.surfaces
        self._schema, self._band, self._scatter = schema, model.band, model.scatter
        self._outliers = len(model.outliers), np.flatnonzero(model.outliers)

    @property
    def components_(self) -> Components:
        return Components(self._components, self._schema.labels)

    @property
    def interactions_(self) -> Interactions:
        return Interactions(self._surfaces, self._schema.labels)

    def summary(self) -> RegressionSummary:
        """A table of the terms, with their size and significance.

        Returns
        -------
        summary : RegressionSummary
            It prints as a table, and ``terms`` holds the figures.
        """
        self._check_fitted()
        pairs, figures = list(self.interactions_), self._term_figures.tolist()
        return RegressionSummary(
            self.link_,
            getattr(self, "noise_std_", None),
            summarise_terms(self._schema, pairs, figures),
        )

    def _check_fitted(self) -> None:
        if not hasattr(self, "_components"):  # the full check is slow beside one row
            check_is_fitted(self, "_components")

    def _snapshot(self) -> Self:
        """For lazy results, which a later fit must not change."""
        return copy.copy(self)

    def _query_sums(self, X: Any) -> Floats:
        if (sums := self._plain_sums(X)) is not None:
            return sums
        rows = self._read(X)
        return self._in_chunks(lambda chunk: self._sums(rows[chunk]), len(rows))

    def _in_chunks(self, function: Callable[[slice], Floats], n_rows: int) -> Floats:
        with one_blas_thread() if self._band and n_rows > 1 else nullcontext():
            if n_rows <= ROWS_AT_ONCE:
                return function(slice(None))
            chunks = row_chunks(n_rows, ROWS_AT_ONCE)
            return np.concatenate(ordered_map(function, chunks, self.n_jobs))

    def _read(self, X: Any) -> Floats:
        is_read = (
            is_plain_query(self, X) and self._schema.is_plain and np.isfinite(X).all()
        )
        rows = X if is_read else read_query(self, self._schema, X)
        if getattr(self, "shrinkage", "adaptive") != "adaptive" and not is_read:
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
        for j, curve in enumerate(self._components):
            assert isinstance(curve, Curve)
            if not curve.add_to(sums, X[:, j]):
                return None
        return sums

    def _sums(self, rows: Floats) -> Floats:
        sums = np.full(len(rows), self.intercept_)
        for part, x in zip(self._components, rows.T, strict=True):
            sums += part.evaluate(x)
        for surface in self._surfaces:
            sums += surface.evaluate(rows)
        return sums

    def _check_state(self) -> None:
        if hasattr(self, "_components"):
            require(all(hasattr(self, name) for name in FITTED), "a part is missing")
            parts, columns = self._components, self._schema.columns
            require(
                isinstance(parts, list)
                and len(parts) == len(columns) == getattr(self, "n_features_in_", None)
                and all(
                    isinstance(part, Effects if column.is_category else Curve)
                    for part, column in zip(parts, columns, strict=True)
                ),
                "there is not one curve for each feature",
            )
            shape = len(parts) + len(self._surfaces), 3
            require(np.shape(self._term_figures) == shape, "the summary is incomplete")
            intercept = getattr(self, "intercept_", None)
            require(isinstance(intercept, float), "the intercept is not a number")
            require(getattr(self, "link_", None) in links.RANGES, "the link is unknown")


def _require_plain(schema: Schema, rows: Floats) -> None:
    if not schema.is_plain or np.isnan(rows).any():
        raise ValueError(
            "The paper's rules take numbers and dates. X has gaps (NaN), categories or "
            "periods, which the default, shrinkage='adaptive', handles."
        )
