"""Kernel sums over a k-d partition, to a guaranteed tolerance.

Queries walk the tree in packets, so that a cell is bounded for all of them at once
and its rows are fetched once. Each query keeps its own accounts and makes its own
choices: its sum does not depend on the others.
"""

from libc.math cimport INFINITY, log, nextafter, sqrt

from math import comb

import numpy as np

from ..._partition._kd cimport LANES, LEAF_LIMIT, Cells, Node, leaf_column, padded
from ..._vector cimport exp_negative, vector_void
from ._fold cimport fold_feature
from ._metric cimport ARCSINE_TERMS, Metric, squared_distances
from ._profile cimport (
    COSINE,
    EXPONENTIAL,
    GAUSSIAN,
    LINEAR,
    Kernel,
    apply_kernel,
    cost,
    dot,
)
from ._proxies cimport ORDER, Proxies

cdef enum:
    PACKET = 16
    # Sums are held times exp(shift). The shift is 0 until every cost is above this.
    FAR_COST = 200
    LARGEST_EXPONENT = 600  # leaves room to multiply by a mass
    CLOSE_COST = 4  # a leaf this close bounds the sum well enough by its box alone

# One cell may take this share of the error that a query has left to spend.
cdef double SHARE = 1.0 / 16
# The rounding in a sum over proxies, per unit of mass and of kernel height.
cdef double PROXY_ROUNDING = 1e-13

cdef double ARCSINE[2 * ARCSINE_TERMS]
ARCSINE[:] = [comb(2 * k, k) / 4.0**k / (2 * k + 1) for k in range(2 * ARCSINE_TERMS)]


cdef struct Packet:
    const double* query[PACKET]
    double* columns  # the queries again, one feature after another
    double* gaps  # for each feature, the nearest and then the farthest gaps to a box
    const double* origin
    double rtol
    double atol[PACKET]
    double shift[PACKET]
    double total[PACKET]
    double spent[PACKET]  # a bound on the error in the total
    double floor[PACKET]  # a lower bound on the final sum
    Py_ssize_t done[PACKET]  # the rows before this are accounted for
    # For the current node: squared distances to its box, and the kernel there.
    double squares[2 * PACKET]
    double heights[2 * PACKET]


cdef class Summation:
    """Sums of one kernel over some cells.

    A distance is measured after multiplying differences by ``scale``, and the
    bandwidth is then ``radius``. On the sphere the rows are unit vectors. Given
    ``bounds``, the kernel must be Gaussian and Euclidean, and is reflected in them.
    """

    cdef Cells cells
    cdef Proxies proxies
    cdef Kernel kernel
    cdef Metric metric
    cdef const double[::1] scale
    cdef const double[:, ::1] bounds
    cdef double unit  # 1 / radius^2
    cdef double fold_margin  # the most that reflection takes off a squared distance

    def __init__(
        self, Cells cells, Proxies proxies, Kernel kernel, const double[::1] scale,
        double radius, double power, bint on_sphere=False, bounds=None,
    ):
        self.cells, self.proxies, self.kernel = cells, proxies, kernel
        self.scale, self.bounds, self.unit = scale, bounds, 1.0 / (radius * radius)
        cdef double edge = INFINITY
        if kernel > EXPONENTIAL:
            edge = radius * radius
            while sqrt(nextafter(edge, 0.0)) >= radius:  # a tie is outside
                edge = nextafter(edge, 0.0)
        cdef const double* arcsine = &ARCSINE[0] if on_sphere else NULL
        self.metric = Metric(cells.n_features, &scale[0], power, edge, arcsine)
        if bounds is not None:
            # Each wall at most doubles the kernel; further images add its integral.
            with np.errstate(over="ignore", divide="ignore"):
                between = np.sqrt(2 * np.pi) * radius / (np.diff(bounds)[:, 0] * scale)
            gains = 2.0 ** np.isfinite(bounds).sum(axis=1) + between
            self.fold_margin = 2.0 / self.unit * np.log(gains).sum()

    def log_sums(self, const double[:, ::1] X, const double[:] log_atol, double rtol):
        """The log of each row's sum S, where S is within atol + rtol * S."""
        cdef Py_ssize_t i, n = X.shape[0]
        cdef Py_ssize_t[::1] home = np.empty(n, dtype=np.intp)
        with nogil:
            for i in range(n):
                home[i] = self.cells.nodes[self.cells.find_leaf(&X[i, 0])].start
        cdef const Py_ssize_t[::1] order = np.argsort(home)  # neighbours share packets
        cdef double[::1] scratch = np.zeros(X.shape[1] * (3 * PACKET + 1))
        result = np.empty(n)
        cdef double[::1] out = result
        with nogil:
            sum_all(self, X, order, home, log_atol, rtol, &scratch[0], out)
        return result


