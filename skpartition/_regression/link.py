"""The scale on which the terms add up, and how the noise follows the mean."""

import numpy as np
from scipy import special

from .._typing import Floats

RANGES = {"identity": (-np.inf, np.inf), "log": (0.0, np.inf), "logit": (0.0, 1.0)}
LEAST_SLOPE = 1e-6  # a row whose mean is at an end of its range still has a weight
ONES = np.broadcast_to(1.0, np.iinfo(np.intp).max // 8)  # which take no memory


def to_mean(link: str, sums: Floats) -> Floats:
    if link == "identity":
        return sums
    return np.exp(sums.clip(-700, 700)) if link == "log" else special.expit(sums)


def from_mean(link: str, mean: Floats) -> Floats:
    if link == "identity":
        return mean
    return np.log(mean) if link == "log" else special.logit(mean)


def slope(link: str, mean: Floats) -> Floats:
    """The derivative of the mean. These links are canonical, so it is also the
    variance of a count or a label, which the noise model then rescales."""
    if link == "identity":
        return ONES[: len(mean)]
    return mean if link == "log" else mean * (1 - mean)


def working_slope(link: str, mean: Floats) -> Floats:
    slopes = slope(link, mean)
    return slopes if link == "identity" else np.maximum(slopes, LEAST_SLOPE)


def support(link: str, y: Floats) -> tuple[float, float]:
    """Where y can be: by the link that the caller named, or else by its values."""
    if link == "auto":
        link = "identity" if y.min() < 0 else "log" if y.max() > 1 else "logit"
    return RANGES[link]


def mean_deviation(link: str, mean: Floats, std: Floats) -> Floats:
    """From the standard deviation of the sum to that of the mean."""
    if link == "identity":
        return std
    return np.minimum(slope(link, mean) * std, 0.5 if link == "logit" else np.inf)


def units(link: str, y: Floats) -> tuple[float, float]:
    """A centre and a scale for y that the link allows."""
    largest = float(np.abs(y).max())
    if link == "logit" or not largest:
        return 0.0, 1.0 if link == "logit" else 1e-300
    if link == "log":
        return 0.0, largest * float(np.mean(y / largest))
    centre = float(np.partition(y, len(y) // 2)[len(y) // 2])
    deviation = 2 * float(np.std((y / 2 - centre / 2) / largest))
    return centre, largest * min(max(deviation, 1e-16), 1)


def check_response(link: str, y: Floats) -> None:
    low, high = RANGES[link]
    if y.min() < low or y.max() > high:
        span = "from 0 to 1" if link == "logit" else "of at least 0"
        raise ValueError(
            f"link={link!r} needs y {span}, but y runs from {y.min()} to {y.max()}."
        )
