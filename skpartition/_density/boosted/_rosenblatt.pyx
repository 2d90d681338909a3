"""Rosenblatt's map of Gaussian mixtures: one conditional CDF after another.

Each conditional is a mixture of univariate normals. It is cut off at its column's
bounds and renormalised, which keeps the integral exactly 1.
"""

import numpy as np
from scipy.special import ndtr

from libc.math cimport INFINITY, fabs, log, sqrt

from ..._vector cimport vector_void
from ._mixing cimport BATCH, exponentiate
from ._spline cimport locate

cdef enum:
    REACH = 12  # the normal table spans this many deviations each way
    STEPS = 64  # entries per deviation

cpdef enum Mode:
    DENSITY  # log density only
    FORWARD  # and the point in the unit cube
    INVERSE  # from the unit cube back to the row
    DRAW  # from normal noise and one uniform pick per block; no bounds

cdef double NEGLIGIBLE = 1e-11  # of the likeliest component's weight
cdef double MIN_MASS = 1e-12  # within the bounds; less would be rounding error
cdef double LOG_ROOT_2PI = 0.9189385332046727

_grid = np.arange(-REACH * STEPS, REACH * STEPS + 1) / STEPS
cdef const double[:, ::1] NORMAL = np.column_stack(
    [ndtr(_grid), np.exp(-_grid * _grid / 2 - LOG_ROOT_2PI)]
)


# The components that matter to one row: z is t = slope * z + shift deviations out.
cdef struct Conditional:
    Py_ssize_t size
    double* weight
    double* slope
    double* shift


cdef struct Block:
    Py_ssize_t n_columns, n_given, n_components
    const Py_ssize_t* columns
    const double* log_weights
    const double* starts  # the weight of the components before each
    const double* whitening  # component, row, column; lower triangular
    const double* offsets  # component, row
    const double* log_slopes  # component, row


cdef inline double mixture_cdf(
    const Conditional* mixture, double z, double* density, double* gradient
) noexcept nogil:
    """Sums Taylor series about the nearest table entries, good to 1e-13."""
    cdef double total = 0, pdf = 0, rise = 0, t, t0, e, h2, h3, bell
    cdef Py_ssize_t k, entry
    for k in range(mixture.size):
        t = mixture.slope[k] * z + mixture.shift[k]
        if not fabs(t) < REACH:
            total += mixture.weight[k] * (t > 0)
            continue
        entry = <Py_ssize_t>((t + REACH) * STEPS + 0.5)
        t0 = <double>entry / STEPS - REACH
        e, h2 = t - t0, t0 * t0 - 1
        h3, bell = t0 * (h2 - 2), mixture.weight[k] * NORMAL[entry, 1]
        total += mixture.weight[k] * NORMAL[entry, 0]
        total += bell * e * (1 - e * (t0 * 0.5 - e * (h2 - e * h3 * 0.25) * (1.0 / 6)))
        bell *= mixture.slope[k] * (1 - e * (t0 - e * h2 * 0.5))
        pdf += bell
        rise -= bell * t * mixture.slope[k]
    density[0], gradient[0] = pdf, rise
    return total


cdef inline double cdf(const Conditional* mixture, double z) noexcept nogil:
    cdef double density, gradient
    if fabs(z) == INFINITY:
        return z > 0
    return mixture_cdf(mixture, z, &density, &gradient)


cdef double quantile(const Conditional* mixture, double level) noexcept nogil:
    """Halley's method in a bracket, from the mean of the components' quantiles."""
    level = min(max(level, 1e-30), 1 - 1e-16)
    # The normal quantile to 3e-3 (Abramowitz and Stegun, 26.2.22).
    cdef double t = sqrt(-2 * log(min(level, 1 - level)))
    t -= (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t))
    t = t if level > 0.5 else -t
    cdef double low = INFINITY, high = -INFINITY, z = 0, sharpness = 0
    cdef double own, deviation, excess, density, gradient, step
    cdef Py_ssize_t k, _iteration
    for k in range(mixture.size):
        deviation = 1 / mixture.slope[k]
        own = (t - mixture.shift[k]) * deviation
        low, high = min(low, own - deviation), max(high, own + deviation)
        z += mixture.weight[k] * own
        sharpness += mixture.weight[k] * mixture.slope[k]
    for _iteration in range(100):
        excess = mixture_cdf(mixture, z, &density, &gradient) - level
        if excess > 0:
            high = z
        else:
            low = z
        step = excess / density
        step /= min(max(1 - 0.5 * step * gradient / density, 0.5), 2.0)
        if fabs(step) * sharpness < 5e-4:  # the error left is of the step's cube
            return z - step
        z = z - step if low < z - step < high else 0.5 * (low + high)
    return z


