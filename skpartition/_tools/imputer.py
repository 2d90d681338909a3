"""DensityImputer: fills missing values from one fitted density."""

import warnings
from hashlib import blake2b
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._blocks import in_memory
from .._columns import fill_missing, read_query, with_flags
from .._density.boosted import drawn_rows, expected_rows
from .._density.estimator import AdaptivePartitionDensity
from .._typing import Floats, Seed
from .._validation import check_generator, check_weights
from .base import OnDensity
from .folds import row_keys

SWITCHES = ("sample_posterior", "add_indicator", "keep_empty_features")


class DensityImputer(OneToOneFeatureMixin, TransformerMixin, OnDensity):
    """Fill missing values from their distribution given the rest of the row.

    Parameters
    ----------
    density : AdaptivePartitionDensity, default=None
        An unfitted density, with the default method. None has no arguments.
    sample_posterior : bool, default=False
        False fills in each value's mean, its likeliest category, or its mean direction
        on a cycle. True fits the density to a Bayesian bootstrap of the rows, and draws
        each row's missing values together, as they would have been recorded. One fit
        for each ``random_state`` is then multiple imputation.
    add_indicator : bool, default=False
        Whether to append, for each feature that had a missing value in ``fit``, a
        column that says where it is missing.
    keep_empty_features : bool, default=False
        A feature that had no value in ``fit`` is dropped, with a warning. True keeps
        it, and fills it with 0.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the bootstrap and the draws of ``sample_posterior``.

    Attributes
    ----------
    density_ : AdaptivePartitionDensity
        The fitted density, of the features that had a value.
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
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.density = density
        self.sample_posterior = sample_posterior
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the density.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows: numbers, dates and categories, some of which may be missing.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights, as the density takes them.

        Returns
        -------
        self : DensityImputer
            The fitted imputer.
        """
        density = reader = self._new_density()
        for name in SWITCHES:
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False.")
        table = reader._read_table(X, sample_weight, takes_empty=True)
        weights = check_weights(table.weights, len(table.rows))
        missing = np.isnan(table.rows[weights > 0])
        self._schema, self._layout = table.schema, table.layout
        self._modelled = np.flatnonzero(~missing.all(axis=0))
        self._incomplete = np.flatnonzero(missing.any(axis=0))
        if len(self._modelled) < missing.shape[1]:
            density = reader._unfitted_for(table.schema, self._modelled)
            table = table.select(self._modelled)
        if self.sample_posterior:
            table = table.bootstrapped(check_generator(self.random_state))
        density._fit_table(table)._view("DensityImputer")  # it refuses other methods
        self._take_names(reader, self).density_ = density
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Fill the missing values, and change nothing else.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        X : ndarray or frame of shape (n_samples, n_features_out)
            An array of floats, if those can hold every value. Otherwise a frame comes
            back as the same kind of frame.
        """
        check_is_fitted(self)
        X = in_memory(X)
        rows = read_query(self, self._schema, X)
        filled = np.zeros(rows.shape)
        filled[:, self._modelled] = self._fill(rows.take(self._modelled, axis=1))
        if dropped := [
            x for j, x in enumerate(self._schema.labels) if j not in self._kept
        ]:
            warnings.warn(
                f"The features {dropped} had no value in fit, so they are dropped. To "
                "fill them with 0, pass keep_empty_features=True.",
                stacklevel=3,  # past scikit-learn's wrapper
            )
        table = fill_missing(self._schema, self._layout, X, filled, self._kept)
        if self.add_indicator:
            names = self.get_feature_names_out()[len(self._kept) :].tolist()
            table = with_flags(table, names, np.isnan(rows[:, self._incomplete]))
        return self._as_asked(table)

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Name the columns that :meth:`transform` gives.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input's columns. None takes those that ``fit`` saw, or else
            x0, x1 and so on.

        Returns
        -------
        names : ndarray of str objects
            The features that are kept, and then the indicators.
        """
        names = super().get_feature_names_out(input_features)
        flagged = names[self._incomplete] if self.add_indicator else names[:0]
        return np.concatenate([names[self._kept], "missingindicator_" + flagged])

    @property
    def _kept(self) -> list[int]:
        every = np.arange(self.n_features_in_)
        return (every if self.keep_empty_features else self._modelled).tolist()

    def _fill(self, rows: Floats) -> Floats:
        model = self.density_._view("transform").joint
        rows = model.known(rows)
        if not self.sample_posterior:
            return expected_rows(model, rows, self.density_.n_jobs)
        # The rows are part of the seed, or every batch would get the same noise.
        seed = check_generator(self.random_state).integers(2**63)
        rng = np.random.default_rng([seed, *blake2b(row_keys(rows)).digest()])
        return drawn_rows(model, rows, rng)

    def _as_asked(self, table: Any) -> Any:
        """``set_output`` would turn another library's frame into objects."""
        own = getattr(self, "_sklearn_output_config", {})
        library = own.get("transform", get_config()["transform_output"])
        if library == "default" or isinstance(table, np.ndarray):
            return table
        frame = nw.from_native(table, eager_only=True)
        return frame.to_pandas() if library == "pandas" else frame.to_polars()

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 2 modelled every feature, and did not note which were incomplete."""
        state = {"add_indicator": False, "keep_empty_features": False} | state
        if density := state.get("density_"):
            every = np.arange(density.n_features_in_)
            state |= {"_schema": density._schema, "_layout": density._layout}
            state |= {"_modelled": every, "_incomplete": every}
        return state
