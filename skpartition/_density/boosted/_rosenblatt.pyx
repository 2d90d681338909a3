"""Rosenblatt's map of Gaussian mixtures: one conditional CDF after another.

Each conditional is a mixture of univariate normals. It is cut off at its column's
bounds and renormalised, which keeps the integral exactly 1.
"""

import numpy as np

from libc.math cimport INFINITY, log

from ..._vector cimport vector_void
from ._conditional cimport Conditional, normal_cdf, quantile
from ._mixing cimport BATCH, exponentiate
from ._spline cimport locate

cpdef enum Mode:
    DENSITY  # log density only
    FORWARD  # and the point in the unit cube
    INVERSE  # from the unit cube back to the row
    DRAW  # from normal noise and one uniform pick per block; no bounds

cdef double NEGLIGIBLE = 1e-9  # of the likeliest component's weight
cdef double MIN_MASS = 1e-12  # within the bounds; less would be rounding error
cdef double LOG_ROOT_2PI = 0.9189385332046727


cdef struct Block:
    Py_ssize_t n_columns, n_given, n_components
    const Py_ssize_t* columns
    const double* log_weights
    const double* starts  # the weight of the components before each
    const double* whitening  # component, row, column; lower triangular
    const double* offsets  # component, row
    const double* log_slopes  # component, row


cdef struct Batch:
    Mode mode
    double* Z
    Py_ssize_t z_stride
    double* U
    Py_ssize_t u_stride
    double* log_density
    const double* bounds  # column, side
    double* work


cdef struct State:  # of a batch, part of the way through a block's columns
    double* log_weight  # component, row
    double* weight  # the same, relative to the row's largest
    double* shift
    double* spare
    double* z  # column, row
    double[BATCH] top  # the log of each row's largest weight
    double[BATCH] total


cdef inline double slope_of(
    const Block* block, Py_ssize_t k, Py_ssize_t j
) noexcept nogil:
    return block.whitening[(k * block.n_columns + j) * block.n_columns + j]


cdef inline Py_ssize_t pick(
    const double* weight, Py_ssize_t size, double level
) noexcept nogil:
    cdef Py_ssize_t k, picked = 0
    for k in range(size - 1):
        level -= weight[k * BATCH]
        picked += level > 0
    return picked


cdef inline void draw(
    const Block* block, Py_ssize_t k, const double* noise, double* row, double* z
) noexcept nogil:
    """Fill the row's modelled columns from component k, by forward substitution."""
    cdef Py_ssize_t i, j, d = block.n_columns
    cdef double t
    for j in range(d):
        if j >= block.n_given:
            t = noise[block.columns[j]] + block.offsets[k * d + j]
            for i in range(j):
                t -= block.whitening[(k * d + j) * d + i] * z[i]
            row[block.columns[j]] = t / slope_of(block, k, j)
        z[j] = row[block.columns[j]]


cdef inline void regress(
    const Block* block, Py_ssize_t j, const double* z, double* shift, Py_ssize_t count
) noexcept nogil:
    """Each component's shift for column j, given the columns before it."""
    cdef Py_ssize_t k, i, row, d = block.n_columns
    cdef double[BATCH] total
    cdef double factor
    for k in range(block.n_components):
        for row in range(count):
            total[row] = -block.offsets[k * d + j]
        for i in range(j):
            factor = block.whitening[(k * d + j) * d + i]
            for row in range(count):
                total[row] += factor * z[i * BATCH + row]
        for row in range(count):
            shift[k * BATCH + row] = total[row]


cdef inline void observe(
    const Block* block, Py_ssize_t j, const double* z, const double* shift,
    double* log_weight, Py_ssize_t count,
) noexcept nogil:
    """Multiply each component's weight by its density at column j."""
    cdef Py_ssize_t k, row, d = block.n_columns
    cdef double slope, constant, t
    for k in range(block.n_components):
        slope = block.whitening[(k * d + j) * d + j]
        constant = block.log_slopes[k * d + j] - LOG_ROOT_2PI
        for row in range(count):
            t = slope * z[j * BATCH + row] + shift[k * BATCH + row]
            log_weight[k * BATCH + row] += constant - 0.5 * t * t


