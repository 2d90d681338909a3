"""Bounds by reflection: the mass of a kernel that crosses a bound is folded back.

The density at a query is then the sum of the plain density over the query's images
in the bounds, as between mirrors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from math import isfinite

import numpy as np
from scipy.special import ndtr

from ..._typing import Floats, Integers

# A query with more images than this is refused: it would take about a second.
MOST_IMAGES = 2**18
# Images that are below exp(-IMAGE_COST) of the direct sum cannot add 1e-9 to it.
IMAGE_COST = 34.0
TOO_MANY_IMAGES = (
    f"Reflecting this kernel in these bounds needs more than {MOST_IMAGES:,} images "
    "of a point. Use a smaller bandwidth, bound fewer features, or use the Gaussian "
    "kernel with the Euclidean metric, which has no such limit."
)

# For each image: its row, its point, and the share of reach ** power not yet used.
type Images = tuple[Integers, Floats, Floats]


def fold(X: Floats, bounds: Floats) -> Floats:
    """Reflect rows into the bounds, in place."""
    for column, (low, high) in zip(X.T, bounds.tolist(), strict=True):
        outside = (column < low) | (column > high)
        x = column[outside]
        if isfinite(high - low):
            turn = np.abs(x - low) % (2 * (high - low))
            x = low + np.minimum(turn, 2 * (high - low) - turn)
        else:
            wall = np.clip(x, low, high)
            x = wall + (wall - x)
        column[outside] = np.clip(x, low, high)
    return X


def gaussian_masses(
    centres: Floats, width: float, interval: Floats, bounds: Floats
) -> Floats:
    """The mass that each folded Gaussian has in an interval within the bounds."""
    intervals = [interval]
    for wall, other_wall in (bounds.tolist(), bounds[::-1].tolist()):
        mirror, image, gone = wall, interval, 0.0
        while isfinite(wall) and gone <= np.sqrt(2 * IMAGE_COST) * width:
            image = mirror + (mirror - image[::-1])
            intervals.append(image)
            mirror, gone = mirror + (wall - other_wall), gone + abs(wall - other_wall)
    total = np.zeros(len(centres))
    for lower, upper in intervals:
        with np.errstate(over="ignore"):
            a, b = (lower - centres) / width, (upper - centres) / width
        side = np.where(a > 0, -1.0, 1.0)  # work in the lower tail, which keeps digits
        total += np.abs(ndtr(side * b) - ndtr(side * a))
    return total


@dataclass(frozen=True)
class Mirrors:
    bounds: Floats
    widths: Floats
    power: float

    def images(self, X: Floats, reach: Floats) -> Iterator[tuple[Integers, Floats]]:
        """Batches of the images within each row's reach of the bounds, in order.

        Each comes with the numbers of its rows, and holds all images of those rows.
        """
        found = self._all_images(X, reach)
        if found is not None:
            yield found
        elif len(X) == 1:
            raise ValueError(TOO_MANY_IMAGES)
        else:
            half = len(X) // 2
            yield from self.images(X[:half], reach[:half])
            for rows, images in self.images(X[half:], reach[half:]):
                yield rows + half, images

    def _all_images(self, X: Floats, reach: Floats) -> tuple[Integers, Floats] | None:
        """Reflect one feature at a time; None if the images are too many."""
        found: Images = np.arange(len(X)), X, np.ones(len(X))
        for feature, (low, high) in enumerate(self.bounds.tolist()):
            parts, count = [found], len(found[0])
            for part in chain(
                self._beyond(feature, low, high, found, reach),
                self._beyond(feature, high, low, found, reach),
            ):
                parts.append(part)
                count += len(part[0])
                if count > MOST_IMAGES + len(X):
                    return None
            if len(parts) > 1:
                rows, points, left = map(np.concatenate, zip(*parts, strict=True))
                found = rows, points, left
        return found[0][len(X) :], found[1][len(X) :]

    def _beyond(
        self,
        feature: int,
        wall: float,
        other_wall: float,
        part: Images,
        reach: Floats,
    ) -> Iterator[Images]:
        """Successive reflections outward through one wall, while any is in reach."""
        (rows, points, left), mirror = part, wall
        while isfinite(mirror):
            with np.errstate(over="ignore"):
                image = mirror + (mirror - points[:, feature])
                gap = np.abs(image - wall) / self.widths[feature]
                used = (gap / reach[rows]) ** self.power
            near = used < left
            if not near.any():
                return
            rows, points, left = rows[near], points[near], left[near]
            points[:, feature] = image[near]
            yield rows, points.copy(), left - used[near]
            mirror += wall - other_wall
