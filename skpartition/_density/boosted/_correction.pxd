# What the partitions of the earlier columns do to one column's conditional law.
#
# The logit of its CDF is shifted and scaled, and then its classes are reweighed. A
# class is a category, or an interval of a number. Both keep the integral at 1.

from libc.math cimport exp, fabs, log, log1p

from ..._partition._forest cimport ForestView, add_leaves
from ._regression cimport Regression
from ._spline cimport locate


cdef struct Correction:
    bint is_active
    Py_ssize_t n_classes  # 0 if there is nothing to reweigh
    Py_ssize_t offset  # among the edges of all the corrections
    const double* edges  # of the classes, from minus to plus infinity
    const double* limits  # (low, high) of the shift, the log scale and the odds
    Regression regression
    ForestView shape  # sums to the logit's shift, and the log of its scale
    ForestView odds  # sums to each class's log factor


cdef inline double logit(double level) noexcept nogil:
    level = min(max(level, 1e-12), 1 - 1e-12)
    return log(level / (1 - level))


cdef inline double expit(double t) noexcept nogil:
    return 1 / (1 + exp(-t))


cdef inline double log_logistic(double t) noexcept nogil:
    return -fabs(t) - 2 * log1p(exp(-fabs(t)))


cdef inline void adjust(
    const Correction* correction, const double* Z, Py_ssize_t stride, Py_ssize_t count,
    double* shape, double* odds,
) noexcept nogil:
    """Each row's sums over the two forests, within their limits."""
    cdef const double* limits = correction.limits
    cdef Py_ssize_t i
    for i in range(2 * count):
        shape[i] = 0
    for i in range(correction.n_classes * count):
        odds[i] = 0
    add_leaves(&correction.shape, Z, stride, count, shape)
    add_leaves(&correction.odds, Z, stride, count, odds)
    for i in range(count * correction.is_active):
        shape[2 * i] = min(max(shape[2 * i], limits[0]), limits[1])
        shape[2 * i + 1] = min(max(shape[2 * i + 1], limits[2]), limits[3])
    for i in range(correction.n_classes * count):
        odds[i] = min(max(odds[i], limits[4]), limits[5])


cdef inline double reweigh(
    const Correction* correction, const double* shape, const double* odds,
    double* cumulative,
) noexcept nogil:
    """Reshape the classes' cumulative probabilities; return their reweighed total."""
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(1, correction.n_classes * (correction.shape.n_trees > 0)):
        total = (logit(cumulative[i]) - shape[0]) * exp(-shape[1])
        cumulative[i] = expit(total)
    total = 0
    for i in range(correction.n_classes):
        total += exp(odds[i]) * max(cumulative[i + 1] - cumulative[i], 0.0)
    return total


cdef inline double correct(
    const Correction* correction, const double* shape, const double* odds,
    double* cumulative, double level, double z,
) noexcept nogil:
    """The log factor on the density at z, where the conditional CDF is ``level``."""
    cdef double log_ratio = 0, score, moved
    if correction.shape.n_trees:
        score = logit(level)
        moved = (score - shape[0]) * exp(-shape[1])
        log_ratio = log_logistic(moved) - log_logistic(score) - shape[1]
    if correction.odds.n_trees:
        log_ratio += odds[locate(correction.edges, correction.n_classes, z)]
        log_ratio -= log(reweigh(correction, shape, odds, cumulative))
    return log_ratio


cdef inline double uncorrect(
    const Correction* correction, const double* shape, const double* odds,
    double* cumulative, double level,
) noexcept nogil:
    """The uncorrected CDF, at the point where the corrected one is ``level``."""
    cdef Py_ssize_t i = 0
    cdef double mass
    if correction.odds.n_trees:
        level *= reweigh(correction, shape, odds, cumulative)
        for i in range(correction.n_classes):
            mass = exp(odds[i]) * max(cumulative[i + 1] - cumulative[i], 0.0)
            if level < mass or i == correction.n_classes - 1:
                break
            level -= mass
        level = cumulative[i] + level * exp(-odds[i])
    if correction.shape.n_trees:
        level = expit(shape[0] + exp(shape[1]) * logit(level))
    return level
