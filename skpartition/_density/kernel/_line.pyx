"""Masses and quantiles of a kernel density of one feature."""

cimport cython
from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport (
    INFINITY, M_PI, M_SQRT1_2, erfc, exp, fabs, log, nextafter, sin, sqrt
)

import numpy as np

from ..._partition._kd cimport LEAF, Cells, Node, leaf_column
from ._profile cimport EPANECHNIKOV, EXPONENTIAL, GAUSSIAN, LINEAR, TOPHAT, Kernel
from ._proxies cimport ORDER, Proxies

# Within this radius, in bandwidths, proxies give a kernel's smooth cdf to 2e-14.
cdef double PROXY_RADIUS = 0.75
# A Gaussian tail keeps 7 digits while the radius times the distance is below this.
cdef double PROXY_STEEPNESS = 3.0
# A quantile's tail mass is solved for to this share, just above the cdf's noise.
cdef double QUANTILE_RTOL = 2e-13


cdef double kernel_cdf(Kernel kernel, double t) noexcept nogil:
    cdef double tail, inside = max(1.0 - fabs(t), 0.0)
    if kernel == GAUSSIAN:
        return 0.5 * erfc(-t * M_SQRT1_2)
    if kernel == EXPONENTIAL:
        tail = 0.5 * exp(-fabs(t))
    elif kernel == TOPHAT:
        tail = 0.5 * inside
    elif kernel == EPANECHNIKOV:
        tail = 0.25 * inside * inside * (3.0 - inside)
    elif kernel == LINEAR:
        tail = 0.5 * inside * inside
    else:
        tail = sin(0.25 * M_PI * inside) ** 2
    return tail if t < 0.0 else 1.0 - tail


cdef bint suits_proxies(Kernel kernel, double least, double most) noexcept nogil:
    """Whether the kernel's cdf is close to a polynomial from `least` to `most`."""
    cdef double radius = 0.5 * (most - least)
    if kernel == GAUSSIAN:
        return radius <= PROXY_RADIUS and -least * radius <= PROXY_STEEPNESS
    return radius <= PROXY_RADIUS and not (
        least < -1.0 < most or least < 0.0 < most or least < 1.0 < most
    )


