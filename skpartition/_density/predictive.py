"""What ``predictive`` returns: one feature's distribution in each row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .._columns import Column
from .._parallel import ordered_map, row_chunks
from .._persistence import VersionedState
from .._typing import Floats, Seed
from .._validation import check_generator, check_integer
from .boosted import Atoms, Laws, View, WrappedLaws

# Moments are sums between nodes: quantiles, which find the mass, and even steps,
# which find the empty stretches between it.
NODE_LEVELS = ndtr(np.linspace(-5, 5, 51))
NODE_STEPS = np.linspace(0, 1, 40)
STEPPED = [9, -10]  # the quantiles that the even steps run between


@dataclass(frozen=True, eq=False)
class PredictiveCategory:
    """The distribution of a category in each row.

    Attributes
    ----------
    categories : ndarray of shape (n_categories,)
        Those that ``fit`` saw, sorted.
    probabilities : ndarray of shape (n_samples, n_categories)
        Each row adds up to 1.
    """

    categories: np.ndarray
    probabilities: Floats


class PredictiveNumber(VersionedState):
    """The distribution of a number in each row.

    An argument is one value for all the rows, one for each, or an array of shape
    (1, k) or (n_samples, k), which gives k results for each row. Dates come back as
    numbers in the unit that ``fit`` saw. A boolean or a discrete number also has
    ``categories`` and ``probabilities``, as a category does.
    """

    def __init__(
        self,
        view: View,
        rows: Floats,
        j: int,
        column: Column,
        n_jobs: int | None,
        is_boolean: bool,
    ) -> None:
        self._view, self._rows, self._j, self._column = view, rows, j, column
        self._is_boolean = is_boolean
        self._laws: Laws | WrappedLaws = view.laws(rows, j, n_jobs)

    def __getstate__(self) -> dict[str, Any]:
        """The laws hold compiled objects, so they are found again on loading."""
        state = super().__getstate__()
        del state["_laws"]
        return state

    def _check_state(self) -> None:
        self._laws = self._view.laws(self._rows, self._j, None)

    @property
    def _atoms(self) -> Atoms | None:
        return self._view.joint.atoms(self._j)

    @property
    def _levels(self) -> Atoms:
        if not (self._atoms and self._atoms.is_discrete):
            raise AttributeError(
                f"{self._column.label!r} is a number with many values, so it has no "
                "categories or probabilities. Use cdf or ppf."
            )
        return self._atoms

    @property
    def categories(self) -> np.ndarray:
        """The values of a boolean or a discrete number, sorted."""
        return self._levels.values.astype(bool if self._is_boolean else np.float64)

    @property
    def probabilities(self) -> Floats:
        """Of shape (n_samples, n_categories). Each row adds up to 1."""
        below = self._laws.cdf(np.tile(self._levels.midpoints, (len(self._rows), 1)))
        return np.diff(below, prepend=0, append=1).clip(0)

    def _quantiles(self, levels: Floats) -> Floats:
        x = self._laws.ppf(levels)
        return self._atoms.recorded(x) if self._atoms else x

    def __repr__(self) -> str:
        return f"<distribution of {self._column.label!r} in {len(self._rows)} rows>"

    def mean(self) -> Floats:
        """Compute each row's mean."""
        return self._moments[0].copy()

    def std(self) -> Floats:
        """Compute each row's standard deviation."""
        return self._moments[1].copy()

    def ppf(self, q: ArrayLike) -> Floats:
        """Compute the quantiles at probabilities q."""
        levels = self._per_row("q", np.asarray(q, dtype=np.float64))
        if ((levels < 0) | (levels > 1)).any():
            raise ValueError("q must hold probabilities, between 0 and 1.")
        return _shaped_like(q, self._quantiles(levels))

    def cdf(self, y: ArrayLike) -> Floats:
        """Compute the mass at or below y."""
        values = self._values(y)
        if self._atoms:
            values = self._atoms.smooth_bound(values, is_upper=True)
        return _shaped_like(y, self._laws.cdf(values))

    def logpdf(self, y: ArrayLike) -> Floats:
        """Compute the log density at y."""
        values = self._values(y)
        rows = self._rows.repeat(values.shape[1], axis=0)
        rows[:, self._j] = np.where(np.isinf(values), 0, values).ravel()
        scores = self._view.log_joint(self._view.joint.known(rows))
        scores = scores.reshape(values.shape) - self._laws.log_total[:, None]
        return _shaped_like(y, np.where(np.isinf(values), -np.inf, scores))

    def sample(self, n: int = 1, random_state: Seed = None) -> Floats:
        """Draw n values for each row, as an array of shape (n_samples, n)."""
        check_integer("n", n, 0)
        levels = check_generator(random_state).random((len(self._rows), n))
        return self._quantiles(levels.clip(1e-16))

    @cached_property
    def _moments(self) -> Floats:
        if self._atoms and self._atoms.is_discrete:
            values, masses = self._atoms.values, self.probabilities
            means, unit = masses @ values, np.abs(values).max() or 1
            squares = ((values - means[:, None]) / unit) ** 2  # which stay finite
            return np.array([means, unit * np.sqrt((masses * squares).sum(axis=1))])
        quantiles = self._laws.ppf(np.tile(NODE_LEVELS, (len(self._rows), 1)))
        centres = quantiles[:, [len(NODE_LEVELS) // 2]]
        ends = quantiles[:, STEPPED]
        spans = np.diff(ends).clip(1e-300)  # as the unit, so that squares stay finite
        steps = ends[:, :1] + spans * NODE_STEPS
        nodes = np.sort(np.hstack([quantiles, steps]))
        levels = np.hstack([NODE_LEVELS + 0 * quantiles, self._laws.cdf(steps)])
        masses = np.diff(np.sort(levels))
        nodes = self._atoms.recorded(nodes) if self._atoms else nodes
        middles = ((nodes[:, 1:] - centres) + (nodes[:, :-1] - centres)) / spans / 2
        means = np.average(middles, 1, masses, keepdims=True)
        variances = np.average((middles - means) ** 2, 1, masses, keepdims=True)
        return np.hstack([centres + spans * means, spans * np.sqrt(variances)]).T

    def _values(self, y: Any) -> Floats:
        return self._per_row("y", self._column.encode(y).reshape(np.shape(y)))

    def _per_row(self, name: str, values: Floats) -> Floats:
        n_rows = len(self._rows)
        table = values if values.ndim > 1 else values.reshape(-1, 1)
        if table.ndim > 2 or len(table) not in (1, n_rows):
            raise ValueError(
                f"{name} must be one value, one for each of the {n_rows} rows, or of "
                f"shape (1, k) or ({n_rows}, k); got shape {values.shape}."
            )
        if np.isnan(table).any():
            raise ValueError(f"{name} contains NaN.")
        return np.broadcast_to(table, (n_rows, table.shape[1]))


def _shaped_like(argument: Any, results: Floats) -> Floats:
    return results if np.ndim(argument) > 1 else results[:, 0]


def predict_feature(
    view: View,
    X: Floats,
    feature: int,
    column: Column,
    n_jobs: int | None,
    is_boolean: bool = False,
) -> PredictiveCategory | PredictiveNumber:
    rows, j = view.embed(X), int(view.kept[feature])
    rows[:, j] = np.nan
    if (impossible := view.is_impossible(rows)).any():
        raise ValueError(
            f"Row {impossible.argmax()} has probability zero: it has a value outside "
            "the model's bounds or its condition. Make that value a gap."
        )
    if not column.is_category:
        return PredictiveNumber(view, rows, j, column, n_jobs, is_boolean)
    chunks = row_chunks(len(rows), view.joint.chunk_rows // len(column.categories) + 1)
    shares = ordered_map(lambda chunk: view.log_shares(rows[chunk], j), chunks, n_jobs)
    categories = np.fromiter(column.categories, object)
    return PredictiveCategory(categories, np.exp(np.vstack(shares)))
