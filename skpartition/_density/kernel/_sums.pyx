"""Kernel sums over a k-d partition, to a guaranteed tolerance.

Queries walk the tree in packets, so that a cell is bounded for all of them at once
and its rows are fetched once. Each query keeps its own accounts and makes its own
choices: its sum does not depend on the others.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, log, nextafter, sqrt

from math import comb

import numpy as np

from ..._partition._kd cimport LEAF, TILE, Cells, Node, leaf_column
from ..._vector cimport exp_negative, vector_void
from ._fold cimport fold_feature
from ._metric cimport ARCSINE_TERMS, Metric, squared_distances
from ._profile cimport (
    COSINE, EPANECHNIKOV, EXPONENTIAL, GAUSSIAN, LINEAR, TOPHAT,
    Kernel, Profile, apply_kernel, level, log_height,
)
from ._proxies cimport Proxies, proxy_error, sum_proxies

from ..._partition._locate import Locator

cdef enum:
    PACKET = TILE // 2  # the nearest and farthest corners for a packet fill a tile
    FAR_COST = 200  # a sum is shifted only when no term is above exp(-FAR_COST)
    LARGEST_EXPONENT = 600  # leaves room to multiply by a mass

# One cell may take this share of the error that a query has left to spend.
cdef double SHARE = 1.0 / 16
# With the kernel this high all over a leaf, its box alone gives a good lower bound.
cdef double CLOSE_HEIGHT = 0.02

cdef double ARCSINE[2 * ARCSINE_TERMS]
ARCSINE[:] = [comb(2 * k, k) / 4.0**k / (2 * k + 1) for k in range(2 * ARCSINE_TERMS)]


cdef struct Packet:
    Py_ssize_t size
    const double* query[PACKET]
    Py_ssize_t home[PACKET]  # the first row of the leaf that holds each, in order
    double* columns  # the queries again, one feature after another
    double* gaps  # for each feature, the nearest and then the farthest gaps to a box
    const double* origin
    # Each query's accounts.
    double rtol
    double atol[PACKET]
    double shift[PACKET]  # they are relative to the kernel's height at this level
    double total[PACKET]
    double direct[PACKET][TILE]  # partial sums over leaves, not yet in the total
    double spent[PACKET]  # a bound on the error in the total
    double floor[PACKET]  # a lower bound on the final sum
    Py_ssize_t done[PACKET]  # the rows before this are accounted for
    # For the current node: the least and then the greatest squared distances to its
    # box, the kernel's heights there, and the queries that must look inside it.
    double squares[TILE]
    double heights[TILE]
    Py_ssize_t pending[PACKET]
    Py_ssize_t n_pending


@cython.final
cdef class Summation:
    """Sums of one kernel over some cells.

    A distance is measured after multiplying differences by ``scale``, and the
    bandwidth is then ``radius``. On the sphere the rows are unit vectors. Given
    ``bounds``, the kernel must be Gaussian and Euclidean, and is reflected in them.
    """

    cdef Cells cells
    cdef Proxies proxies
    cdef object locator
    cdef Profile profile
    cdef Metric metric
    cdef const double[::1] scale
    cdef const double[:, ::1] bounds
    cdef double fold_margin  # the most that reflection takes off a squared distance

    def __init__(
        self, Cells cells, Proxies proxies, Kernel kernel, const double[::1] scale,
        double radius, double power, bint on_sphere=False, bounds=None,
    ):
        self.cells, self.proxies, self.locator = cells, proxies, Locator(cells.tree)
        self.scale, self.bounds = scale, bounds
        cdef double edge = INFINITY
        if kernel > EXPONENTIAL:
            edge = radius * radius
            while sqrt(nextafter(edge, 0.0)) >= radius:  # a tie is outside
                edge = nextafter(edge, 0.0)
        cdef double unit = 1.0 / (radius * radius)
        cdef double rate = 0.5 * unit if kernel == GAUSSIAN else 1.0 / radius
        self.profile = Profile(kernel, unit, rate, edge)
        cdef const double* arcsine = &ARCSINE[0] if on_sphere else NULL
        self.metric = Metric(cells.n_features, &scale[0], power, edge, arcsine)
        if bounds is not None:
            # Each wall at most doubles the kernel; further images add its integral.
            with np.errstate(over="ignore"):
                between = np.sqrt(2 * np.pi) * radius / (np.diff(bounds)[:, 0] * scale)
            gains = 2.0 ** np.isfinite(bounds).sum(axis=1) + between
            self.fold_margin = np.log(gains).sum() / rate

    def log_sums(self, X, const double[:] log_atol, double rtol):
        """The log of each row's sum S, where S is within atol + rtol * S."""
        leaves, result = self.locator.apply(X), np.empty(len(X))
        cdef const double[:, ::1] rows = X
        cdef const int[::1] home = leaves
        cdef const Py_ssize_t[::1] order = leaves.argsort()  # neighbours share packets
        cdef double[::1] scratch = np.zeros(rows.shape[1] * (PACKET + TILE + 1))
        cdef double[::1] out = result
        with nogil:
            sum_all(self, rows, order, home, log_atol, rtol, &scratch[0], out)
        return result


