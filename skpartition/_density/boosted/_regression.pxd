# A number's law as a sum of the earlier columns' effects plus noise, row by row.

from libc.math cimport INFINITY, exp, fabs, log

from ._conditional cimport Conditional, evaluate, quantile
from ._spline cimport locate


cdef struct Regression:
    double share  # 0 if there is none
    Py_ssize_t n_curves  # the first is that of the number itself
    const Py_ssize_t* features
    const Py_ssize_t* starts  # of each curve's knots, and then their number
    const double* knots
    const double* values
    Conditional noise


cdef struct Placed:  # the law in one row, which ends where the number's curve does
    double location, below, mass


cdef inline double interpolate(
    const double* knots, const double* values, Py_ssize_t size, double z, double* slope
) noexcept nogil:
    cdef Py_ssize_t k = locate(knots, size - 1, z)
    if not knots[0] <= z < knots[size - 1]:
        slope[0] = 0
        return values[0] if z < knots[0] else values[size - 1]
    slope[0] = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k])
    return values[k] + slope[0] * (z - knots[k])


cdef inline Placed place(const Regression* law, const double* row) noexcept nogil:
    cdef Py_ssize_t i, first
    cdef double low = law.values[0], high = law.values[law.starts[1] - 1], spare
    cdef Placed placed = Placed(0, 0, 0)
    for i in range(1, law.n_curves):
        first = law.starts[i]
        placed.location += interpolate(
            law.knots + first, law.values + first, law.starts[i + 1] - first,
            row[law.features[i]], &spare,
        )
    placed.location = min(max(placed.location, low), high)
    evaluate(&law.noise, low - placed.location, &placed.below, &spare, &spare)
    evaluate(&law.noise, high - placed.location, &placed.mass, &spare, &spare)
    placed.mass = max(placed.mass - placed.below, 1e-300)
    return placed


cdef inline double regression_cdf(
    const Regression* law, const Placed* placed, double z, double* pdf
) noexcept nogil:
    cdef double slope, cdf, spare
    cdef double t = interpolate(law.knots, law.values, law.starts[1], z, &slope)
    evaluate(&law.noise, t - placed.location, &cdf, pdf, &spare)
    pdf[0] *= slope / placed.mass
    return min(max((cdf - placed.below) / placed.mass, 0.0), 1.0)


cdef inline double regression_quantile(
    const Regression* law, const Placed* placed, double level
) noexcept nogil:
    cdef double spare, t = quantile(&law.noise, placed.below + level * placed.mass)
    t += placed.location
    return interpolate(law.values, law.knots, law.starts[1], t, &spare)


cdef inline double log_average(
    const Regression* law, double pdf, double log_mixture
) noexcept nogil:
    """The log of the average's density over the mixture's."""
    cdef double own = log(law.share * pdf) - log_mixture if pdf > 0 else -INFINITY
    cdef double other = log(1 - law.share + 1e-300), top = max(own, other)
    return top + log(exp(own - top) + exp(other - top))


cdef inline double averaged_quantile(
    const Regression* law, const Placed* placed, const Conditional* mixture,
    double below, double mass, double level,
) noexcept nogil:
    """Newton's method between the two laws' own quantiles.

    The mixture is cut off at bounds, which have ``mass`` within and this much below.
    """
    cdef double z = regression_quantile(law, placed, level)
    cdef double other = quantile(mixture, below + mass * level)
    cdef double low = min(z, other), high = max(z, other), rest = (1 - law.share) / mass
    cdef double cdf, pdf, own_pdf, excess, _spare
    cdef Py_ssize_t _iteration
    z += (1 - law.share) * (other - z)
    for _iteration in range(60):
        evaluate(mixture, z, &cdf, &pdf, &_spare)
        excess = rest * (cdf - below) - level
        excess += law.share * regression_cdf(law, placed, z, &own_pdf)
        if excess > 0:
            high = z
        else:
            low = z
        other = z - excess / (rest * pdf + law.share * own_pdf)
        z = other if low <= other <= high else 0.5 * (low + high)
        if fabs(excess) < 1e-4 * min(level, 1 - level):
            break
    return z
