# The CDF and quantiles of a mixture of univariate normals, in loops that vectorise.

from libc.math cimport INFINITY, fabs, log, sqrt

from ..._vector cimport exp_negative

cdef enum:
    LANES = 32  # partial sums over the components


# In component k, a value z lies slope[k] * z + shift[k] deviations from the mean.
cdef struct Conditional:
    Py_ssize_t size
    double* weight
    double* slope
    double* shift


cdef inline double normal_cdf(double t) noexcept nogil:
    """Hart's rational approximation, good to 1e-15."""
    cdef double a = min(fabs(t), 37.0)
    cdef double above = 220.206867912376 + a * (221.213596169931 + a * (
        112.079291497871 + a * (33.912866078383 + a * (6.37396220353165 + a * (
            0.700383064443688 + a * 0.0352624965998911)))))
    cdef double below = 440.413735824752 + a * (793.826512519948 + a * (
        637.333633378831 + a * (296.564248779674 + a * (86.7807322029461 + a * (
            16.064177579207 + a * (1.75566716318264 + a * 0.0883883476483184))))))
    cdef double tail = bell(t) * above / below
    return 1 - tail if t > 0 else tail


cdef inline double bell(double t) noexcept nogil:
    # The floor keeps products with small weights from being denormal, which is slow.
    return exp_negative(max(-0.5 * t * t, -500.0))


cdef inline void evaluate(
    const Conditional* mixture, double z, double* cdf, double* pdf, double* gradient
) noexcept nogil:
    cdef double[LANES] mass, height, rise
    cdef Py_ssize_t n_lanes = min(<Py_ssize_t>LANES, mixture.size), start = 0, i, k
    cdef double t, density
    for i in range(n_lanes):
        mass[i] = height[i] = rise[i] = 0
    while start < mixture.size:
        for i in range(min(n_lanes, mixture.size - start)):
            k = start + i
            t = mixture.slope[k] * z + mixture.shift[k]
            density = mixture.weight[k] * mixture.slope[k] * bell(t)
            mass[i] += mixture.weight[k] * normal_cdf(t)
            height[i] += density
            rise[i] -= density * t * mixture.slope[k]
        start += LANES
    cdf[0] = pdf[0] = gradient[0] = 0
    for i in range(n_lanes):
        cdf[0] += mass[i]
        pdf[0] += 0.3989422804014327 * height[i]
        gradient[0] += 0.3989422804014327 * rise[i]


cdef inline double quantile(const Conditional* mixture, double level) noexcept nogil:
    """Halley's method in a bracket, from the mean of the components' quantiles."""
    level = min(max(level, 1e-30), 1 - 1e-16)
    # The normal quantile to 3e-3 (Abramowitz and Stegun, 26.2.22).
    cdef double t = sqrt(-2 * log(min(level, 1 - level)))
    t -= (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t))
    t = t if level > 0.5 else -t
    cdef double low = INFINITY, high = -INFINITY, z = 0, sharpness = 0
    cdef double own, deviation, excess, density, gradient, step
    # The error left is of the last step's cube. Only ppf needs it under 1e-7, and
    # a mixture of one feature is small.
    cdef double tolerance = 2e-4 if mixture.size <= LANES else 4e-3
    cdef Py_ssize_t k, _iteration
    for k in range(mixture.size):
        deviation = 1 / mixture.slope[k]
        own = (t - mixture.shift[k]) * deviation
        low, high = min(low, own - deviation), max(high, own + deviation)
        z += mixture.weight[k] * own
        sharpness += mixture.weight[k] * mixture.slope[k]
    for _iteration in range(100):
        evaluate(mixture, z, &excess, &density, &gradient)
        excess -= level
        if excess > 0:
            high = z
        else:
            low = z
        step = excess / density
        step /= min(max(1 - 0.5 * step * gradient / density, 0.5), 2.0)
        if fabs(step) * sharpness < tolerance:
            return z - step
        z = z - step if low < z - step < high else 0.5 * (low + high)
    return z
