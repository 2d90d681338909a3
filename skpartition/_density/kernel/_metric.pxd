# Squared distances from one point to a tile of rows.

from libc.math cimport INFINITY, M_PI, fabs, sqrt

from ..._partition._kd cimport TILE
from ..._vector cimport exp_negative, log_positive

cdef enum:
    FIRST_LOOK = 4  # features; at each doubling, a tile that is out of reach is left
    ARCSINE_TERMS = 11  # pairs of terms that give full precision up to 1 / 2


cdef struct Metric:
    Py_ssize_t n_features
    const double* scale  # multiplies each feature's difference
    double power  # Minkowski's p
    double edge  # squared distances from here up need not be exact
    const double* arcsine  # on the unit sphere, the series of asin(x) / x; or NULL


cdef inline void squared_distances(
    const Metric* metric, const double* point, const double* columns,
    Py_ssize_t stride, double* out,
) noexcept nogil:
    """The rows have their feature j at columns + j * stride."""
    cdef Py_ssize_t i
    if metric.power == 2.0:
        accumulate(metric, 2.0, metric.edge, point, columns, stride, out)
        if metric.arcsine:
            chords_to_arcs(metric, out)
        return
    if metric.power == 1.0:
        accumulate(metric, 1.0, sqrt(metric.edge), point, columns, stride, out)
    else:
        accumulate(metric, INFINITY, sqrt(metric.edge), point, columns, stride, out)
        if metric.power < INFINITY:
            largest_to_minkowski(metric, point, columns, stride, out)
    for i in range(TILE):
        out[i] *= out[i]


cdef inline void accumulate(
    const Metric* metric, double power, double enough, const double* point,
    const double* columns, Py_ssize_t stride, double* out,
) noexcept nogil:
    """Combine differences for a power of 1, 2 or infinity, until all pass `enough`."""
    cdef double total[TILE]
    cdef double t
    cdef Py_ssize_t i, j, any_close, first = 1, last = FIRST_LOOK
    for i in range(TILE):
        total[i] = combine(power, 0.0, (columns[i] - point[0]) * metric.scale[0])
    while True:
        for j in range(first, min(last, metric.n_features)):
            for i in range(TILE):
                t = (columns[j * stride + i] - point[j]) * metric.scale[j]
                total[i] = combine(power, total[i], t)
        if last >= metric.n_features:
            break
        any_close = False
        for i in range(TILE):
            any_close |= total[i] <= enough
        if not any_close:
            break
        first, last = last, 2 * last if enough < INFINITY else metric.n_features
    for i in range(TILE):
        out[i] = total[i]


cdef inline double combine(double power, double total, double t) noexcept nogil:
    if power == 2.0:
        return total + t * t
    return total + fabs(t) if power == 1.0 else max(total, fabs(t))


cdef inline void largest_to_minkowski(
    const Metric* metric, const double* point, const double* columns,
    Py_ssize_t stride, double* largest,
) noexcept nogil:
    """Powers are taken relative to the largest difference, so that none overflows."""
    cdef double total[TILE]
    cdef double ratio, power = metric.power
    cdef Py_ssize_t i, j
    for i in range(TILE):
        total[i] = 0.0
    for j in range(metric.n_features):
        for i in range(TILE):
            ratio = fabs((columns[j * stride + i] - point[j]) * metric.scale[j])
            ratio = ratio / largest[i] if ratio < largest[i] else 1.0
            total[i] += exp_negative(power * log_positive(ratio)) if ratio else 0.0
    for i in range(TILE):
        largest[i] /= exp_negative(-log_positive(total[i]) / power)


cdef inline void chords_to_arcs(const Metric* metric, double* squares) noexcept nogil:
    cdef double x, y, y2, even, odd, angle, scale = metric.scale[0]
    cdef const double* series = metric.arcsine
    cdef Py_ssize_t i, k
    for i in range(TILE):
        # The arc is 2 asin(x). Above 1/2, asin(x) = pi / 2 - 2 asin(sqrt((1 - x) / 2)).
        x = min(sqrt(squares[i]) * (0.5 / scale), 1.0)
        y = x if x <= 0.5 else sqrt(0.5 - 0.5 * x)
        y2, even, odd = y * y, 0.0, 0.0
        for k in range(ARCSINE_TERMS):
            even = even * (y2 * y2) + series[2 * (ARCSINE_TERMS - k) - 2]
            odd = odd * (y2 * y2) + series[2 * (ARCSINE_TERMS - k) - 1]
        angle = 2.0 * y * (even + y2 * odd)
        angle = (angle if x <= 0.5 else M_PI - 2.0 * angle) * scale
        squares[i] = angle * angle
