# What the earlier columns do to one column's conditional law.
#
# The logit of its CDF is shifted and scaled, and then its classes are reweighed. A
# class is a category, or an interval of a number. Both keep the integral at 1.

from libc.math cimport exp, fabs, log, log1p

from ..._partition._forest cimport ForestView, add_leaves
from ..._vector cimport exp_negative
from ._regression cimport Regression
from ._spline cimport locate


cdef struct Predictor:  # a sum of curves and of partitions
    bint is_used
    Py_ssize_t n_curves, n_outputs  # of the curves
    const Py_ssize_t* features
    const Py_ssize_t* starts  # of each curve's knots, and then their number
    const double* knots
    const double* values  # knot, output
    ForestView forest


cdef struct Correction:
    bint is_active
    Py_ssize_t n_classes  # 0 if there is nothing to reweigh
    Py_ssize_t offset  # among the edges of all the corrections
    const double* edges  # of the classes, from minus to plus infinity
    const double* limits  # (low, high) of the shift, the log scale and the odds
    Regression regression
    Predictor shape  # sums to the logit's shift, and the log of its scale
    Predictor odds  # sums to each class's log factor


cdef inline double logit(double level) noexcept nogil:
    level = min(max(level, 1e-12), 1 - 1e-12)
    return log(level / (1 - level))


cdef inline double expit(double t) noexcept nogil:
    return 1 / (1 + exp(-t))


cdef inline double log_logistic(double t) noexcept nogil:
    return -fabs(t) - 2 * log1p(exp(-fabs(t)))


cdef inline void predict(
    const Predictor* predictor, const double* Z, Py_ssize_t stride, Py_ssize_t count,
    Py_ssize_t width, double* sums,
) noexcept nogil:
    cdef Py_ssize_t curve, row, i, k, first, n_pieces, size = predictor.n_outputs
    cdef const double* knots
    cdef const double* values
    cdef double z, t
    for i in range(width * count):
        sums[i] = 0
    for curve in range(predictor.n_curves):
        first = predictor.starts[curve]
        knots = predictor.knots + first
        n_pieces = predictor.starts[curve + 1] - first - 1
        for row in range(count):
            z = Z[row * stride + predictor.features[curve]]
            k = locate(knots, n_pieces, z)
            t = (z - knots[k]) / (knots[k + 1] - knots[k] + 1e-300)
            t = min(max(t, 0.0), 1.0)
            values = predictor.values + (first + k) * size
            for i in range(size):
                sums[row * width + i] += values[i] + t * (values[size + i] - values[i])
    add_leaves(&predictor.forest, Z, stride, count, sums)


cdef inline void adjust(
    const Correction* correction, const double* Z, Py_ssize_t stride, Py_ssize_t count,
    double* shape, double* factors, double* cumulative,
) noexcept nogil:
    """Each row's shift and log scale, and its factor on the density in each class.

    The classes' cumulative probabilities get that shift and scale, in place.
    """
    cdef const double* limits = correction.limits
    cdef Py_ssize_t _row, i, size = correction.n_classes
    cdef double total, precision
    predict(&correction.shape, Z, stride, count, 2, shape)
    predict(&correction.odds, Z, stride, count, size, factors)
    for i in range(size * count):
        factors[i] = exp_negative(min(max(factors[i], limits[4]), limits[5]))
    for _row in range(count * correction.is_active):
        shape[0] = min(max(shape[0], limits[0]), limits[1])
        shape[1] = min(max(shape[1], limits[2]), limits[3])
        if size and correction.shape.is_used:
            precision = exp(-shape[1])
            for i in range(1, size):
                cumulative[i] = expit((logit(cumulative[i]) - shape[0]) * precision)
        total = 0
        for i in range(size):
            total += factors[i] * max(cumulative[i + 1] - cumulative[i], 0.0)
        for i in range(size):
            factors[i] /= total
        shape, factors, cumulative = shape + 2, factors + size, cumulative + size + 1


cdef inline double correct(
    const Correction* correction, const double* shape, const double* factors,
    double level, double z,
) noexcept nogil:
    """The log factor on the density at z, where the conditional CDF is ``level``."""
    cdef double log_ratio = 0, score, moved
    if correction.shape.is_used:
        score = logit(level)
        moved = (score - shape[0]) * exp(-shape[1])
        log_ratio = log_logistic(moved) - log_logistic(score) - shape[1]
    if correction.odds.is_used:
        log_ratio += log(factors[locate(correction.edges, correction.n_classes, z)])
    return log_ratio


cdef inline double uncorrect(
    const Correction* correction, const double* shape, const double* factors,
    const double* cumulative, double level,
) noexcept nogil:
    """The uncorrected CDF, at the point where the corrected one is ``level``."""
    cdef Py_ssize_t i = 0
    cdef double mass
    if correction.odds.is_used:
        for i in range(correction.n_classes):
            mass = factors[i] * max(cumulative[i + 1] - cumulative[i], 0.0)
            if level < mass or i == correction.n_classes - 1:
                break
            level -= mass
        level = cumulative[i] + level / factors[i]
    if correction.shape.is_used:
        level = expit(shape[0] + exp(shape[1]) * logit(level))
    return level
