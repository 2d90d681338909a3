"""How far the fitted mean may be from the truth, and a new y from that mean."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from .._persistence import require, require_array, stored
from .._typing import Floats
from . import link as links
from .terms.basis import AxisBasis
from .terms.term import sum_variances

MARGIN = 1.5  # standard errors of a quantile's level
N_QUANTILES = 201  # of the errors that are stored, however many the rows
LEAST_ERRORS = 10  # with fewer, they are taken to be normal
LEAST_WINDOW, N_WINDOWS = 250, 8  # rows that show a shape, and the most side by side
BESIDE = 0.05  # deviations; no quantile is known well enough to tell this from a bound
SHAPE_RANGE = 14.0  # in log variance, either way


@stored("band")
@dataclass(frozen=True, eq=False)
class Band:
    """The joint variance of the intercept and all terms, in units of ``scale``."""

    bases: list[Any]
    root: Floats  # lower triangular, of the covariance of the intercept and them
    # For each feature, a part whose value and squared deviation add to that variance:
    # what detail, distance from the data or a new category brings.
    extras: list[Any]
    scale: float
    couplings: AxisBasis | None = None  # of the effects of groups, to the coefficients

    def __post_init__(self) -> None:
        width = 1 + sum(basis.width for basis in self.bases)
        require_array("root", self.root, np.float64, (width, width))
        features = [j for basis in self.bases for j in basis.features]
        if self.couplings:
            require(self.couplings.width == width, "the groups do not match the band")
            features.append(self.couplings.feature)
        require(max(features, default=0) < len(self.extras), "a band lacks a feature")

    def __call__(self, X: Floats) -> Floats:
        """The standard deviation of the sum at each row."""
        joint = sum_variances(self.bases, self.root, X, self.couplings)
        for extra, x in zip(self.extras, X.T, strict=True):
            joint += extra.evaluate(x) + extra.evaluate_std(x) ** 2
        return self.scale * np.sqrt(joint)


class HeldOut(NamedTuple):
    """What the training rows say of a new one."""

    mean: Floats
    std: Floats  # of that mean
    weights: Floats
    errors: Floats  # leave-one-out, over their deviations
    room: Floats  # (n, 2), from y to each bound, over the same


@stored("scatter")
@dataclass(frozen=True, eq=False)
class Scatter:
    """The distribution of a new y about its mean: a local size, and a local shape."""

    std: float  # where the axes add up to 0 and the link's variance is 1
    weight: float  # the caller's weight of such a row; 0 if it was not saved
    bounds: tuple[float, float] = links.RANGES["identity"]  # where y can be
    variance_link: str = "identity"  # whose variance the noise follows
    # Terms of the log variance. One past the last feature stands for the fitted sum.
    axes: list[AxisBasis] = field(default_factory=list)
    is_labels: bool = False
    # Around each centre: quantiles of the held-out errors over their size, at those
    # normal scores, and the shares of y that lie on or beside the two bounds
    centres: Floats = field(default_factory=lambda: np.zeros(1))
    scores: Floats = field(default_factory=lambda: np.array([-1.0, 1.0]))
    errors: Floats = field(default_factory=lambda: np.array([[-1.0, 1.0]]))
    on_bounds: Floats = field(default_factory=lambda: np.zeros((1, 2)))
    n_errors: float = np.inf

    def __post_init__(self) -> None:
        require_array("centres", self.centres, np.float64, (None,))
        require_array("scores", self.scores, np.float64, (None,))
        n_centres, n_scores = len(self.centres), len(self.scores)
        require_array("errors", self.errors, np.float64, (n_centres, n_scores))
        require_array("on_bounds", self.on_bounds, np.float64, (n_centres, 2))
        require(n_centres and n_scores >= 2, "the noise has fewer than two quantiles")

    def with_errors(self, rows: HeldOut, varies: bool) -> Self:
        """Take the shape from windows of rows whose means are alike, which overlap."""
        n = len(rows.errors)
        if n < LEAST_ERRORS:
            return self
        low, places, high = (
            self._place(rows.mean + k * rows.std, rows.weights) for k in (-1, 0, 1)
        )
        order = np.argsort(places)
        places, errors = places[order], rows.errors[order]
        bands, is_beside = abs(high - low)[order], (rows.room < BESIDE)[order].T.copy()
        size = min(n, max(LEAST_WINDOW, n // N_WINDOWS)) if varies else n
        half, highest = size // 2, special.ndtri(size / (size + 1))
        middles = np.linspace(half, n - 1 - half, -(-2 * n // size) - 1)
        centres = np.unique(places[middles.astype(np.intp)])
        scores = np.linspace(-highest, highest, min(size, N_QUANTILES))
        levels, quantiles, on_bounds = special.ndtr(scores), [], []
        for centre in centres:
            middle = sum(_span(places, centre, centre)) // 2
            first = min(max(middle - half, 0), n - size)
            last = first + size - 1
            # Means within their own band of each other stay together. Such differences
            # come from the rows' errors, and would sort those by sign.
            band = np.partition(bands[first : last + 1], half)[half]
            ends = places[first], places[last], centre - band, centre + band
            window = slice(*_span(places, min(ends), max(ends)))
            own = np.sort(errors[window])
            ranks = np.arange(1, len(own) + 1)
            quantiles.append(np.interp(levels * (len(own) + 1), ranks, own))
            on_bounds.append(is_beside[:, window].sum(axis=1) / len(own))
        return replace(
            self,
            centres=centres,
            scores=scores,
            errors=np.array(quantiles),
            on_bounds=np.array(on_bounds),
            n_errors=n,
        )

    def _place(self, mean: Floats, weights: Floats | float) -> Floats:
        """What the shape follows. For a rate, that is the count that it implies. For a
        proportion it is 1 over the count of the rarer outcome, signed by side."""
        if self.bounds == links.RANGES["logit"]:
            rarer = np.minimum(mean, 1 - mean).clip(links.LEAST_SLOPE)
            return np.copysign(1 / (rarer * weights), mean - 0.5)
        return mean * weights if self.bounds == links.RANGES["log"] else mean

    def deviation(self, X: Floats, sums: Floats, mean: Floats) -> Floats:
        shape = np.zeros(len(X))
        for axis in self.axes:
            shape += axis.at(X[:, axis.feature] if axis.feature < X.shape[1] else sums)[
                :, 0
            ]
        size = np.exp(shape.clip(-SHAPE_RANGE, SHAPE_RANGE) / 2)
        return self.std * size * np.sqrt(links.slope(self.variance_link, mean))

    def interval(
        self,
        mean: Floats,
        std: Floats,
        noise: Floats,
        coverage: float,
        weights: Floats | float,
    ) -> Floats:
        """From the deviations of the mean and of the noise, of shape (n, 2). The
        weights are relative to that of a row with such noise."""
        tail = (1 - coverage) / 2
        if self.is_labels:
            return np.column_stack([mean >= 1 - tail, mean > tail]).astype(np.float64)
        # The errors that set these quantiles are few, and helped to choose the fit.
        tail /= 1 + MARGIN * np.sqrt(coverage / (1 - coverage) / self.n_errors)
        wanted = special.ndtri([tail, 1 - tail])
        beyond = wanted - wanted.clip(self.scores[0], self.scores[-1])
        steepness = np.maximum(np.ptp(self.errors, axis=1) / np.ptp(self.scores), 1)
        errors = np.outer(steepness, beyond)
        errors += [np.interp(wanted, self.scores, row) for row in self.errors]

        places = self._place(mean, weights)
        size = np.hypot(std, noise / np.sqrt(weights))
        low, high = (size * np.interp(places, self.centres, e) for e in errors.T)
        # Held-out errors can be nil where x decides y, but the band of the mean stands.
        lack = np.maximum(
            std * -special.ndtri((1 - coverage) / 2) - (high - low) / 2, 0
        )
        ends = np.column_stack([mean + low - lack, mean + high + lack])
        for end, bound, shares in zip(
            ends.T, self.bounds, self.on_bounds.T, strict=True
        ):
            # A point mass cannot be split, so one that outweighs the tail is inside.
            # An end that is far from it belongs to a row unlike those on it.
            is_heavy = np.interp(places, self.centres, shares) > tail
            end[is_heavy & (np.abs(end - bound) < size / 2)] = bound
        return ends.clip(*self.bounds)


def _span(ordered: Floats, low: float, high: float) -> tuple[int, int]:
    return int(ordered.searchsorted(low)), int(ordered.searchsorted(high, "right"))
