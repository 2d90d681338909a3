# Each kernel as a function of the squared distance s, in bandwidths.

from libc.math cimport sqrt

from ..._partition._kd cimport LANES
from ..._vector cimport exp_negative

# In the order of shapes.KERNELS. The first two have no edge.
cdef enum Kernel:
    GAUSSIAN, EXPONENTIAL, TOPHAT, EPANECHNIKOV, LINEAR, COSINE


cdef inline double cost(Kernel kernel, double s) noexcept nogil:
    """Minus the logarithm of a kernel that has no edge."""
    return 0.5 * s if kernel == GAUSSIAN else sqrt(s)


cdef inline double quarter_cosine(double s) noexcept nogil:
    """cos(pi / 2 * sqrt(s)) for s from 0 to 1, by Taylor's series."""
    cdef double t = -2.4674011002723395 * s
    return 1.0 + t * (1.0 / 2 + t * (1.0 / 24 + t * (1.0 / 720 + t * (
        1.0 / 40320 + t * (1.0 / 3628800 + t * (1.0 / 479001600 + t * (
            1.0 / 87178291200.0 + t * (1.0 / 20922789888000.0 + t * (
                1.0 / 6402373705728000.0 + t * (1.0 / 2432902008176640000.0))))))))))


cdef inline void apply_kernel(
    Kernel kernel, double unit, double edge, double shift, double* values, Py_ssize_t n
) noexcept nogil:
    """Replace each value v by exp(shift) times the kernel at s = unit * v.

    The support is v < edge. The shift must be 0 for a kernel with an edge, and
    otherwise at most 700 above every cost.
    """
    cdef Py_ssize_t i
    if kernel == GAUSSIAN:
        for i in range(n):
            values[i] = exp_negative(shift - 0.5 * unit * values[i])
    elif kernel == EXPONENTIAL:
        for i in range(n):
            values[i] = exp_negative(shift - sqrt(unit * values[i]))
    elif kernel == TOPHAT:
        for i in range(n):
            values[i] = 1.0 if values[i] < edge else 0.0
    elif kernel == EPANECHNIKOV:
        for i in range(n):
            values[i] = within(values[i], edge, 1.0 - unit * values[i])
    elif kernel == LINEAR:
        for i in range(n):
            values[i] = within(values[i], edge, 1.0 - sqrt(unit * values[i]))
    else:
        for i in range(n):
            values[i] = within(values[i], edge, quarter_cosine(unit * values[i]))


cdef inline double within(double value, double edge, double height) noexcept nogil:
    # Just inside the edge, rounding must not make the height zero or negative.
    return max(height, 1e-17) if value < edge else 0.0


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    """For n a multiple of LANES. A compiler vectorises only separate partial sums."""
    cdef double part[LANES]
    cdef Py_ssize_t i, k
    for k in range(LANES):
        part[k] = 0.0
    for i in range(n // LANES):
        for k in range(LANES):
            part[k] += a[i * LANES + k] * b[i * LANES + k]
    return (
        ((part[0] + part[4]) + (part[2] + part[6]))
        + ((part[1] + part[5]) + (part[3] + part[7]))
    )
