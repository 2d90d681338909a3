"""The kernel density on the unit sphere, in (latitude, longitude) and per steradian."""

from dataclasses import dataclass
from functools import cached_property, partial
from math import inf, log, pi

import numpy as np
from scipy.special import roots_legendre

from ..._persistence import require, stored
from ..._typing import Floats, Integers, Mask
from . import shapes
from ._sums import Summation
from .mixture import LARGEST_WIDTH, SMALLEST_WIDTH, KernelSum, split_widths
from .model import TERMS_PER_CHUNK, KernelModel

# The marginal of one angle is a narrow kernel density on this many draws, whose cdf
# is within about 0.002.
MARGINAL_DRAWS = 2**18
MARGINAL_NARROWING = 8
# With this many nodes, quadrature gives a kernel's integral to rounding.
NODES, NODE_WEIGHTS = roots_legendre(48)


def unit_vectors(X: Floats) -> Floats:
    latitude, longitude = X.T
    ring = np.cos(latitude)
    return np.column_stack(
        [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
    )


@stored("sphere kernel")
@dataclass(frozen=True, eq=False)
class SphereModel(KernelSum):
    bandwidth: float  # in radians

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.n_features == 2, "the sphere has two coordinates")
        require(
            SMALLEST_WIDTH <= self.bandwidth <= LARGEST_WIDTH,
            "the bandwidth is out of range",
        )

    @cached_property
    def summation(self) -> Summation:
        scale, radius = split_widths(np.full(3, self.bandwidth))
        cells = self._make_cells(unit_vectors(self.X), scale)
        kernel = shapes.KERNELS.index(self.kernel)
        return Summation(cells, None, kernel, scale, radius, 2.0, on_sphere=True)

    @cached_property
    def _log_normaliser(self) -> float:
        """The kernel's integral is that of 2 pi sin(angle) times its height."""
        extent = min(float(shapes.reach(self.kernel, 45.0)) * self.bandwidth, pi)
        shares = (NODES + 1) / 2
        heights = shapes.height(self.kernel, shares * (extent / self.bandwidth))
        rings = shares * np.sinc(shares * extent / pi)
        integral = pi * NODE_WEIGHTS @ (heights * rings)
        return log(integral * self._total_weight) + 2 * log(extent)

    @cached_property
    def _west(self) -> float:
        """Longitudes run for one turn from here, as the training rows' do."""
        return 0.0 if self.X[:, 1].max() > pi and self.X[:, 1].min() >= 0 else -pi

    @property
    def chunk_rows(self) -> int:
        return max(TERMS_PER_CHUNK // max(3 * len(self.X), 1000), 16)

    def log_density(self, X: Floats) -> Floats:
        log_atol, rtol = self._tolerances(self._log_normaliser)
        sums = self.summation.log_sums(unit_vectors(X), np.full(len(X), log_atol), rtol)
        return sums - self._log_normaliser

    def _draw_arcs(self, n: int, rng: np.random.Generator) -> Floats:
        """By rejection: from the flat kernel if it is narrow, else from the sphere."""
        if self.bandwidth < 1:
            arcs = self.bandwidth * shapes.draw_radii(self.kernel, 2, n, rng)
            chance = np.sinc(arcs / pi) * (arcs < pi)
        else:
            arcs = np.arccos(rng.uniform(-1, 1, n))
            chance = shapes.height(self.kernel, arcs / self.bandwidth)
        redo = rng.random(n) >= chance
        if redo.any():
            arcs[redo] = self._draw_arcs(int(redo.sum()), rng)
        return arcs

    def _draw_around(self, centres: Floats, rng: np.random.Generator) -> Floats:
        arcs = self._draw_arcs(len(centres), rng)
        bearings = rng.uniform(-pi, pi, len(centres))
        up, aside = np.cos(arcs), np.sin(arcs)
        north, east = aside * np.cos(bearings), aside * np.sin(bearings)
        sine, cosine = np.sin(centres[:, 0]), np.cos(centres[:, 0])
        outward = up * cosine - north * sine  # from the axis, in the centre's meridian
        latitude = np.arctan2(up * sine + north * cosine, np.hypot(outward, east))
        longitude = centres[:, 1] + np.arctan2(east, outward)
        longitude -= 2 * pi * np.floor((longitude - self._west) / (2 * pi))
        return np.column_stack([latitude, longitude])

    def probability(self, lower: Floats, upper: Floats) -> float:
        return self._estimate_mass(partial(self._is_in_box, lower, upper))

    def _is_in_box(self, lower: Floats, upper: Floats, X: Floats) -> Mask:
        """A box may cross the meridian where longitudes wrap."""
        west = self._west if lower[1] == -inf else float(lower[1])
        east = self._west + 2 * pi if upper[1] == inf else float(upper[1])
        if not west < east:
            return np.zeros(len(X), dtype=bool)
        in_band = (X[:, 0] >= lower[0]) & (X[:, 0] <= upper[0])
        return in_band & ((X[:, 1] - west) % (2 * pi) <= east - west)

    def marginal(self, features: Integers) -> SphereModel | KernelModel:
        if len(features) == 2:
            if features[0] != 0:
                raise ValueError(
                    "The haversine metric needs latitude before longitude."
                )
            return self
        draws = self.sample(MARGINAL_DRAWS, np.random.default_rng(0))
        bounds = np.array([[-pi / 2, pi / 2], [self._west, self._west + 2 * pi]])
        width = min(self.bandwidth, 1.0) / MARGINAL_NARROWING
        return KernelModel(
            np.clip(draws, *bounds.T).take(features, axis=1),
            None,
            "gaussian",
            self.atol,
            self.rtol,
            self.leaf_size,
            bandwidth=width,
            widths=np.array([width]),
            power=2.0,
            bounds=bounds[features],
        )