cdef inline void weigh(
    const Block* block, State* state, Py_ssize_t count
) noexcept nogil:
    exponentiate(
        block.n_components, state.log_weight, state.weight, state.top, state.total,
        count,
    )


cdef inline void cdf_at(
    const Block* block, Py_ssize_t j, const State* state, const double* z, double* cdf,
    Py_ssize_t count,
) noexcept nogil:
    """Each row's conditional CDF of column j, at its own z."""
    cdef Py_ssize_t k, row
    cdef double[BATCH] mass
    cdef double slope, t
    for row in range(count):
        mass[row] = 0
    for k in range(block.n_components):
        slope = slope_of(block, k, j)
        for row in range(count):
            t = slope * z[row] + state.shift[k * BATCH + row]
            mass[row] += state.weight[k * BATCH + row] * normal_cdf(t)
    for row in range(count):
        cdf[row] = mass[row] / state.total[row]


cdef inline void cdf_at_bound(
    const Block* block, Py_ssize_t j, const State* state, double bound, double* cdf,
    Py_ssize_t count,
) noexcept nogil:
    cdef double[BATCH] z
    cdef Py_ssize_t row
    for row in range(count):
        z[row], cdf[row] = bound, bound > 0
    if -INFINITY < bound < INFINITY:
        cdf_at(block, j, state, z, cdf, count)


cdef inline double solve(
    const Block* block, Py_ssize_t j, State* state, Py_ssize_t row, double level
) noexcept nogil:
    """One row's conditional quantile, from the components that matter to it."""
    cdef Py_ssize_t k, size = 0, most = block.n_components
    cdef double share = 1 / state.total[row]
    cdef Conditional mixture = Conditional(
        0, state.spare, state.spare + most, state.spare + 2 * most
    )
    for k in range(most):
        mixture.weight[size] = state.weight[k * BATCH + row] * share
        mixture.slope[size] = slope_of(block, k, j)
        mixture.shift[size] = state.shift[k * BATCH + row]
        size += state.weight[k * BATCH + row] > NEGLIGIBLE
    mixture.size = size
    return quantile(&mixture, level)


cdef inline void convert(
    const Block* block, Py_ssize_t j, State* state, Batch* batch, Py_ssize_t count
) noexcept nogil:
    """Renormalise column j within its bounds, and map it as the mode says."""
    cdef Py_ssize_t column = block.columns[j], row
    cdef double low = batch.bounds[2 * column], high = batch.bounds[2 * column + 1]
    cdef double[BATCH] below, above
    cdef double* within = state.top  # which is not needed here
    cdef double mass, z
    cdef double* u
    if batch.mode == DENSITY and low == -INFINITY and high == INFINITY:
        return
    weigh(block, state, count)
    cdf_at_bound(block, j, state, low, below, count)
    cdf_at_bound(block, j, state, high, above, count)
    if batch.mode == FORWARD:
        cdf_at(block, j, state, state.z + j * BATCH, within, count)
    for row in range(count):
        mass = max(above[row] - below[row], MIN_MASS)
        u = &batch.U[row * batch.u_stride + column]
        if mass != 1:
            batch.log_density[row] -= log(mass)
        if batch.mode == FORWARD:
            u[0] = min(max((within[row] - below[row]) / mass, 0.0), 1.0)
        elif batch.mode == INVERSE:
            z = solve(block, j, state, row, below[row] + mass * u[0])
            z = min(max(z, low), high)
            batch.Z[row * batch.z_stride + column] = state.z[j * BATCH + row] = z