cdef vector_void regress(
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


cdef vector_void observe(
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


cdef vector_void weigh(
    Py_ssize_t n_components, const double* log_weight, double* weight, double* top,
    double* total, Py_ssize_t count,
) noexcept nogil:
    exponentiate(n_components, log_weight, weight, top, total, count)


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
        cdef Py_ssize_t d = self.bounds.shape[0], n_rows = Z.shape[0], batch, number
        cdef double[::1] work = np.empty((d + 4 * self.most_components) * BATCH)
        if (
            Z.shape[1] != d
            or U.shape[1] != d + (self.n_blocks if mode == DRAW else 0)
            or not n_rows == U.shape[0] == log_density.shape[0]
        ):
            raise ValueError("The rows do not match the mixtures.")
        with nogil:
            for batch in range((n_rows + BATCH - 1) // BATCH):
                for number in range(self.n_blocks):
                    self.run_block(
                        mode, number, &Z[batch * BATCH, 0], &U[batch * BATCH, 0],
                        U.shape[1], &log_density[batch * BATCH], &work[0],
                        min(<Py_ssize_t>BATCH, n_rows - batch * BATCH),
                    )

    cdef void run_block(
        self, Mode mode, Py_ssize_t number, double* Z, double* U, Py_ssize_t u_stride,
        double* log_density, double* work, Py_ssize_t count,
    ) noexcept nogil:
        cdef const Block* block = &self.blocks[number]
        cdef Py_ssize_t d = self.bounds.shape[0], size = block.n_components
        cdef Py_ssize_t last = block.n_columns - 1, j, k, row, column
        cdef double* log_weight = work
        cdef double* weight = work + size * BATCH
        cdef double* shift = work + 2 * size * BATCH
        cdef double* spare = work + 3 * size * BATCH
        cdef double* z = work + 4 * size * BATCH
        cdef Conditional mixture = Conditional(0, spare, spare + size, spare + 2 * size)
        cdef double[BATCH] top, total
        cdef double low, high, level
        cdef bint needs_cdf
        for k in range(0 if mode == DRAW and block.n_given == 0 else size):
            for row in range(count):
                log_weight[k * BATCH + row] = block.log_weights[k]
        for j in range(last + 1):
            if mode == DRAW and j == block.n_given:
                if j > 0:
                    weigh(size, log_weight, weight, top, total, count)
                for row in range(count):
                    level = U[row * u_stride + d + number]
                    if j > 0:
                        k = pick(weight + row, size, level * total[row])
                    else:
                        k = locate(block.starts, size, level)
                    draw(block, k, &U[row * u_stride], &Z[row * d], z)
                return
            column = block.columns[j]
            low, high = self.bounds[column, 0], self.bounds[column, 1]
            needs_cdf = j >= block.n_given and (
                mode == FORWARD or mode == INVERSE or low > -INFINITY or high < INFINITY
            )
            regress(block, j, z, shift, count)
            if needs_cdf or 0 < j == block.n_given:
                weigh(size, log_weight, weight, top, total, count)
            for row in range(count):
                if 0 < j == block.n_given:
                    log_density[row] -= top[row] + log(total[row])
                if needs_cdf:
                    gather(&mixture, block, j, weight + row, shift + row, total[row])
                    log_density[row] += convert(
                        &mixture, mode, low, high, &Z[row * d + column],
                        &U[row * u_stride + column],
                    )
                z[j * BATCH + row] = Z[row * d + column]
            observe(block, j, z, shift, log_weight, count)
        weigh(size, log_weight, weight, top, total, count)
        for row in range(count):
            log_density[row] += top[row] + log(total[row])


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


cdef inline void gather(
    Conditional* mixture, const Block* block, Py_ssize_t j, const double* weight,
    const double* shift, double total,
) noexcept nogil:
    cdef Py_ssize_t k, size = 0
    cdef double inverse_total = 1 / total
    for k in range(block.n_components):
        mixture.weight[size] = weight[k * BATCH] * inverse_total
        mixture.slope[size] = slope_of(block, k, j)
        mixture.shift[size] = shift[k * BATCH]
        size += weight[k * BATCH] > NEGLIGIBLE
    mixture.size = size


cdef inline double convert(
    const Conditional* mixture, Mode mode, double low, double high, double* z, double* u
) noexcept nogil:
    """Map one value to or from the unit interval; return the bounds' log factor."""
    cdef double below = cdf(mixture, low)
    cdef double mass = max(cdf(mixture, high) - below, MIN_MASS)
    if mode == FORWARD:
        u[0] = min(max((cdf(mixture, z[0]) - below) / mass, 0.0), 1.0)
    elif mode == INVERSE:
        z[0] = min(max(quantile(mixture, below + u[0] * mass), low), high)
    return 0 if mass == 1 else -log(mass)