cdef vector_void sum_all(
    Summation s, const double[:, ::1] X, const Py_ssize_t[::1] order,
    const int[::1] home, const double[:] log_atol, double rtol,
    double* scratch, double[::1] out,
) noexcept nogil:
    cdef Py_ssize_t row, k, j, first = 0, d = X.shape[1]
    cdef double total, rate = s.profile.rate
    cdef Packet p
    p.columns, p.gaps = scratch, scratch + d * PACKET
    p.origin, p.rtol = p.gaps + d * TILE, rtol
    while first < X.shape[0]:
        p.size = min(PACKET, X.shape[0] - first)
        for k in range(PACKET):
            row = order[first + min(k, p.size - 1)]
            p.query[k], p.home[k] = &X[row, 0], s.cells.first_rows[home[row]]
            p.shift[k] = p.total[k] = p.spent[k] = p.floor[k] = p.atol[k] = 0.0
            p.done[k] = 0 if k < p.size else s.cells.nodes[0].stop
            for j in range(TILE):
                p.direct[k][j] = 0.0
            for j in range(d):
                p.columns[j * PACKET + k] = X[row, j]
        if s.profile.kernel <= EXPONENTIAL:
            find_floors(s, &p)
        for k in range(p.size):
            if log_atol[order[first + k]] > -INFINITY:
                p.atol[k] = bounded_exp(log_atol[order[first + k]] + p.shift[k] * rate)
        walk(s, &p)
        for k in range(p.size):
            total = max(p.total[k] + take_direct(&p, k), p.floor[k])
            out[order[first + k]] = log(total) - p.shift[k] * rate
        first += PACKET


cdef inline double bounded_exp(double x) noexcept nogil:
    return exp_negative(min(x, LARGEST_EXPONENT))


cdef double take_direct(Packet* p, Py_ssize_t k) noexcept nogil:
    cdef double total = 0.0
    cdef double* part = p.direct[k]
    cdef Py_ssize_t i
    for i in range(0, TILE, 4):
        total += (part[i] + part[i + 1]) + (part[i + 2] + part[i + 3])
    for i in range(TILE):
        part[i] = 0.0
    return total


cdef void find_floors(Summation s, Packet* p) noexcept nogil:
    """Bound each sum from below by the cells that hold its query, and set its shift."""
    cdef Py_ssize_t k, first = 0, index = 0
    cdef const Node* node
    cdef double least
    cdef bint holds
    while first < p.size:
        node = &s.cells.nodes[index]
        if p.home[first] >= node.stop:
            index = node.after
            continue
        bound_node(s, p, index)
        for k in range(PACKET):
            holds = (node.start <= p.home[k]) & (p.home[k] < node.stop)
            least = node.mass * p.heights[PACKET + k]
            p.floor[k] = max(p.floor[k], least if holds else 0.0)
        if node.feature != LEAF:
            index = node.child
            continue
        p.n_pending = 0
        while first < p.size and p.home[first] == node.start:
            p.pending[p.n_pending] = first
            p.n_pending += p.heights[PACKET + first] < CLOSE_HEIGHT
            first += 1
        measure_home(s, p, index)
        index = node.after