@cython.final
cdef class Line:
    """The kernels on some cells, folded into [low, high].

    No kernel has mass worth counting beyond ``reach`` bandwidths.
    """

    cdef Cells cells
    cdef Proxies proxies
    cdef Kernel kernel
    cdef double width, reach, low, high, middle

    def __init__(
        self, Cells cells, Proxies proxies not None, Kernel kernel,
        double width, double reach, double low, double high,
    ):
        self.cells, self.proxies, self.kernel = cells, proxies, kernel
        self.width, self.reach, self.low, self.high = width, reach, low, high
        self.middle = INFINITY  # until it is known, masses are taken from below
        self.middle = self.quantile(0.5)

    def masses(self, double lower, const double[:] upper):
        """The mass from ``lower`` to each of ``upper``."""
        result = np.empty(upper.shape[0])
        cdef double[::1] out = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(upper.shape[0]):
                out[i] = self.folded_mass(lower, upper[i], 0.0)
        return result

    def quantiles(self, const double[:] levels):
        result = np.empty(levels.shape[0])
        cdef double[::1] out = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(levels.shape[0]):
                out[i] = self.quantile(levels[i])
        return result

    cdef double share(self, double x, double side, double known) noexcept nogil:
        """The mass below x before folding, or above it for a side of -1.

        Terms that are rounding beside the result, or beside `known`, are left out.
        """
        cdef double a, b, least, most, total = 0.0, inverse = side / self.width
        cdef Py_ssize_t index = 0
        cdef const Node* node
        known *= self.cells.nodes[0].mass
        while True:
            node = &self.cells.nodes[index]
            a = (x - self.cells.lower[index, 0]) * inverse
            b = (x - self.cells.upper[index, 0]) * inverse
            least = node.mass * kernel_cdf(self.kernel, min(a, b))
            most = node.mass * kernel_cdf(self.kernel, max(a, b))
            if most - least <= DBL_EPSILON * (known + total + least):
                total += least
            elif self.proxies.slot[index] >= 0 and suits_proxies(
                self.kernel, min(a, b), max(a, b)
            ):
                total += self.sum_proxies(index, a, b)
            elif node.feature == LEAF:
                total += self.sum_leaf(node, x, inverse)
            else:
                index = node.child
                continue
            index = node.after
            if index == 0:
                return total / self.cells.nodes[0].mass

    cdef double sum_proxies(self, Py_ssize_t index, double a, double b) noexcept nogil:
        cdef double total = 0.0
        cdef Py_ssize_t i
        for i in range(ORDER):
            total += self.proxies.weights[self.proxies.slot[index], i] * kernel_cdf(
                self.kernel, a + (b - a) * self.proxies.position[i]
            )
        return total

    cdef double sum_leaf(
        self, const Node* leaf, double x, double inverse
    ) noexcept nogil:
        cdef const double* centres = leaf_column(self.cells, leaf, 0)
        cdef const double* weights = leaf_column(self.cells, leaf, 1)
        cdef double total = 0.0
        cdef Py_ssize_t i
        for i in range(leaf.stop - leaf.start):
            total += weights[i] * kernel_cdf(self.kernel, (x - centres[i]) * inverse)
        return total

    cdef double mass(self, double a, double b, double known) noexcept nogil:
        """The mass between a and b before folding, from the nearer tail."""
        a, b = min(a, b), max(a, b)
        cdef double side = 1.0, outer
        if a > self.middle:
            a, b, side = b, a, -1.0
        outer = self.share(b, side, known)
        return outer - self.share(a, side, max(known, outer))

    cdef double folded_mass(
        self, double lower, double upper, double known
    ) noexcept nogil:
        lower, upper = max(lower, self.low), min(upper, self.high)
        if lower >= upper:
            return 0.0
        cdef double total = self.mass(lower, upper, known)
        total += self.images(lower, upper, self.low, self.high, max(known, total))
        total += self.images(lower, upper, self.high, self.low, max(known, total))
        return min(max(total, 0.0), 1.0)

    cdef double images(
        self, double a, double b, double wall, double other_wall, double known
    ) noexcept nogil:
        """The mass of the images of an interval that lie beyond one wall."""
        cdef double total = 0.0, step = wall - other_wall, mirror = wall, gone = 0.0
        if fabs(wall) == INFINITY:
            return 0.0
        while gone <= self.reach * self.width:
            a, b = mirror + (mirror - a), mirror + (mirror - b)
            total += self.mass(a, b, known)
            mirror, gone = mirror + step, gone + fabs(step)
        return total

    cdef double excess(self, double x, double level) noexcept nogil:
        """cdf(x) - level, from the nearer tail."""
        if level <= 0.5:
            return self.folded_mass(-INFINITY, x, level) - level
        return (1.0 - level) - self.folded_mass(x, INFINITY, 1.0 - level)

    cdef double quantile(self, double level) noexcept nogil:
        cdef double spill = 1.0, tail = min(level, 1.0 - level)
        if self.kernel <= EXPONENTIAL:  # how far out a kernel has less than this tail
            spill = sqrt(-2.0 * log(tail)) if self.kernel == GAUSSIAN else -log(tail)
        cdef double a = max(self.cells.lower[0, 0] - spill * self.width, self.low)
        cdef double b = min(self.cells.upper[0, 0] + spill * self.width, self.high)
        if tail == 0.0:
            return a if level == 0.0 else b
        return self.solve(level, max(a, -DBL_MAX), min(b, DBL_MAX))

    cdef double solve(self, double level, double a, double b) noexcept nogil:
        """Chandrupatla's method: inverse quadratic steps where safe, else bisection.

        The root is between a, the newest point, and b; c is the point just dropped.
        """
        cdef double fa = min(self.excess(a, level), 0.0)
        cdef double fb = max(self.excess(b, level), 0.0)
        cdef double c, fc, x, fx, xi, phi, t = 0.5
        cdef double enough = QUANTILE_RTOL * min(level, 1.0 - level)
        while min(fabs(fa), fabs(fb)) > enough:
            x = a + (t * b - t * a)
            if not min(a, b) < x < max(a, b):
                x = nextafter(a, b) if t < 0.5 else nextafter(b, a)
                if x == a or x == b:
                    break
            fx = self.excess(x, level)
            if (fx < 0.0) == (fa < 0.0):
                c, fc = a, fa
            else:
                c, fc, b, fb = b, fb, a, fa
            a, fa = x, fx
            xi, phi, t = (a - b) / (c - b), (fa - fb) / (fc - fb), 0.5
            if phi * phi < xi and (1.0 - phi) * (1.0 - phi) < 1.0 - xi:
                t = fa / (fb - fa) * fc / (fb - fc) + (
                    (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
                )
        return a if fabs(fa) < fabs(fb) else b
