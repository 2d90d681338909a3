"""AdaptivePartitionDensity: validates, and delegates to one of three models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._blocks import is_dask, map_rows
from .._columns import (
    Layout,
    Schema,
    find_feature,
    read_others,
    read_query,
    read_training,
    read_values,
)
from .._parallel import ordered_map, row_chunks
from .._persistence import VersionedState, require
from .._typing import Floats, Integers, Seed
from .._validation import (
    check_generator,
    check_integer,
    check_weights,
    is_plain_query,
)
from .boosted import Atoms, BoostedModel, View
from .inputs import (
    Table,
    is_out_of_core,
    read_blocks,
    refuse_gaps,
    refuse_kinds,
    training_data,
)
from .methods import fit_model
from .model import DensityModel, LineModel
from .predictive import PredictiveCategory, PredictiveNumber, predict_feature
from .queries import check_box, check_features, check_given, check_vector
from .settings import (
    automatic_method,
    by_position,
    check_bounds,
    resolve_method,
    select_features,
)
from .summary import DensitySummary, summarise

CHUNK_VALUES = 2**17  # so that a chunk is still in cache after it has been checked


class AdaptivePartitionDensity(VersionedState, DensityMixin, BaseEstimator):
    """The density of a table of numbers, categories and gaps.

    With no arguments it is an average of mixtures on warped columns, which regressions
    and adaptive partitions correct, and everything is learned from the data.
    ``n_regions`` gives the sieve estimate of Liu and Wong, and ``bandwidth`` gives the
    numbers of :class:`~sklearn.neighbors.KernelDensity`.

    Parameters
    ----------
    method : {"auto", "boosted", "sieve", "kernel"}, default="auto"
        "auto" is "kernel" when ``bandwidth`` is given, "sieve" when ``n_regions``
        is given, and otherwise "boosted". Another ``kernel``, or a ``metric`` that
        only kernels take, is "kernel" at KernelDensity's bandwidth of 1.
    bounds : pair or sequence of pairs, default=None
        The support: one ``(low, high)`` for all features, or one per feature.
        A dict or Series is read by label. None or an infinity leaves a side open.
    resolution : "auto", float or array-like, default="auto"
        Boosted and sieve: the step that each feature was recorded to. 0 takes the
        values as exact.
    categorical_features : "from_dtype", list or None, default="from_dtype"
        Boosted: the features that are categories, by name or position. The default
        takes a frame's category, enum and text columns. Booleans are numbers.
    periods : dict, default=None
        Boosted: the length of each feature that is a cycle, as in ``{"hour": 24}``.
        That of a date is a duration, such as ``timedelta(days=7)``.
    n_regions : int, default=None
        Sieve: the size of the partition. With None the data chooses it.
    search : {"auto", "exact", "lookahead", "greedy"}, default="auto"
        Sieve: how the partition is found. "auto" is exact wherever that is quick.
    n_cuts : int, default=1
        Sieve: equally spaced candidate cuts per side of a region.
    max_depth : int, default=None
        Sieve: the most times that a region may be cut along any one feature.
        None derives it from the data.
    pseudocount : float, default=0.5
        Sieve: mass added to each region, in rows. 0 gives the plain MLE.
    max_partitions : int, default=1000
        Boosted: a cap on the rounds for each feature. Held-out likelihood usually
        stops sooner, and 0 keeps the warp alone, with no linear terms.
    learning_rate : float, default=0.1
        Boosted: the share of each round's correction that is applied.
    bandwidth : float, array-like, "scott" or "silverman", default=None
        Kernel: one width, or one per feature, in the data's units. The two rules
        are scaled by each column's spread.
    kernel : str, default="gaussian"
        Kernel: "gaussian", "tophat", "epanechnikov", "exponential", "linear" or
        "cosine".
    metric : str, default="euclidean"
        Kernel: "euclidean", "manhattan", "chebyshev", "minkowski" or "haversine".
        The other methods also take "haversine": rows are then (latitude,
        longitude) in radians, and the density is per steradian.
    metric_params : dict, default=None
        Kernel: the metric's parameters, such as ``{"p": 3}``.
    atol, rtol : float, default=0
        Kernel: the absolute and relative error allowed in the density.
    leaf_size : int, default=40
        Kernel: rows per cell of the partition. It affects only speed.
    algorithm : {"auto", "ball_tree", "kd_tree"}, default="auto"
        Accepted for KernelDensity's sake. It cannot change a result.
    breadth_first : bool, default=True
        Accepted for KernelDensity's sake. It cannot change a result.
    n_jobs : int, default=None
        Threads for fitting and scoring; -1 is every core. Results do not depend
        on it.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the fit, which is therefore repeatable by default.
    verbose : int, default=0
        Above 0, the fit prints its progress.

    Attributes
    ----------
    method_ : str
        The method that was used.
    bandwidth_ : float, ndarray or None
        The kernel's bandwidth; None for the other methods.
    resolution_ : ndarray of shape (n_features,)
        Each feature's recording step, or the width given to its point masses.
    n_features_in_ : int
        The number of features seen by ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, when ``fit`` was given a frame.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skpartition import AdaptivePartitionDensity
    >>> X = load_iris().data
    >>> AdaptivePartitionDensity().fit(X).sample(5).shape
    (5, 4)
    """

    __module__ = "skpartition"  # the name that pickles hold

    def __init__(
        self,
        *,
        method: str = "auto",
        bounds: Any = None,
        resolution: str | ArrayLike = "auto",
        categorical_features: Any = "from_dtype",
        periods: Any = None,
        n_regions: int | None = None,
        search: str = "auto",
        n_cuts: int = 1,
        max_depth: int | None = None,
        pseudocount: float = 0.5,
        max_partitions: int = 1000,
        learning_rate: float = 0.1,
        bandwidth: str | ArrayLike | None = None,
        kernel: str = "gaussian",
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        atol: float = 0,
        rtol: float = 0,
        leaf_size: int = 40,
        algorithm: str = "auto",
        breadth_first: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.bounds = bounds
        self.resolution = resolution
        self.categorical_features = categorical_features
        self.periods = periods
        self.n_regions = n_regions
        self.search = search
        self.n_cuts = n_cuts
        self.max_depth = max_depth
        self.pseudocount = pseudocount
        self.max_partitions = max_partitions
        self.learning_rate = learning_rate
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.metric = metric
        self.metric_params = metric_params
        self.atol = atol
        self.rtol = rtol
        self.leaf_size = leaf_size
        self.algorithm = algorithm
        self.breadth_first = breadth_first
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Estimate the density.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows: numbers, dates and categories, which may have gaps. A Dask array
            or frame, or a large memory map, is read block by block.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights: scaling them all changes nothing, and a zero removes
            its row.

        Returns
        -------
        self : AdaptivePartitionDensity
            The fitted estimator.
        """
        self.__dict__.pop("_model", None)  # a failed refit must not leave the old model
        return self._fit_table(self._read_table(X, sample_weight))

    def _read_table(self, X: Any, weights: Any, takes_empty: bool = False) -> Table:
        method = resolve_method(self.__dict__)[0]
        if not is_out_of_core(X):
            schema, rows = read_training(
                self, X, self.categorical_features, self.periods, takes_empty
            )
            return Table(schema, Layout.of(X, rows.shape[1]), rows, weights)
        if method == "kernel":
            raise ValueError(
                "The kernel method keeps every row, so it does not fit a Dask "
                "array or a large memory map. Remove bandwidth, or pass "
                "numpy.array(X) if the rows fit in memory."
            )
        limited = self._limited_method(method)
        schema, layout, blocks = read_blocks(self, X, weights, limited, takes_empty)
        sample = blocks.sample(check_generator(self.random_state))
        return Table(schema, layout, *sample, blocks)

    def _fit_table(self, table: Table) -> Self:
        schema, layout, rows, sample_weight, blocks, worth = table
        method, params = resolve_method(self.__dict__)
        if limited := self._limited_method(method):
            refuse_kinds(schema, limited)
            refuse_gaps(rows, limited)
        bounds = check_bounds(self.bounds, schema)
        data = replace(training_data(rows, sample_weight, bounds, schema), worth=worth)
        params = by_position(params, schema)
        model, resolution = fit_model(method, params, data, schema.periods, blocks)
        # One weighted column is a table of frequencies, whose labels are its point.
        if sample_weight is None or len(schema.columns) > 1:
            schema = schema.with_identifiers(rows)
        self._adopt(method, schema, layout, model, resolution)
        return self

    def _limited_method(self, method: str) -> str | None:
        """What to call it, if it takes no gaps, categories or cycles."""
        if method != "boosted":
            return f"the {method} method"
        return "metric='haversine'" if self.metric == "haversine" else None

    def _adopt(
        self,
        method: str,
        schema: Schema,
        layout: Layout,
        model: DensityModel,
        resolution: Floats,
    ) -> None:
        self.method_, self.resolution_ = method, resolution
        self.bandwidth_ = getattr(model, "bandwidth", None)
        self._schema, self._layout, self._model = schema, layout, model

    def score_samples(self, X: ArrayLike) -> Floats:
        """Compute the log density at each row, in the data's own units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The queries. Gaps are integrated out, and a category counts by its
            probability. A Dask array or frame gives a lazy result.

        Returns
        -------
        log_density : ndarray of shape (n_samples,)
            Natural logarithms; minus infinity outside ``bounds``.
        """
        self._fitted_model()
        if is_dask(X):
            frozen = object.__new__(type(self))  # which a later fit cannot change
            frozen.__dict__.update(self.__dict__)
            return map_rows(frozen.score_samples, X)
        rows: Any = X
        if not (self._schema.is_plain and is_plain_query(self, X)):
            rows = read_query(self, self._schema, X)
        return self._score_rows(rows)

    def _score_rows(self, rows: Floats) -> Floats:
        model, scores = self._model, np.empty(len(rows))

        def score_chunk(chunk: slice) -> None:
            if not np.isfinite(rows[chunk]).all():
                if np.isinf(rows[chunk]).any():
                    self._schema.read(rows[chunk])  # which names the feature
                if limited := self._limited_method(self.method_):
                    refuse_gaps(rows[chunk], limited)
            scores[chunk] = model.log_density(rows[chunk])

        size = min(model.chunk_rows, CHUNK_VALUES // model.n_features + 1)
        ordered_map(score_chunk, row_chunks(len(rows), size), self.n_jobs)
        return scores

    def score(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Compute the total log-likelihood of the rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The queries.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's log density is multiplied by its weight.

        Returns
        -------
        log_likelihood : float
            The sum over the rows, as in KernelDensity.
        """
        scores = self.score_samples(X)
        if sample_weight is None:
            return float(scores.sum())
        scores = np.asarray(scores)
        weights = check_weights(sample_weight, len(scores))
        return float((np.where(weights > 0, scores, 0) * weights).sum())

    def sample(
        self,
        n_samples: int = 1,
        random_state: Seed = None,
        as_recorded: bool | None = None,
        complete: bool = False,
    ) -> Any:
        """Draw exactly from the fitted density.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int, RandomState, Generator or None, default=None
            None follows ``np.random.seed``.
        as_recorded : bool, default=None
            True gives the kind of frame or array that ``fit`` saw, with its names and
            dtypes. The boosted method also restores steps, heaps, point masses, exact
            rules between columns, and missing values. Text that identifies its rows
            gets fresh labels, unless it was declared a category. False gives complete
            rows of floats, with each category as its place in sorted order. None is
            True if the model has a category.
        complete : bool, default=False
            If True, no value is missing. Otherwise rows as recorded have missing
            values as often as the training rows did, and in the same circumstances.

        Returns
        -------
        X : ndarray or frame of shape (n_samples, n_features)
            The draws.
        """
        model = self._fitted_model()
        check_integer("n_samples", n_samples, 0)
        if not isinstance(as_recorded, bool | np.bool_ | None):
            raise ValueError(
                f"as_recorded must be a bool or None; got {as_recorded!r}."
            )
        if not isinstance(complete, bool | np.bool_):
            raise ValueError(f"complete must be a bool; got {complete!r}.")
        size, rng = int(n_samples), check_generator(random_state)
        if not (
            self._schema.n_categories.any() if as_recorded is None else as_recorded
        ):
            return model.sample(size, rng)
        if isinstance(model, BoostedModel | View):
            rows = model.view.sample_as_recorded(size, rng, bool(complete))
        else:
            rows = model.sample(size, rng)
        return self._layout.write(self._schema, rows)

    def cdf(self, X: ArrayLike) -> Floats:
        """Compute the distribution function of a one-feature model.

        Parameters
        ----------
        X : array-like of shape (n_samples, 1) or (n_samples,)
            The values, which may be infinite.

        Returns
        -------
        probabilities : ndarray of shape (n_samples,)
            The mass at or below each value.
        """
        model = self._one_feature_model("cdf")
        x, atoms = check_vector("X", read_values(self, self._schema, X)), self._atoms(0)
        return model.cdf(atoms.smooth_bound(x, is_upper=True) if atoms else x)

    def ppf(self, q: ArrayLike) -> Floats:
        """Compute the quantiles of a one-feature model.

        Parameters
        ----------
        q : float or array-like of shape (n_quantiles,)
            Probabilities from 0 to 1.

        Returns
        -------
        quantiles : ndarray of shape (n_quantiles,)
            The least values at which :meth:`cdf` reaches them.
        """
        model = self._one_feature_model("ppf")
        levels = check_vector("q", q)
        if ((levels < 0) | (levels > 1)).any():
            raise ValueError("q must hold probabilities, between 0 and 1.")
        x, atoms = model.ppf(levels), self._atoms(0)
        return atoms.recorded(x) if atoms else x

    def probability(self, lower: Any, upper: Any) -> float:
        """Compute the mass of a box.

        It is exact for the sieve and for one feature, and otherwise within 1e-3. A
        large boosted model with corrections may stop at a standard error of 3e-3.

        Parameters
        ----------
        lower, upper : float, array-like of shape (n_features,) or dict
            The corners. None or an infinity leaves a side open, as does leaving a
            feature out of a dict keyed by index or column name. For a category, give
            one value or a list of them, in either corner. A bound on a boolean, a
            discrete number or a point mass takes all of that value, and a list serves
            for these too. On a cycle the box is the arc from ``lower`` up to ``upper``,
            which may pass the period.

        Returns
        -------
        probability : float
            The mass between the corners.
        """
        model = self._fitted_model()
        box = check_box(self._schema, self._atoms, lower, upper)
        if isinstance(model, BoostedModel | View):
            return float(model.view.mass(box))
        return float(model.probability(*box.bounds.T.copy()))

    def marginal(self, features: int | str | Sequence[int | str]) -> Self:
        """Integrate out all but some features.

        It is exact for the sieve and the Gaussian kernel.

        Parameters
        ----------
        features : int, str or sequence of them
            The columns to keep, by index or by name, in the order wanted.

        Returns
        -------
        marginal : AdaptivePartitionDensity
            A fitted estimator on those columns.
        """
        model = self._fitted_model()
        columns = check_features(self._schema, features)
        return self._derived(model.marginal(columns), columns)

    def conditional(self, given: Any) -> Self:
        """Condition on values, ranges or sets of some features.

        Parameters
        ----------
        given : dict
            From a feature's name or index to a value, to a ``(low, high)`` tuple with
            None for an open side, or to a list of categories or of discrete values.

        Returns
        -------
        conditional : AdaptivePartitionDensity
            A fitted estimator on the features that are not fixed to one value.
        """
        view = self._view("conditional")
        values, region = check_given(self._schema, self._atoms, given)
        free = np.flatnonzero(np.isnan(values))
        return self._derived(view.conditional(values, region), free)

    def predictive(
        self, X: ArrayLike, feature: int | str
    ) -> PredictiveNumber | PredictiveCategory:
        """Find the distribution of one feature in each row, given the rest of it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, which may have missing values. The feature's own column is
            ignored, and may be left out.
        feature : int or str
            Its index or name.

        Returns
        -------
        distribution : PredictiveNumber or PredictiveCategory
            For a number, it has ``mean``, ``std``, ``ppf``, ``cdf``, ``logpdf`` and
            ``sample``. For a category, ``categories`` and ``probabilities``. A boolean
            or a discrete number has both.
        """
        view, j = self._view("predictive"), find_feature(self._schema.labels, feature)
        others = np.delete(np.arange(self.n_features_in_), j)
        without = partial(self._unfitted_for, self._schema, others)
        rows = read_others(self, without, self._schema, X, j)
        is_boolean = self._layout.dtype(j).scalar == "bool"
        column = self._schema.columns[j]
        return predict_feature(view, rows, j, column, self.n_jobs, is_boolean)

    def summary(self) -> DensitySummary:
        """Describe what the fitted model holds.

        Returns
        -------
        summary : DensitySummary
            How each feature was read, and for the boosted method its groups of linked
            features, mixtures, regressions and partitions. It prints as text, and as
            HTML in a notebook.
        """
        return summarise(self._fitted_model(), self._schema, self.resolution_)

    def _atoms(self, feature: int) -> Atoms | None:
        model = self._fitted_model()
        return model.atoms(feature) if isinstance(model, BoostedModel | View) else None

    def _view(self, question: str) -> View:
        model = self._fitted_model()
        if limited := self._limited_method(self.method_):
            raise ValueError(
                f"{question} is not available with {limited}. It needs the default "
                "method, with the default metric."
            )
        return cast(View, model).view

    def _derived(self, model: DensityModel, columns: Integers) -> Self:
        """A fitted estimator for a model of these columns."""
        result = self._unfitted_for(self._schema, columns)
        schema, layout = self._schema.select(columns), self._layout.select(columns)
        result._adopt(self.method_, schema, layout, model, self.resolution_[columns])
        return result

    def _unfitted_for(self, schema: Schema, columns: Integers) -> Self:
        """An estimator with these columns' own parameters and names."""
        result = clone(self).set_params(
            **select_features(self.__dict__, schema, columns)
        )
        if hasattr(self, "feature_names_in_"):
            result.feature_names_in_ = self.feature_names_in_[columns]
        result.n_features_in_ = len(columns)
        return result

    @property
    def partition_(self) -> Any:
        """Sieve: the fitted :class:`Partition`."""
        return self._model_attribute("partition")

    @property
    def feature_importances_(self) -> Floats:
        """Sieve and boosted: each feature's share of the gain over a uniform box."""
        return self._model_attribute("feature_importances").copy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_default = self.method == "boosted" or (
            self.method == "auto" and automatic_method(self.__dict__) == "boosted"
        )
        tags.input_tags.allow_nan = is_default and self.metric != "haversine"
        tags.input_tags.categorical = tags.input_tags.allow_nan
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def _fitted_model(self) -> DensityModel:
        if not self.__sklearn_is_fitted__():  # the full check is slow beside one query
            check_is_fitted(self)
        return self._model

    def _model_attribute(self, name: str) -> Any:
        value = getattr(self._fitted_model(), name, None)
        if value is None:
            raise AttributeError(f"This {self.method_} model has no {name}_.")
        return value

    def _one_feature_model(self, question: str) -> LineModel:
        model = self._fitted_model()
        if model.n_features != 1:
            raise ValueError(
                f"{question} needs a model of one feature, but this one has "
                f"{model.n_features}. Call marginal([feature]).{question} instead."
            )
        if self._schema.n_categories[0]:
            raise ValueError(
                f"{question} needs a number, but categories have no order."
            )
        return cast(LineModel, model)

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 knew only numbers. Its models are a special case of today's."""
        state = {"categorical_features": "from_dtype", "periods": None} | state
        if version == 1 and "_model" in state:
            labels = state.get("feature_names_in_", range(state["n_features_in_"]))
            state["_schema"] = Schema.of_numbers(labels)
            state["_layout"] = Layout.of(np.empty(0), len(labels))
        return state

    def _check_state(self) -> None:
        if self.__sklearn_is_fitted__():
            require(
                self._model.n_features
                == self.n_features_in_
                == len(self._schema.columns),
                "the model and the estimator differ in their number of features",
            )