cdef inline void draw_rows(
    const Block* block, Py_ssize_t picks, State* state, Batch* batch, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t row, k
    cdef const double* noise
    cdef double level
    for row in range(count):
        noise = &batch.U[row * batch.u_stride]
        if block.n_given:
            level = noise[picks] * state.total[row]
            k = pick(state.weight + row, block.n_components, level)
        else:
            k = locate(block.starts, block.n_components, noise[picks])
        draw(block, k, noise, &batch.Z[row * batch.z_stride], state.z)


cdef inline void run_columns(
    const Block* block, Py_ssize_t picks, Batch* batch, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t size = block.n_components * BATCH, j, k, row
    cdef State state
    state.log_weight, state.weight = batch.work, batch.work + size
    state.shift, state.spare = batch.work + 2 * size, batch.work + 3 * size
    state.z = batch.work + 4 * size
    if batch.mode != DRAW or block.n_given:
        for k in range(block.n_components):
            for row in range(count):
                state.log_weight[k * BATCH + row] = block.log_weights[k]
    for j in range(block.n_columns):
        if 0 < j == block.n_given:  # divide by the density of the given columns
            weigh(block, &state, count)
            for row in range(count):
                batch.log_density[row] -= state.top[row] + log(state.total[row])
        if batch.mode == DRAW and j == block.n_given:
            draw_rows(block, picks, &state, batch, count)
            return
        for row in range(count):
            state.z[j * BATCH + row] = batch.Z[row * batch.z_stride + block.columns[j]]
        regress(block, j, state.z, state.shift, count)
        if j >= block.n_given:
            convert(block, j, &state, batch, count)
        observe(block, j, state.z, state.shift, state.log_weight, count)
    weigh(block, &state, count)
    for row in range(count):
        batch.log_density[row] += state.top[row] + log(state.total[row])


cdef vector_void run_block(
    const Block* block, Py_ssize_t picks, Batch* batch, Py_ssize_t count
) noexcept nogil:
    """``picks`` is the column of U that chooses this block's component in a draw."""
    if count == 1:  # a constant count compiles the loops over rows away
        run_columns(block, picks, batch, 1)
    else:
        run_columns(block, picks, batch, count)


cdef class MixtureMap:
    """Valid mixtures, each over its own columns and given earlier ones."""

    cdef list arrays  # owns what the blocks point to
    cdef const unsigned char[::1] storage
    cdef Block* blocks
    cdef const double[:, ::1] bounds
    cdef Py_ssize_t n_blocks, most_components

    def __init__(self, mixtures, bounds):
        cdef const Py_ssize_t[::1] columns
        cdef const double[::1] log_weights, starts, whitening, offsets, log_slopes
        self.arrays, self.bounds, self.n_blocks = [], bounds, len(mixtures)
        self.most_components = max([len(mixture.weights) for mixture in mixtures])
        self.storage = np.empty(len(mixtures) * sizeof(Block), dtype=np.uint8)
        self.blocks = <Block*>&self.storage[0]
        for number, mixture in enumerate(mixtures):
            arrays = (
                mixture.columns.astype(np.intp),
                np.log(mixture.weights),
                mixture.weights.cumsum() - mixture.weights,
                mixture.whitening.ravel(),
                (mixture.whitening @ mixture.means[:, :, None]).ravel(),
                np.log(mixture.whitening.diagonal(0, 1, 2)).ravel(),
            )
            self.arrays.append(arrays)
            columns, log_weights, starts, whitening, offsets, log_slopes = arrays
            self.blocks[number] = Block(
                columns.shape[0], mixture.n_given, log_weights.shape[0], &columns[0],
                &log_weights[0], &starts[0], &whitening[0], &offsets[0],
                &log_slopes[0],
            )

    def run(
        self, Mode mode, double[:, ::1] Z, double[:, ::1] U, double[::1] log_density
    ):
        """Add to the log density, and fill U from Z or Z from U, as the mode says.

        To draw, U has one more column for each block, with its uniform picks.
        """
        cdef Py_ssize_t d = self.bounds.shape[0], n_rows = Z.shape[0], start = 0, number
        cdef double[::1] work = np.empty((d + 4 * self.most_components) * BATCH)
        cdef Batch batch
        if (
            Z.shape[1] != d
            or U.shape[1] != d + (self.n_blocks if mode == DRAW else 0)
            or not n_rows == U.shape[0] == log_density.shape[0]
        ):
            raise ValueError("The rows do not match the mixtures.")
        with nogil:
            while start < n_rows:
                batch = Batch(
                    mode, &Z[start, 0], d, &U[start, 0], U.shape[1],
                    &log_density[start], &self.bounds[0, 0], &work[0],
                )
                for number in range(self.n_blocks):
                    run_block(
                        &self.blocks[number], d + number, &batch,
                        min(<Py_ssize_t>BATCH, n_rows - start),
                    )
                start += BATCH
