# Each kernel as a function of squared distance.

from libc.math cimport sqrt

from ..._vector cimport exp_negative

cdef enum:
    LANES = 8  # doubles in the widest vector

# In the order of shapes.KERNELS. The first two have no edge.
cdef enum Kernel:
    GAUSSIAN, EXPONENTIAL, TOPHAT, EPANECHNIKOV, LINEAR, COSINE


cdef struct Profile:
    Kernel kernel
    double unit  # turns a squared distance into squared bandwidths
    double rate  # without an edge, the kernel is exp(-rate * level)
    double edge  # the kernel is 0 from this squared distance up


cdef inline double level(Profile profile, double square) noexcept nogil:
    return square if profile.kernel == GAUSSIAN else sqrt(square)


cdef inline double log_height(
    Profile profile, double shift, double square
) noexcept nogil:
    """The log of a kernel with no edge, relative to its height at level `shift`.

    Subtracting first gives exactly 0 at that level, however far out it is.
    """
    return (shift - level(profile, square)) * profile.rate


cdef inline void apply_kernel(
    Profile profile, double shift, double* values, Py_ssize_t n
) noexcept nogil:
    """Replace each squared distance by the kernel's height there.

    The shift must be 0 for a kernel with an edge, and otherwise must leave each
    log_height below 700.
    """
    cdef double unit = profile.unit, edge = profile.edge
    # Not quite 1, so that rounding leaves a positive height just inside the edge.
    cdef double top = 1.0 + 8e-16
    cdef Py_ssize_t i
    if profile.kernel == GAUSSIAN:  # apart, so that the loop takes no square root
        for i in range(n):
            values[i] = exp_negative(log_height(profile, shift, values[i]))
    elif profile.kernel == EXPONENTIAL:
        for i in range(n):
            values[i] = exp_negative(log_height(profile, shift, values[i]))
    elif profile.kernel == TOPHAT:
        for i in range(n):
            values[i] = 1.0 if values[i] < edge else 0.0
    elif profile.kernel == EPANECHNIKOV:
        for i in range(n):
            values[i] = top - unit * values[i] if values[i] < edge else 0.0
    elif profile.kernel == LINEAR:
        for i in range(n):
            values[i] = top - sqrt(unit * values[i]) if values[i] < edge else 0.0
    else:
        for i in range(n):
            values[i] = top - versine(unit * values[i]) if values[i] < edge else 0.0


cdef inline double versine(double s) noexcept nogil:
    """1 - cos(pi / 2 * sqrt(s)) for s from 0 to 1, by Taylor's series."""
    cdef double t = -2.4674011002723395 * s
    return -t * (1.0 / 2 + t * (1.0 / 24 + t * (1.0 / 720 + t * (
        1.0 / 40320 + t * (1.0 / 3628800 + t * (1.0 / 479001600 + t * (
            1.0 / 87178291200.0 + t * (1.0 / 20922789888000.0 + t * (
                1.0 / 6402373705728000.0 + t * (1.0 / 2432902008176640000.0))))))))))


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    """For n a multiple of LANES. A compiler vectorises only separate partial sums."""
    cdef double part[LANES]
    cdef Py_ssize_t i, k
    for k in range(LANES):
        part[k] = a[k] * b[k]
    for i in range(1, n // LANES):
        for k in range(LANES):
            part[k] += a[i * LANES + k] * b[i * LANES + k]
    for k in range(4):
        part[k] += part[k + 4]
    return (part[0] + part[2]) + (part[1] + part[3])