cdef void measure_home(Summation s, Packet* p, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t k
    for k in p.pending[:p.n_pending]:
        if p.floor[k] < exp_negative(-FAR_COST):
            p.shift[k], p.floor[k] = DBL_MAX, 0.0  # add_leaf lowers the shift
    add_leaf(s, p, index)
    for k in p.pending[:p.n_pending]:
        p.floor[k] = max(p.floor[k], take_direct(p, k))


cdef void walk(Summation s, Packet* p) noexcept nogil:
    """Account for every row, by the cheapest means that the tolerance allows."""
    cdef Py_ssize_t index = 0
    cdef const Node* node
    while True:
        node = &s.cells.nodes[index]
        bound_node(s, p, index)
        add_constants(p, node)
        if p.n_pending and s.proxies is not None and s.proxies.slot[index] >= 0:
            add_proxies(s, p, index)
        if p.n_pending and node.feature == LEAF:
            add_leaf(s, p, index)
        index = node.child if p.n_pending and node.feature != LEAF else node.after
        if index == 0:
            return


cdef void bound_node(Summation s, Packet* p, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef double low, high, x, exponent
    cdef double* gaps
    for j in range(s.metric.n_features):
        low, high = s.cells.lower[index, j], s.cells.upper[index, j]
        gaps = p.gaps + TILE * j
        for k in range(PACKET):
            x = p.columns[j * PACKET + k]
            gaps[k] = x - min(max(x, low), high)
            gaps[PACKET + k] = max(x - low, high - x)
    squared_distances(&s.metric, p.origin, p.gaps, TILE, p.squares)
    if s.profile.kernel > EXPONENTIAL:
        for k in range(TILE):
            p.heights[k] = p.squares[k]
        apply_kernel(s.profile, 0.0, p.heights, TILE)
        return
    for k in range(PACKET):
        exponent = log_height(s.profile, p.shift[k], p.squares[k] - s.fold_margin)
        p.heights[k] = exp_negative(exponent)
        p.heights[k] = INFINITY if exponent > LARGEST_EXPONENT else p.heights[k]
        exponent = log_height(s.profile, p.shift[k], p.squares[PACKET + k])
        p.heights[PACKET + k] = bounded_exp(exponent)


cdef inline double allowance(const Packet* p, Py_ssize_t k) noexcept nogil:
    return SHARE * (p.atol[k] + p.rtol * p.floor[k] - p.spent[k])


cdef void add_constants(Packet* p, const Node* node) noexcept nogil:
    """Take the kernel as constant over the node where that is close enough.

    This covers a node that is out of reach. The other queries become pending.
    """
    cdef Py_ssize_t k, done, n_pending = 0, start = node.start, stop = node.stop
    cdef double least, error, mass = node.mass
    for k in range(PACKET):
        done, least = p.done[k], mass * p.heights[PACKET + k]
        error = 0.5 * (mass * p.heights[k] - least)
        if done > start:
            least, error = 0.0, 0.0
        p.floor[k] = max(p.floor[k], p.total[k] - p.spent[k] + least)
        if error <= allowance(p, k):
            done = max(done, stop)
        else:
            least, error = 0.0, 0.0
        p.total[k] += least + error
        p.spent[k] += error
        p.done[k] = done
    for k in range(PACKET):
        p.pending[n_pending] = k
        n_pending += p.done[k] <= start
    p.n_pending = n_pending


cdef void add_proxies(Summation s, Packet* p, Py_ssize_t index) noexcept nogil:
    cdef const Node* node = &s.cells.nodes[index]
    cdef double errors[PACKET]
    cdef double radius = s.proxies.radius[index]
    cdef Py_ssize_t k, n_pending = 0
    for k in range(PACKET):
        errors[k] = node.mass * proxy_error(
            s.profile, s.metric.n_features == 1, radius,
            p.squares[k], p.squares[PACKET + k], p.heights[k],
        )
    for k in p.pending[:p.n_pending]:
        if errors[k] <= allowance(p, k) and p.shift[k] == 0.0:
            p.total[k] += sum_proxies(
                s.proxies, index, s.profile, s.metric.scale, p.query[k]
            )
            p.spent[k] += errors[k]
            p.done[k] = node.stop
        else:
            p.pending[n_pending] = k
            n_pending += 1
    p.n_pending = n_pending


cdef void add_leaf(Summation s, Packet* p, Py_ssize_t index) noexcept nogil:
    """Add a leaf's rows directly.

    A kernel with an edge is so cheap in the plane that choosing the code for each
    tile would take as long as running it, so each gets a copy with constants.
    """
    cdef Profile k = s.profile
    cdef Metric plane = Metric(2, s.metric.scale, 2.0, k.edge, NULL)
    if s.metric.n_features != 2 or s.metric.power != 2.0 or k.kernel <= EXPONENTIAL:
        add_tiles(s, p, index, s.metric, k)
    elif k.kernel == TOPHAT:
        add_tiles(s, p, index, plane, Profile(TOPHAT, k.unit, k.rate, k.edge))
    elif k.kernel == EPANECHNIKOV:
        add_tiles(s, p, index, plane, Profile(EPANECHNIKOV, k.unit, k.rate, k.edge))
    elif k.kernel == LINEAR:
        add_tiles(s, p, index, plane, Profile(LINEAR, k.unit, k.rate, k.edge))
    else:
        add_tiles(s, p, index, plane, Profile(COSINE, k.unit, k.rate, k.edge))


cdef inline void add_tiles(
    Summation s, Packet* p, Py_ssize_t index, Metric metric, Profile profile
) noexcept nogil:
    """Each tile serves all the pending queries while it is in the cache."""
    cdef const Node* leaf = &s.cells.nodes[index]
    cdef Py_ssize_t i, k, count = leaf.stop - leaf.start, left = count
    cdef const double* tile = leaf_column(s.cells, leaf, 0)
    cdef const double* column = leaf_column(s.cells, leaf, s.metric.n_features)
    cdef double values[TILE]
    cdef double weights[TILE]
    cdef bint folds = s.fold_margin > 0.0
    while left > 0:
        for i in range(TILE):
            weights[i] = column[i]
        for i in range(TILE):
            weights[i] = weights[i] if i < left else 0.0
        for k in p.pending[:p.n_pending]:
            squared_distances(&metric, p.query[k], tile, count, values)
            if profile.kernel <= EXPONENTIAL and (folds or p.shift[k] > 0.0):
                if folds:
                    fold_tile(s, index, p.query[k], tile, count, values)
                for i in range(TILE):
                    values[i] = values[i] if i < left else INFINITY
                lower_shift(profile, p, k, values)
            apply_kernel(profile, p.shift[k], values, TILE)
            for i in range(TILE):
                p.direct[k][i] += values[i] * weights[i]
        tile, column, left = tile + TILE, column + TILE, left - TILE


cdef void fold_tile(
    Summation s, Py_ssize_t index, const double* query, const double* tile,
    Py_ssize_t stride, double* squares,
) noexcept nogil:
    cdef double unit = s.profile.unit
    cdef Py_ssize_t j
    for j in range(s.metric.n_features):
        fold_feature(
            query[j], s.bounds[j, 0], s.bounds[j, 1], s.scale[j] * sqrt(unit), unit,
            tile + j * stride, s.cells.lower[index, j], s.cells.upper[index, j],
            squares,
        )


cdef void lower_shift(
    Profile profile, Packet* p, Py_ssize_t k, const double* squares
) noexcept nogil:
    """If these rows are the closest yet, restate the query's accounts to match."""
    cdef double factor, far = FAR_COST / profile.rate
    cdef double least = p.shift[k] or -far  # folding can make a level negative
    cdef Py_ssize_t i, any_closer = 0
    for i in range(TILE):
        any_closer |= level(profile, squares[i]) < least
    if not any_closer:
        return
    for i in range(TILE):
        least = min(least, level(profile, squares[i]))
    least = 0.0 if -far < least < far else least
    factor = exp_negative((least - p.shift[k]) * profile.rate)
    p.shift[k] = least
    p.total[k] *= factor
    for i in range(TILE):
        p.direct[k][i] *= factor
    p.spent[k] *= factor
    p.floor[k] *= factor
    p.atol[k] *= factor