cdef vector_void sum_all(
    Summation s, const double[:, ::1] X, const Py_ssize_t[::1] order,
    const Py_ssize_t[::1] home, const double[:] log_atol, double rtol,
    double* scratch, double[::1] out,
) noexcept nogil:
    cdef Py_ssize_t packet, first, size, row, k, j, d = X.shape[1]
    cdef Py_ssize_t homes[PACKET]
    cdef Packet p
    p.columns, p.gaps = scratch, scratch + d * PACKET
    p.origin, p.rtol = scratch + 3 * d * PACKET, rtol
    for packet in range((X.shape[0] + PACKET - 1) // PACKET):
        first = packet * PACKET
        size = min(PACKET, X.shape[0] - first)
        for k in range(PACKET):
            row = order[first + min(k, size - 1)]
            p.query[k], homes[k] = &X[row, 0], home[row]
            p.shift[k] = p.total[k] = p.spent[k] = p.floor[k] = p.atol[k] = 0.0
            p.done[k] = 0 if k < size else s.cells.nodes[0].stop
            for j in range(d):
                p.columns[j * PACKET + k] = X[row, j]
        if s.kernel <= EXPONENTIAL:
            find_floors(s, &p, homes, size)
        for k in range(size):
            p.atol[k] = bounded_exp(log_atol[order[first + k]] + p.shift[k])
        walk(s, &p)
        for k in range(size):
            out[order[first + k]] = log(max(p.total[k], p.floor[k])) - p.shift[k]


cdef inline double bounded_exp(double x) noexcept nogil:
    return exp_negative(min(x, LARGEST_EXPONENT))


cdef void find_floors(
    Summation s, Packet* p, const Py_ssize_t* homes, Py_ssize_t size
) noexcept nogil:
    """Bound each sum from below by the cells that hold its query, and set its shift."""
    cdef Py_ssize_t k, first = 0, index = 0
    cdef const Node* node
    cdef double least
    cdef bint is_home
    while first < size:  # the homes are in order
        node = &s.cells.nodes[index]
        if homes[first] >= node.stop:
            index = node.after
            continue
        bound_node(s, p, index)
        for k in range(PACKET):
            least = node.mass * p.heights[PACKET + k]
            is_home = (node.start <= homes[k]) & (homes[k] < node.stop)
            p.floor[k] = max(p.floor[k], least if is_home else 0.0)
        index = node.child if node.feature >= 0 else node.after
        while node.feature < 0 and first < size and homes[first] == node.start:
            if cost(s.kernel, s.unit * p.squares[PACKET + first]) > CLOSE_COST:
                measure_home(s, p, first, node)
            first += 1


cdef void measure_home(
    Summation s, Packet* p, Py_ssize_t k, const Node* leaf
) noexcept nogil:
    if p.floor[k] < exp_negative(-FAR_COST):
        p.shift[k], p.floor[k] = 1e300, 0.0  # sum_leaf lowers it to the least cost
    cdef double total = sum_leaf(s, p, k, leaf)
    p.floor[k] = max(p.floor[k], total)


cdef void walk(Summation s, Packet* p) noexcept nogil:
    """Account for every row, by the cheapest means that the tolerance allows."""
    cdef Py_ssize_t k, index = 0
    cdef const Node* node
    cdef unsigned long long pending
    cdef double total
    while True:
        node = &s.cells.nodes[index]
        bound_node(s, p, index)
        pending = take_constants(p, node)
        if pending and s.proxies is not None and s.proxies.slot[index] >= 0:
            pending = take_proxies(s, p, index, pending)
        if pending and node.feature < 0:
            for k in range(PACKET):
                if pending >> k & 1:
                    total = sum_leaf(s, p, k, node)  # this may rescale p.total
                    p.total[k] += total
        index = node.child if pending and node.feature >= 0 else node.after
        if index == 0:
            return


cdef void bound_node(Summation s, Packet* p, Py_ssize_t index) noexcept nogil:
    """The least and greatest distances to a box, and the kernel's heights there."""
    cdef Py_ssize_t j, k
    cdef double low, high, x, exponent
    cdef double* gaps
    for j in range(s.metric.n_features):
        low, high = s.cells.lower[index, j], s.cells.upper[index, j]
        gaps = p.gaps + 2 * PACKET * j
        for k in range(PACKET):
            x = p.columns[j * PACKET + k]
            gaps[k] = max(max(low - x, x - high), 0.0)
            gaps[PACKET + k] = max(x - low, high - x)
    squared_distances(&s.metric, p.origin, p.gaps, 2 * PACKET, 2 * PACKET, p.squares)
    if s.kernel > EXPONENTIAL:
        for k in range(2 * PACKET):
            p.heights[k] = p.squares[k]
        apply_kernel(s.kernel, s.unit, s.metric.edge, 0.0, p.heights, 2 * PACKET)
        return
    for k in range(PACKET):
        exponent = p.shift[k] - cost(s.kernel, s.unit * (p.squares[k] - s.fold_margin))
        p.heights[k] = INFINITY if exponent > LARGEST_EXPONENT else exp_negative(exponent)
        p.heights[PACKET + k] = bounded_exp(
            p.shift[k] - cost(s.kernel, s.unit * p.squares[PACKET + k])
        )


cdef inline double allowance(const Packet* p, Py_ssize_t k) noexcept nogil:
    return SHARE * (p.atol[k] + p.rtol * p.floor[k] - p.spent[k])


cdef unsigned long long take_constants(Packet* p, const Node* node) noexcept nogil:
    """Where it is close enough, take the kernel as constant over the node.

    This covers a node that is out of reach. Returns a bit for each query left.
    """
    cdef unsigned long long pending = 0
    cdef Py_ssize_t k, start = node.start, stop = node.stop
    cdef double least, error, mass = node.mass
    cdef bint unseen, taken
    for k in range(PACKET):
        unseen = p.done[k] <= start
        least = mass * p.heights[PACKET + k] if unseen else 0.0
        error = 0.5 * (mass * p.heights[k] - least)
        p.floor[k] = max(p.floor[k], p.total[k] - p.spent[k] + least)
        taken = unseen & (error <= allowance(p, k))
        p.total[k] += least + error if taken else 0.0
        p.spent[k] += error if taken else 0.0
        p.done[k] = stop if taken else p.done[k]
        pending |= <unsigned long long> (unseen & ~taken) << k
    return pending


cdef unsigned long long take_proxies(
    Summation s, Packet* p, Py_ssize_t index, unsigned long long pending
) noexcept nogil:
    cdef const Node* node = &s.cells.nodes[index]
    cdef double errors[PACKET]
    cdef Py_ssize_t k
    proxy_errors(s, p, s.proxies.radius[index], errors)
    for k in range(PACKET):
        errors[k] *= node.mass
        if (pending >> k) & (errors[k] <= allowance(p, k)) & (p.shift[k] == 0.0):
            p.total[k] += sum_proxies(s, p.query[k], index)
            p.spent[k] += errors[k]
            p.done[k] = node.stop
            pending ^= 1ULL << k
    return pending


cdef inline double power_16(double x) noexcept nogil:
    x *= x
    x *= x
    x *= x
    return x * x


cdef void proxy_errors(
    Summation s, const Packet* p, double radius, double* errors
) noexcept nogil:
    """Bounds on the error of interpolating the kernel at ORDER = 16 points a side.

    doc/kernel.md derives them.
    """
    cdef Py_ssize_t k
    cdef double ratio, rho
    if s.kernel == GAUSSIAN:
        ratio = 1.8e-6 * power_16(0.5 * radius) + PROXY_ROUNDING
        for k in range(PACKET):
            errors[k] = ratio * sqrt(p.heights[k])
        return
    for k in range(PACKET):
        errors[k] = 1e-10 if s.kernel == COSINE else PROXY_ROUNDING * p.heights[k]
    if s.kernel == EXPONENTIAL or s.kernel == LINEAR:
        for k in range(PACKET):
            ratio = sqrt(s.unit * p.squares[k]) / radius
            rho = ratio + sqrt(1.0 + ratio * ratio)
            errors[k] += 30.0 / ((1.0 - 1.0 / rho) * power_16(rho))
    for k in range(PACKET):  # the edge of the kernel must not cross the box
        errors[k] = errors[k] if p.squares[PACKET + k] < s.metric.edge else INFINITY


cdef double sum_proxies(
    Summation s, const double* query, Py_ssize_t index
) noexcept nogil:
    cdef const double* weights = &s.proxies.weights[s.proxies.slot[index], 0]
    cdef double squares[2 * ORDER]
    cdef double values[ORDER * ORDER]
    cdef double offset, side, t
    cdef Py_ssize_t a, b, j, d = s.metric.n_features
    for j in range(d):
        offset = s.cells.lower[index, j] - query[j]
        side = s.cells.upper[index, j] - s.cells.lower[index, j]
        for a in range(ORDER):
            t = (offset + side * s.proxies.position[a]) * s.scale[j]
            squares[j * ORDER + a] = t * t
    if d == 1:
        apply_kernel(s.kernel, s.unit, s.metric.edge, 0.0, squares, ORDER)
        return dot(squares, weights, ORDER)
    if s.kernel == GAUSSIAN:  # a product, so one exponential per grid line is enough
        apply_kernel(GAUSSIAN, s.unit, INFINITY, 0.0, squares, 2 * ORDER)
        for b in range(ORDER):
            t = 0.0
            for a in range(ORDER):
                t += squares[a] * weights[a * ORDER + b]
            values[b] = t
        return dot(values, squares + ORDER, ORDER)
    for a in range(ORDER):
        for b in range(ORDER):
            values[a * ORDER + b] = squares[a] + squares[ORDER + b]
    apply_kernel(s.kernel, s.unit, s.metric.edge, 0.0, values, ORDER * ORDER)
    return dot(values, weights, ORDER * ORDER)


cdef double sum_leaf(
    Summation s, Packet* p, Py_ssize_t k, const Node* leaf
) noexcept nogil:
    cdef double values[LEAF_LIMIT]
    cdef Py_ssize_t i, j, index, count = leaf.stop - leaf.start, n = padded(count)
    squared_distances(
        &s.metric, p.query[k], leaf_column(s.cells, leaf, 0), count, n, values
    )
    if s.bounds is not None:
        index = leaf - &s.cells.nodes[0]
        for j in range(s.metric.n_features):
            fold_feature(
                p.query[k][j], s.bounds[j, 0], s.bounds[j, 1], s.scale[j] * sqrt(s.unit),
                s.unit, leaf_column(s.cells, leaf, j), s.cells.lower[index, j],
                s.cells.upper[index, j], n, values,
            )
    for i in range(n - LANES, n):
        values[i] = values[i] if i < count else INFINITY
    if p.shift[k] != 0.0 or s.fold_margin > FAR_COST:
        lower_shift(s, p, k, values, n)
    apply_kernel(s.kernel, s.unit, s.metric.edge, p.shift[k], values, n)
    return dot(values, leaf_column(s.cells, leaf, s.metric.n_features), n)


cdef void lower_shift(
    Summation s, Packet* p, Py_ssize_t k, const double* squares, Py_ssize_t n
) noexcept nogil:
    """If these rows are the closest yet, restate the query's accounts to match."""
    cdef double least = p.shift[k], factor
    cdef Py_ssize_t i, any_closer = 0
    for i in range(n):
        any_closer |= cost(s.kernel, s.unit * squares[i]) < least
    if not any_closer:
        return
    for i in range(n):
        least = min(least, cost(s.kernel, s.unit * squares[i]))
    least = 0.0 if 0.0 < least < FAR_COST else least
    factor = exp_negative(least - p.shift[k])
    p.shift[k] = least
    p.total[k] *= factor
    p.spent[k] *= factor
    p.floor[k] *= factor
    p.atol[k] *= factor
