"""The kernel density in flat space, under a Minkowski distance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil, inf, log, sqrt

import numpy as np

from ..._parallel import row_chunks
from ..._partition._kd import Cells
from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask
from . import mirror, shapes
from ._line import Line
from ._proxies import Proxies
from ._sums import Summation
from .mixture import LARGEST_WIDTH, SMALLEST_WIDTH, KernelSum, split_widths

# A folded Gaussian this many times wider than its bounds is uniform to 1e-13.
WIDEST_GAUSSIAN = 2.5
# The fewest rows, and the largest radius in bandwidths, for which proxies pay.
PROXY_CELLS = {"gaussian": (128, 3.0), "exponential": (384, 16.0)}
PROXY_CELLS_WITH_EDGE = (1024, 0.35)
PROXY_CELLS_ON_LINE = (16, 0.75)  # 16 proxies serve, and the cdf uses them too
MOST_PROXY_CELLS = 4096  # on one level of the tree; this bounds their memory
# Terms of a direct sum, and quantiles, that take some tens of milliseconds.
TERMS_PER_CHUNK = 10**8
LINE_CHUNK = 256


@stored("kernel")
@dataclass(frozen=True, eq=False)
class KernelModel(KernelSum):
    bandwidth: float | Floats  # as reported
    widths: Floats  # per feature, with any weights of the metric folded in
    power: float
    bounds: Floats

    def __post_init__(self) -> None:
        super().__post_init__()
        require_array("widths", self.widths, np.float64, (self.n_features,))
        require_array("bounds", self.bounds, np.float64, (self.n_features, 2))
        require(
            self.widths.min() >= SMALLEST_WIDTH and self.widths.max() <= LARGEST_WIDTH,
            "a bandwidth is out of range",
        )
        require(self.power > 0, "the metric's power is not positive")
        require(self.n_features > 1 or self.power == 2, "one feature has one metric")
        if self._is_bounded:
            require(self._within_bounds(self.X).all(), "a row is outside the bounds")
            self._check_images()

    def _check_images(self) -> None:
        """Refuse a kernel so wide beside its bounds that every query would fail."""
        if not self._spans.min() >= SMALLEST_WIDTH:
            raise ValueError(f"bounds must be at least {SMALLEST_WIDTH} apart.")
        if not self._is_product:
            reach = shapes.reach(self.kernel, mirror.IMAGE_COST) * self.widths
            log_counts = np.log(reach) - np.log(self._spans)
            if np.maximum(log_counts, 0).sum() > log(mirror.MOST_IMAGES):
                raise ValueError(mirror.TOO_MANY_IMAGES)

    @cached_property
    def _is_bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).any())

    @property
    def _is_product(self) -> bool:
        return self.kernel == "gaussian" and self.power == 2

    @property
    def _folds_by_feature(self) -> bool:
        """Images multiply with the features; in one or two, they can use proxies."""
        return self._is_bounded and self._is_product and self.n_features > 2

    @property
    def _spans(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.bounds[:, 1] - self.bounds[:, 0]

    @cached_property
    def _widths(self) -> Floats:
        if not (self._is_bounded and self._is_product):
            return self.widths
        spans = np.minimum(self._spans, LARGEST_WIDTH)
        return np.minimum(self.widths, WIDEST_GAUSSIAN * spans)

    @cached_property
    def _cells(self) -> Cells:
        return self._make_cells(self.X, 1 / self._widths)

    @cached_property
    def _proxies(self) -> Proxies | None:
        most_features = 1 if self.kernel == "tophat" else 2  # only its cdf needs any
        if self.n_features > most_features or self.power != 2:
            return None
        fewest, widest = PROXY_CELLS.get(self.kernel, PROXY_CELLS_WITH_EDGE)
        if self.n_features == 1:
            fewest, widest = PROXY_CELLS_ON_LINE[0], max(widest, PROXY_CELLS_ON_LINE[1])
        fewest = max(fewest, len(self.X) // MOST_PROXY_CELLS)
        return Proxies(self._cells, self._widths, fewest, widest)

    @cached_property
    def summation(self) -> Summation:
        return Summation(
            self._cells,
            self._proxies,
            shapes.KERNELS.index(self.kernel),
            *split_widths(self._widths),
            self.power,
            bounds=self.bounds if self._folds_by_feature else None,
        )

    @cached_property
    def _line_reach(self) -> float:
        return float(shapes.reach(self.kernel, 40.0))  # exp(-40) is below rounding

    @cached_property
    def _line(self) -> Line:
        reach = self._line_reach
        kernel = shapes.KERNELS.index(self.kernel)
        return Line(
            self._cells, self._proxies, kernel, self._widths[0], reach, *self.bounds[0]
        )

    @cached_property
    def _log_normaliser(self) -> float:
        volume = shapes.log_volume(self.kernel, self.power, self.n_features)
        return volume + float(np.log(self._widths).sum()) + log(self._total_weight)

    @cached_property
    def chunk_rows(self) -> int:
        terms = len(self.X) * (1 + self.n_features / 8)
        if self.n_features <= 2 and self.power == 2:  # most cells are taken whole
            terms = min(terms, 30 * sqrt(len(self.X)))
        elif self._folds_by_feature or self.power not in (1, 2, inf):
            terms *= 10
        return max(int(TERMS_PER_CHUNK / max(terms, 1000)), 16)

    def log_density(self, X: Floats) -> Floats:
        if not self._is_bounded:
            return self._log_sums(X) - self._log_normaliser
        inside = self._within_bounds(X)
        rows = X[inside]
        sums = self._log_sums(rows)
        if not self._folds_by_feature:
            self._add_images(rows, sums)
        result = np.full(len(X), -inf)
        result[inside] = sums - self._log_normaliser
        return result

    def _within_bounds(self, X: Floats) -> Mask:
        return is_in_box(self.bounds[:, 0], self.bounds[:, 1], X)

    def _log_sums(self, X: Floats) -> Floats:
        log_atol, rtol = self._tolerances(self._log_normaliser)
        return self.summation.log_sums(X, np.full(len(X), log_atol), rtol)

    def _add_images(self, X: Floats, sums: Floats) -> None:
        """Add to each row's log sum those of its images, which are all smaller."""
        live = np.flatnonzero(sums > -inf)
        log_atol, rtol = self._tolerances(self._log_normaliser)
        with np.errstate(divide="ignore"):
            allowed = np.logaddexp(log_atol, np.log(rtol) + sums[live]) - log(4)
        lowest = np.minimum(sums[live] - mirror.IMAGE_COST, -mirror.IMAGE_COST)
        reach = shapes.reach(self.kernel, log(self._total_weight) - lowest)
        mirrors = mirror.Mirrors(self.bounds, self._widths, self.power)
        gains = np.zeros(len(live))
        for rows, images in mirrors.images(X[live], reach):
            each = allowed[rows] - np.log(np.bincount(rows)[rows])
            for chunk in row_chunks(len(rows), self.chunk_rows):
                found = self.summation.log_sums(images[chunk], each[chunk], rtol)
                queries = live[rows[chunk]]
                excess = (found - sums[queries]).clip(max=0)
                np.add.at(gains, rows[chunk], np.exp(excess))
        sums[live] += np.log1p(gains)

    def _draw_around(self, centres: Floats, rng: np.random.Generator) -> Floats:
        draws = shapes.draw_offsets(self.kernel, self.power, centres.shape, rng)
        draws *= self._widths
        draws += centres
        return mirror.fold(draws, self.bounds) if self._is_bounded else draws

    def cdf(self, x: Floats) -> Floats:
        return self._in_chunks(partial(self._line.masses, -inf), x)

    def ppf(self, q: Floats) -> Floats:
        return self._in_chunks(self._line.quantiles, q)

    def _in_chunks(self, function: Callable[[Floats], Floats], x: Floats) -> Floats:
        """Apply a compiled function a little at a time, so that Ctrl-C is heard."""
        n_images = 1 + self._line_reach * self._widths[0] / self._spans[0]
        result = np.empty(len(x))
        for chunk in row_chunks(len(x), ceil(LINE_CHUNK / n_images)):
            result[chunk] = function(x[chunk])
        return result

    def probability(self, lower: Floats, upper: Floats) -> float:
        if self.n_features == 1:
            return float(self._line.masses(lower[0], upper)[0])
        low, high = self.bounds.T
        if (np.maximum(lower, low) >= np.minimum(upper, high)).any():
            return 0.0
        lower = np.where(lower > low, lower, -inf)
        upper = np.where(upper < high, upper, inf)
        if self._is_product:
            return self._gaussian_mass(lower, upper)
        return self._sampled_mass(lower, upper)

    def _gaussian_mass(self, lower: Floats, upper: Floats) -> float:
        masses = np.ones(len(self.X))
        for j in np.flatnonzero(np.isfinite(lower) | np.isfinite(upper)):
            interval = np.clip([lower[j], upper[j]], *self.bounds[j])
            masses *= mirror.gaussian_masses(
                self.X[:, j], self._widths[j], interval, self.bounds[j]
            )
        return min(float(np.average(masses, weights=self.weights)), 1.0)

    def _sampled_mass(self, lower: Floats, upper: Floats) -> float:
        """Kernels wholly inside the box are counted, and those across it sampled."""
        # A radius passes this reach with a chance below 1e-6, in any dimension.
        reach = shapes.reach(self.kernel, 2.0 * self.n_features + 17) * self._widths
        inside = is_in_box(lower + reach, upper - reach, self.X)
        across = is_in_box(lower - reach, upper + reach, self.X) & ~inside
        mass, share = (np.average(m, weights=self.weights) for m in (inside, across))
        if share > 0:
            weights = None if self.weights is None else self.weights[across]
            crossing = replace(self, X=self.X[across], weights=weights)
            mass += share * crossing._estimate_mass(
                partial(is_in_box, lower, upper), share
            )
        return min(float(mass), 1.0)

    def marginal(self, features: Integers) -> KernelModel:
        kernel, stretch = shapes.closest_marginal(
            self.kernel, self.power, self.n_features, len(features)
        )
        bandwidth = self.bandwidth
        if isinstance(bandwidth, np.ndarray):
            bandwidth = bandwidth[features]
        return replace(
            self,
            X=self.X.take(features, axis=1),
            kernel=kernel,
            bandwidth=bandwidth * stretch,
            widths=self.widths[features] * stretch,
            power=self.power if len(features) > 1 else 2.0,
            bounds=self.bounds[features],
        )


def is_in_box(lower: Floats, upper: Floats, X: Floats) -> Mask:
    inside = np.ones(len(X), dtype=bool)
    for j in np.flatnonzero((lower > -inf) | (upper < inf)):
        inside &= (X[:, j] >= lower[j]) & (X[:, j] <= upper[j])
    return inside
