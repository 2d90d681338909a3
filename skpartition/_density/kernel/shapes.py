"""The six kernels and the Minkowski balls: volumes, moments and draws.

Distances are in bandwidths, and every kernel has height 1 at its centre.
"""

from math import lgamma, log, pi

import numpy as np

from ..._typing import Floats

# The compiled code numbers the kernels in this order.
KERNELS = ("gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine")


def height(kernel: str, r: Floats) -> Floats:
    if kernel == "gaussian":
        return np.exp(-0.5 * r**2)
    if kernel == "exponential":
        return np.exp(-r)
    if kernel == "cosine":
        return np.cos(0.5 * pi * r) * (r < 1)
    if kernel == "tophat":
        return np.where(r < 1, 1.0, 0.0)
    return np.maximum(1 - (r if kernel == "linear" else r**2), 0)


def reach(kernel: str, cost: float | Floats) -> Floats:
    """The distance beyond which the kernel's height is below exp(-cost)."""
    if kernel == "gaussian":
        return np.sqrt(2 * np.asarray(cost))
    return np.asarray(cost) if kernel == "exponential" else np.ones_like(cost)


def log_moment(kernel: str, m: int) -> float:
    """The log of the integral of r^(m - 1) times the kernel, over r > 0."""
    if kernel == "gaussian":
        return (m / 2 - 1) * log(2) + lgamma(m / 2)
    if kernel == "exponential":
        return lgamma(m)
    if kernel == "cosine":  # sin(pi / 2 * (1 - r)), integrated term by term
        total, term = 0.0, pi / 2 / (m * (m + 1))
        for k in range(2, 30, 2):
            total, term = total + term, -term * (pi / 2) ** 2 / ((m + k) * (m + k + 1))
        return log(total)
    factor = {"tophat": 1, "epanechnikov": (m + 2) / 2, "linear": m + 1}[kernel]
    return -log(m * factor)


def log_surface(power: float, d: int) -> float:
    """The log of d times the volume of the unit ball in d dimensions."""
    return log(d) + d * (log(2) + lgamma(1 + 1 / power)) - lgamma(1 + d / power)


def log_volume(kernel: str, power: float, d: int) -> float:
    """The log of the kernel's integral over d dimensions."""
    return log_surface(power, d) + log_moment(kernel, d)


def closest_marginal(kernel: str, power: float, d: int, k: int) -> tuple[str, float]:
    """The kernel and width in k dimensions most like this kernel's marginal from d.

    They share the marginal's second moment, and come nearest to its fourth.
    """
    if k == d or (kernel, power) == ("gaussian", 2):
        return kernel, 1.0

    def log_moments(name: str, whole: int) -> Floats:
        """Of the norm of k coordinates, up to terms in k and the order alone."""
        logs = [
            log_volume(name, power, whole + order) - log_volume(name, power, whole)
            for order in (2, 4)
        ]
        return np.array([logs[0], logs[1] - 2 * logs[0]])

    wanted = log_moments(kernel, d)
    gaps = {name: wanted - log_moments(name, k) for name in (kernel, *KERNELS)}
    best = min(gaps, key=lambda name: round(abs(gaps[name][1]), 9))
    return best, float(np.exp(gaps[best][0] / 2))


def draw_radii(kernel: str, d: int, n: int, rng: np.random.Generator) -> Floats:
    """Draws from the density proportional to r^(d - 1) times the kernel."""
    if kernel == "gaussian":
        return np.sqrt(2 * rng.standard_gamma(d / 2, n))
    if kernel == "exponential":
        return rng.standard_gamma(d, n)
    if kernel == "tophat":
        return rng.random(n) ** (1 / d)
    if kernel == "linear":
        return rng.beta(d, 2, n)
    radii = np.sqrt(rng.beta(d / 2, 2, n))
    if kernel == "cosine" and n:  # it lies just under the Epanechnikov kernel
        redo = rng.random(n) * (1 - radii**2) > np.cos(0.5 * pi * radii)
        radii[redo] = draw_radii(kernel, d, int(redo.sum()), rng)
    return radii


def draw_offsets(
    kernel: str, power: float, shape: tuple[int, int], rng: np.random.Generator
) -> Floats:
    """Draws from the kernel centred on the origin."""
    n, d = shape
    # Coordinates with density exp(-|x|^p) point evenly over the ball's volume.
    if power == 2:
        offsets = rng.standard_normal(shape)
        if kernel == "gaussian":
            return offsets
        norms = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    else:
        offsets = rng.uniform(-1, 1, shape)
        offsets *= rng.standard_gamma(1 + 1 / power, shape) ** (1 / power)
        offsets /= np.abs(offsets).max(axis=1, keepdims=True)  # powers cannot overflow
        norms = np.linalg.norm(offsets, ord=power, axis=1)
    offsets *= (draw_radii(kernel, d, n, rng) / norms)[:, None]
    return offsets
