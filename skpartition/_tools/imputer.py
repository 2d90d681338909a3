"""DensityImputer: fills gaps from one fitted density."""

from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._blocks import in_memory
from .._columns import fill_missing, read_query
from .._density.boosted import drawn_rows, expected_rows
from .._density.estimator import AdaptivePartitionDensity
from .._typing import Seed
from .._validation import check_generator
from .base import OnDensity


class DensityImputer(OneToOneFeatureMixin, TransformerMixin, OnDensity):
    """Fill gaps from their distribution given the rest of the row.

    Parameters
    ----------
    density : AdaptivePartitionDensity, default=None
        An unfitted density, with the default method. None has no arguments.
    sample_posterior : bool, default=False
        False fills in each gap's mean, its likeliest category, or its mean direction on
        a cycle. True draws each row's gaps together, as they would have been recorded.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the draws of ``sample_posterior``.

    Attributes
    ----------
    density_ : AdaptivePartitionDensity
        The fitted density.
    n_features_in_ : int
        The number of features seen by ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, when ``fit`` was given a frame.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from skpartition import DensityImputer
    >>> imputer = DensityImputer().fit(load_iris().data)
    >>> imputer.transform([[6.5, 3.0, np.nan, 2.0]]).round(1)
    array([[6.5, 3. , 5.4, 2. ]])
    """

    __module__ = "skpartition"

    def __init__(
        self,
        density: AdaptivePartitionDensity | None = None,
        *,
        sample_posterior: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.density = density
        self.sample_posterior = sample_posterior
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit the density.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows: numbers, dates and categories, which may have gaps.
        y : None
            Ignored.

        Returns
        -------
        self : DensityImputer
            The fitted imputer.
        """
        density = self._new_density()
        if not isinstance(self.sample_posterior, bool | np.bool_):
            raise ValueError("sample_posterior must be True or False.")
        density.fit(X)._view("DensityImputer")  # which refuses the other methods
        self._take_names(density, self).density_ = density
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Fill the gaps, and change nothing else.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        X : ndarray or frame of shape (n_samples, n_features)
            An array of floats, if those can hold every value. Otherwise a frame comes
            back as the same kind of frame.
        """
        check_is_fitted(self)
        schema, model = self.density_._schema, self.density_._view("transform").joint
        X = in_memory(X)
        rows = model.known(read_query(self, schema, X))
        if not self.sample_posterior:
            filled = expected_rows(model.query, rows, self.density_.n_jobs)
        else:
            rng = check_generator(self.random_state)
            filled = drawn_rows(model.query, rows, rng)
            filled = model.record(filled, ~np.isnan(rows), rng)[0]
        return self._as_asked(fill_missing(schema, self.density_._layout, X, filled))

    def _as_asked(self, table: Any) -> Any:
        """``set_output`` would turn another library's frame into objects."""
        own = getattr(self, "_sklearn_output_config", {})
        library = own.get("transform", get_config()["transform_output"])
        if library == "default" or isinstance(table, np.ndarray):
            return table
        frame = nw.from_native(table, eager_only=True)
        return frame.to_pandas() if library == "pandas" else frame.to_polars()
