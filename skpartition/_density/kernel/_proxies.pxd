cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from ..._partition._kd cimport Cells
from ._profile cimport COSINE, EXPONENTIAL, GAUSSIAN, LINEAR, Profile, apply_kernel, dot

cdef enum:
    ORDER = 16  # proxies along each feature


@cython.final
cdef class Proxies:
    cdef Cells cells
    cdef double position[ORDER]  # across a box, from 0 to 1
    cdef double factor[ORDER]  # makes each Lagrange polynomial 1 at its proxy
    cdef int32_t[::1] slot  # each node's row of weights, or -1
    cdef double[:, ::1] weights  # ORDER ** n_features of them, in C order
    cdef double[::1] radius  # half of each node's longest side, in bandwidths


cdef inline double sum_proxies(
    Proxies proxies, Py_ssize_t index, Profile profile, const double* scale,
    const double* query,
) noexcept nogil:
    cdef const double* weights = &proxies.weights[proxies.slot[index], 0]
    cdef double squares[2 * ORDER]
    cdef double values[ORDER * ORDER]
    cdef double low, side, t
    cdef Py_ssize_t a, b, j
    for j in range(proxies.cells.n_features):
        low = proxies.cells.lower[index, j]
        side = proxies.cells.upper[index, j] - low
        for a in range(ORDER):
            t = ((low - query[j]) + side * proxies.position[a]) * scale[j]
            squares[j * ORDER + a] = t * t
    if proxies.cells.n_features == 1:
        apply_kernel(profile, 0.0, squares, ORDER)
        return dot(squares, weights, ORDER)
    if profile.kernel == GAUSSIAN:  # a product: one exponential per grid line will do
        apply_kernel(profile, 0.0, squares, 2 * ORDER)
        for b in range(ORDER):
            t = 0.0
            for a in range(ORDER):
                t += squares[a] * weights[a * ORDER + b]
            values[b] = t
        return dot(values, squares + ORDER, ORDER)
    for a in range(ORDER):
        for b in range(ORDER):
            values[a * ORDER + b] = squares[a] + squares[ORDER + b]
    apply_kernel(profile, 0.0, values, ORDER * ORDER)
    return dot(values, weights, ORDER * ORDER)


cdef inline double proxy_error(
    Profile profile, bint on_line, double radius,
    double nearest, double farthest, double highest,
) noexcept nogil:
    """A bound on the error per unit of mass, for ORDER = 16; doc/kernel.md derives it.

    Given are the squared distances from the query to the box, and the kernel's height
    at the nearest.
    """
    cdef double rounding = 1e-13 * highest, ratio, rho
    if profile.kernel == GAUSSIAN:
        return rounding + 1.8e-6 * power_16(0.5 * radius) * sqrt(highest)
    if farthest >= profile.edge:
        return INFINITY
    if on_line and profile.kernel == LINEAR:  # a straight line on each side of its peak
        return 1e-13 if nearest > 0.0 else INFINITY
    if profile.kernel == EXPONENTIAL or profile.kernel == LINEAR:
        ratio = sqrt(profile.unit * nearest) / radius
        rho = ratio + sqrt(1.0 + ratio * ratio)
        return rounding + 30.0 / ((1.0 - 1.0 / rho) * power_16(rho))
    return 1e-10 if profile.kernel == COSINE else 1e-13


cdef inline double power_16(double x) noexcept nogil:
    x *= x
    x *= x
    x *= x
    return x * x
