# Squared distances from one point to a tile of rows.

from libc.math cimport INFINITY, M_PI, fabs, sqrt

from ..._partition._kd cimport TILE
from ..._vector cimport exp_negative, log_positive

cdef enum:
    FIRST_LOOK = 4  # features; at each doubling, a tile that is out of reach is left
    MOST_PRODUCTS = 32  # up to here, a whole power is quicker by multiplying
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
        if metric.power < INFINITY and any_within(out, sqrt(metric.edge)):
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
    cdef Py_ssize_t i, j, first = 1, last = FIRST_LOOK
    for i in range(TILE):
        total[i] = combine(power, 0.0, (columns[i] - point[0]) * metric.scale[0])
    while True:
        for j in range(first, min(last, metric.n_features)):
            for i in range(TILE):
                t = (columns[j * stride + i] - point[j]) * metric.scale[j]
                total[i] = combine(power, total[i], t)
        if last >= metric.n_features or not any_within(total, enough):
            break
        first, last = last, 2 * last if enough < INFINITY else metric.n_features
    for i in range(TILE):
        out[i] = total[i]


cdef inline bint any_within(const double* values, double limit) noexcept nogil:
    cdef Py_ssize_t i, found = False
    for i in range(TILE):
        found |= values[i] <= limit
    return found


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
    cdef double inverse[TILE]
    cdef double ratio[TILE]
    cdef double t
    cdef Py_ssize_t i, j
    for i in range(TILE):
        total[i], inverse[i] = 0.0, 1.0 / max(largest[i], 1e-300)
    for j in range(metric.n_features):
        for i in range(TILE):
            t = fabs((columns[j * stride + i] - point[j]) * metric.scale[j])
            ratio[i] = t * inverse[i] if t < largest[i] else 1.0
        add_powers(ratio, metric.power, total)
    for i in range(TILE):
        largest[i] *= exp_negative(log_positive(total[i]) * (1.0 / metric.power))


cdef inline void add_powers(
    const double* ratio, double power, double* total
) noexcept nogil:
    cdef double term[TILE]
    cdef Py_ssize_t _, i
    if power <= MOST_PRODUCTS and power == <int> power:
        for i in range(TILE):
            term[i] = ratio[i]
        for _ in range(<int> power - 1):
            for i in range(TILE):
                term[i] *= ratio[i]
    else:
        for i in range(TILE):
            term[i] = exp_negative(power * log_positive(ratio[i]))
    for i in range(TILE):
        total[i] += term[i]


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
