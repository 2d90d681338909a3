"""Rosenblatt's map of Gaussian mixtures: one conditional CDF after another.

Each conditional is a mixture of univariate normals. It is cut off at its column's
bounds and renormalised, which keeps the integral exactly 1. A category's
conditional is a mixture of tables. The earlier columns may correct either.
"""

import numpy as np

from libc.math cimport INFINITY, isnan, log

from ..._partition._forest cimport PackedForest
from ..._vector cimport vector_void
from ._conditional cimport Conditional, normal_cdf, quantile
from ._correction cimport Correction, Predictor, adjust, correct, uncorrect
from ._mixing cimport BATCH, LOG_ROOT_2PI, exponentiate
from ._regression cimport (
    Placed, Regression, averaged_quantile, log_average, place, regression_cdf
)
from ._spline cimport locate

cpdef enum Mode:
    DENSITY  # log density only
    FORWARD  # and the point in the unit cube, before any correction
    CONDITIONAL  # column by column: draw the missing values, and score those wanted
    DRAW  # from normal noise and one uniform pick per block; no bounds or corrections

cdef double NEGLIGIBLE = 1e-9  # of the likeliest component's weight
cdef double MIN_MASS = 1e-12  # within the bounds; less would be rounding error


cdef struct Block:
    Py_ssize_t n_columns, n_given, n_components
    const Py_ssize_t* columns
    const double* log_weights
    const double* starts  # the weight of the components before each
    const double* whitening  # component, row, column; lower triangular
    const double* offsets  # component, row
    const double* log_slopes  # component, row
    Py_ssize_t n_labels  # categories
    const Py_ssize_t* labels
    const Py_ssize_t* label_places  # how many of the columns come before each
    const Py_ssize_t* first_levels  # of each category, and then their number
    const double* table  # level, component
    const double* log_table


cdef struct Batch:
    Mode mode
    bint monotone  # whether the inverse must undo the forward map, or only give draws
    double* Z
    Py_ssize_t z_stride
    double* U
    Py_ssize_t u_stride
    double* log_density
    const unsigned char* wanted  # row, column: the values to score; or NULL
    double* log_ratios  # row, column: the log factor from bounds and the correction
    double* log_terms  # row, column: the conditional log density; or NULL
    const double* bounds  # column, side
    const Correction* corrections  # one for each column
    double* classes  # for each row, every class's cumulative probability; or NULL
    Py_ssize_t classes_stride
    double* work
    double* cumulative  # row, edge: of the column in hand
    double* factors  # row, class


cdef struct State:  # of a batch, part of the way through a block's columns
    double* log_weight  # component, row
    double* weight  # the same, relative to the row's largest
    double* shift
    double* spare
    double* alive  # the components that some row has a weight for
    Py_ssize_t n_alive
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
    for j in range(block.n_labels):
        t, row[block.labels[j]] = normal_cdf(noise[block.labels[j]]), 0
        for i in range(block.first_levels[j], block.first_levels[j + 1] - 1):
            t -= block.table[i * block.n_components + k]
            row[block.labels[j]] += t > 0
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


cdef inline void find_alive(
    const Block* block, State* state, Py_ssize_t count
) noexcept nogil:
    """Negligible weights become 0, so that no row's result depends on its batch."""
    cdef Py_ssize_t k, row, n_rows
    cdef double weight
    state.n_alive = 0
    for k in range(block.n_components):
        n_rows = 0
        for row in range(count):
            weight = state.weight[k * BATCH + row]
            state.weight[k * BATCH + row] = weight if weight > NEGLIGIBLE else 0
            n_rows += weight > NEGLIGIBLE
        state.alive[state.n_alive] = k
        state.n_alive += n_rows > 0


cdef inline void cdf_at(
    const Block* block, Py_ssize_t j, const State* state, const double* z, double* cdf,
    Py_ssize_t count,
) noexcept nogil:
    """Each row's conditional CDF of column j, at its own z."""
    cdef Py_ssize_t i, k, row
    cdef double[BATCH] mass
    cdef double slope, t
    for row in range(count):
        mass[row] = 0
    for i in range(state.n_alive):
        k = <Py_ssize_t>state.alive[i]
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


cdef inline void log_pdf_at(
    const Block* block, Py_ssize_t j, State* state, double* log_pdf, Py_ssize_t count
) noexcept nogil:
    """Each row's conditional log density of column j, which holds in far tails too."""
    cdef double[BATCH] top, total
    cdef Py_ssize_t k, row
    for k in range(block.n_components):
        for row in range(count):
            state.spare[k * BATCH + row] = state.log_weight[k * BATCH + row]
    observe(block, j, state.z, state.shift, state.spare, count)
    exponentiate(block.n_components, state.spare, state.spare, top, total, count)
    for row in range(count):
        log_pdf[row] = top[row] - state.top[row] + log(total[row] / state.total[row])


cdef inline Conditional law_of(
    const Block* block, Py_ssize_t j, State* state, Py_ssize_t row
) noexcept nogil:
    """One row's conditional law, from the components that matter to it."""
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
    return mixture


cdef inline double scatter(
    const Block* block, Py_ssize_t j, const State* state, Py_ssize_t row, double level
) noexcept nogil:
    """A quicker draw: the level picks a component, and the rest of it a quantile."""
    cdef Py_ssize_t k = 0
    cdef double whole = 1, slope
    level *= state.total[row]
    while k < block.n_components - 1 and level >= state.weight[k * BATCH + row]:
        level -= state.weight[k * BATCH + row]
        k += 1
    slope = slope_of(block, k, j)
    cdef Conditional one = Conditional(1, &whole, &slope, &state.shift[k * BATCH + row])
    return quantile(&one, level / max(state.weight[k * BATCH + row], 1e-300))


cdef inline void report(
    Batch* batch, const Correction* correction, Py_ssize_t column, Py_ssize_t row,
    double log_ratio, double log_mixture,
) noexcept nogil:
    cdef Py_ssize_t i, n_edges = correction.n_classes + 1
    cdef Py_ssize_t cell = row * batch.z_stride + column
    batch.log_density[row] += log_ratio
    if batch.wanted != NULL and batch.wanted[cell]:
        batch.log_ratios[cell] = log_ratio
        if batch.log_terms != NULL:
            batch.log_terms[cell] = log_mixture + log_ratio
    for i in range(n_edges * (batch.classes != NULL and correction.n_classes > 0)):
        batch.classes[row * batch.classes_stride + correction.offset + i] = (
            batch.cumulative[row * n_edges + i]
        )


cdef inline bint is_scored(
    const Batch* batch, Py_ssize_t column, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t row
    cdef bint wanted = batch.mode != CONDITIONAL
    for row in range(count * (batch.wanted != NULL)):
        wanted |= batch.wanted[row * batch.z_stride + column]
    return wanted


cdef inline bint is_drawn(
    const Batch* batch, Py_ssize_t column, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t row
    cdef bint missing = False
    for row in range(count * (batch.mode == CONDITIONAL)):
        missing |= isnan(batch.Z[row * batch.z_stride + column]) != 0
    return missing


cdef inline void convert(
    const Block* block, Py_ssize_t j, State* state, Batch* batch, Py_ssize_t count
) noexcept nogil:
    """Renormalise column j within its bounds, and map it as the mode says."""
    cdef Py_ssize_t column = block.columns[j], row, i
    cdef const Correction* correction = &batch.corrections[column]
    cdef Py_ssize_t n_classes = correction.n_classes, n_edges = n_classes + 1
    cdef double low = batch.bounds[2 * column], high = batch.bounds[2 * column + 1]
    cdef const Regression* regression = &correction.regression
    cdef double[BATCH] below, mass, within, edge, log_pdf
    cdef Placed[BATCH] placed
    cdef Conditional law
    cdef double[2 * BATCH] shape
    cdef double z, level, log_ratio, pdf, share = regression.share
    cdef bint plain = low == -INFINITY and high == INFINITY and not correction.is_active
    cdef bint draws = is_drawn(batch, column, count)
    cdef bint scores = is_scored(batch, column, count) and (
        not plain or batch.mode == FORWARD or batch.log_terms != NULL
    )
    if not (draws or scores):
        return
    weigh(block, state, count)
    find_alive(block, state, count)
    cdf_at_bound(block, j, state, low, below, count)
    cdf_at_bound(block, j, state, high, mass, count)
    for row in range(count):
        mass[row] = max(mass[row] - below[row], MIN_MASS)
        within[row] = log_pdf[row] = 0
    for row in range(count * (share > 0)):
        placed[row] = place(regression, batch.Z + row * batch.z_stride)
    for i in range(n_edges * (n_classes > 0)):
        cdf_at_bound(block, j, state, correction.edges[i], edge, count)
        for row in range(count):
            level = min(max((edge[row] - below[row]) / mass[row], 0.0), 1.0)
            if share:
                z = correction.edges[i]
                level *= 1 - share
                level += share * regression_cdf(regression, &placed[row], z, &pdf)
            batch.cumulative[row * n_edges + i] = level
    adjust(
        correction, batch.Z, batch.z_stride, count, shape, batch.factors,
        batch.cumulative,
    )
    for row in range(count * draws):
        if not isnan(state.z[j * BATCH + row]):
            continue
        level = uncorrect(
            correction, shape + 2 * row, batch.factors + row * n_classes,
            batch.cumulative + row * n_edges, batch.U[row * batch.u_stride + column],
        )
        if plain and not batch.monotone:
            z = scatter(block, j, state, row, level)
        elif share:
            law = law_of(block, j, state, row)
            z = averaged_quantile(
                regression, &placed[row], &law, below[row], mass[row], level
            )
        else:
            law = law_of(block, j, state, row)
            z = quantile(&law, below[row] + mass[row] * level)
        z = min(max(z, low), high)
        batch.Z[row * batch.z_stride + column] = state.z[j * BATCH + row] = z
    if not scores:
        return
    if share or batch.log_terms != NULL:
        log_pdf_at(block, j, state, log_pdf, count)
    if batch.mode == FORWARD or correction.shape.is_used:
        cdf_at(block, j, state, state.z + j * BATCH, within, count)
    for row in range(count):
        level = min(max((within[row] - below[row]) / mass[row], 0.0), 1.0)
        z = state.z[j * BATCH + row]
        log_ratio = -log(mass[row]) if mass[row] != 1 else 0
        if share:
            level += share * (regression_cdf(regression, &placed[row], z, &pdf) - level)
            log_ratio += log_average(regression, pdf, log_pdf[row] + log_ratio)
        log_ratio += correct(
            correction, shape + 2 * row, batch.factors + row * n_classes, level, z
        )
        report(batch, correction, column, row, log_ratio, log_pdf[row])
        if batch.mode == FORWARD:
            batch.U[row * batch.u_stride + column] = level


cdef inline void convert_label(
    const Block* block, Py_ssize_t j, State* state, Batch* batch, Py_ssize_t count
) noexcept nogil:
    """Correct category j's probabilities, and score or draw it as the mode says."""
    cdef Py_ssize_t column = block.labels[j], row, i, k
    cdef const Correction* correction = &batch.corrections[column]
    cdef Py_ssize_t n_levels = block.first_levels[j + 1] - block.first_levels[j]
    cdef double[BATCH] mass
    cdef double[2 * BATCH] shape
    cdef double share
    cdef double* cumulative
    cdef double* factors
    cdef double* code
    cdef bint scores = is_scored(batch, column, count) and (
        correction.is_active or batch.log_terms != NULL
    )
    if not (scores or is_drawn(batch, column, count)):
        return
    weigh(block, state, count)
    for row in range(count):
        mass[row] = batch.cumulative[row * (n_levels + 1)] = 0
    for i in range(n_levels):
        for k in range(block.n_components):
            share = block.table[(block.first_levels[j] + i) * block.n_components + k]
            for row in range(count):
                mass[row] += share * state.weight[k * BATCH + row]
        for row in range(count):
            share = mass[row] / state.total[row]
            batch.cumulative[row * (n_levels + 1) + i + 1] = share
    adjust(
        correction, batch.Z, batch.z_stride, count, shape, batch.factors,
        batch.cumulative,
    )
    for row in range(count):
        cumulative = batch.cumulative + row * (n_levels + 1)
        factors = batch.factors + row * correction.n_classes
        code = &batch.Z[row * batch.z_stride + column]
        if batch.mode == CONDITIONAL and isnan(code[0]):
            share = batch.U[row * batch.u_stride + column]
            share = uncorrect(correction, shape, factors, cumulative, share)
            code[0] = locate(cumulative, n_levels, share)
        if scores:
            i = <Py_ssize_t>min(code[0] + 0.5, n_levels - 1.0) if code[0] > 0 else 0
            report(
                batch, correction, column, row,
                correct(correction, shape, factors, 0, i),
                log(cumulative[i + 1] - cumulative[i]),
            )


cdef inline void observe_label(
    const Block* block, Py_ssize_t j, State* state, Batch* batch, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t first = block.first_levels[j], row, k
    cdef double code, last = block.first_levels[j + 1] - first - 1
    cdef Py_ssize_t[BATCH] start
    for row in range(count):
        code = batch.Z[row * batch.z_stride + block.labels[j]] + 0.5
        code = min(code, last) if code > 0 else 0  # no value may read past the table
        start[row] = (first + <Py_ssize_t>code) * block.n_components
    for k in range(block.n_components):
        for row in range(count):
            state.log_weight[k * BATCH + row] += block.log_table[start[row] + k]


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


cdef inline Py_ssize_t count_needed(
    const Block* block, const Batch* batch, Py_ssize_t count
) noexcept nogil:
    """How many of the numbers are, or come before, a value to score or to draw."""
    cdef Py_ssize_t j, column, n_needed = 0
    for j in range(block.n_labels):
        column = block.labels[j]
        if is_scored(batch, column, count) or is_drawn(batch, column, count):
            n_needed = block.label_places[j]
    for j in reversed(range(n_needed, block.n_columns)):
        column = block.columns[j]
        if is_scored(batch, column, count) or is_drawn(batch, column, count):
            return j + 1
    return n_needed


cdef inline void run_columns(
    const Block* block, Py_ssize_t picks, Batch* batch, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t size = block.n_components * BATCH, j, k, row
    cdef Py_ssize_t n_columns = count_needed(block, batch, count), label = 0
    cdef State state
    state.log_weight, state.weight = batch.work, batch.work + size
    state.shift, state.spare = batch.work + 2 * size, batch.work + 3 * size
    state.alive, state.z = batch.work + 4 * size, batch.work + 5 * size
    if batch.mode == DRAW and not block.n_given:
        draw_rows(block, picks, &state, batch, count)
        return
    for k in range(block.n_components):
        for row in range(count):
            state.log_weight[k * BATCH + row] = block.log_weights[k]
    for j in range(n_columns + 1):
        while label < block.n_labels and block.label_places[label] == j:
            convert_label(block, label, &state, batch, count)
            observe_label(block, label, &state, batch, count)
            label += 1
        if j == n_columns:
            break
        if 0 < j == block.n_given and batch.mode != CONDITIONAL:  # to divide by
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
    if batch.mode == CONDITIONAL:
        return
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


cdef const void* address(array, list owner) except? NULL:
    """Where a C-ordered array's values are. ``owner`` keeps them alive."""
    owner.append(array)
    return <const void*><size_t>array.ctypes.data


cdef class MixtureMap:
    """Valid mixtures, each over its own columns and given earlier ones."""

    cdef list arrays  # owns what the blocks and the corrections point to
    cdef Block* blocks
    cdef Correction* corrections
    cdef const double[:, ::1] bounds
    cdef Py_ssize_t n_blocks, most_components, most_classes, n_class_edges

    def __init__(self, mixtures, corrections, bounds):
        self.arrays, self.bounds, self.n_blocks = [], bounds, len(mixtures)
        self.most_components = max([len(mixture.weights) for mixture in mixtures])
        storage = np.empty(len(mixtures) * sizeof(Block), dtype=np.uint8)
        self.blocks = <Block*>address(storage, self.arrays)
        storage = np.zeros(len(bounds) * sizeof(Correction), dtype=np.uint8)
        self.corrections = <Correction*>address(storage, self.arrays)
        for number, mixture in enumerate(mixtures):
            self.add_block(&self.blocks[number], mixture)
        for correction in corrections:
            self.add_correction(&self.corrections[correction.column], correction)

    cdef const double* floats(self, array) except? NULL:
        return <const double*>address(np.ascontiguousarray(array, float), self.arrays)

    cdef const Py_ssize_t* indices(self, array) except? NULL:
        return <const Py_ssize_t*>address(np.array(array, np.intp), self.arrays)

    cdef int add_block(self, Block* block, mixture) except -1:
        block.n_columns, block.n_given = len(mixture.columns), mixture.n_given
        block.n_components, block.n_labels = len(mixture.weights), len(mixture.labels)
        block.columns = self.indices(mixture.columns)
        block.log_weights = self.floats(np.log(mixture.weights))
        block.starts = self.floats(mixture.weights.cumsum() - mixture.weights)
        block.whitening = self.floats(mixture.whitening)
        block.offsets = self.floats(mixture.whitening @ mixture.means[:, :, None])
        block.log_slopes = self.floats(np.log(mixture.whitening.diagonal(0, 1, 2)))
        block.labels = self.indices(mixture.labels)
        block.label_places = self.indices(mixture.numbers_before)
        block.first_levels = self.indices(np.cumsum([0, *mixture.sizes]))
        block.table = self.floats(mixture.table.T)
        block.log_table = self.floats(np.log(mixture.table.T))
        self.most_classes = mixture.sizes.max(initial=self.most_classes)
        return 0

    cdef int add_correction(self, Correction* target, correction) except -1:
        target.is_active, target.n_classes = True, correction.n_classes
        target.edges = self.floats(np.r_[-np.inf, correction.edges, np.inf])
        target.limits = self.floats(correction.limits)
        self.add_predictor(&target.shape, correction.shape_terms, correction.shape)
        self.add_predictor(&target.odds, correction.odds_terms, correction.odds)
        target.offset = self.n_class_edges
        self.n_class_edges += target.n_classes + (target.n_classes > 0)
        self.most_classes = max(self.most_classes, target.n_classes)
        if correction.regression:
            self.add_regression(&target.regression, correction.regression)
        return 0

    cdef int add_predictor(self, Predictor* target, terms, forest) except -1:
        cdef PackedForest packed = forest.packed
        self.arrays.append(packed)
        target.is_used, target.forest = bool(terms or forest.trees), packed.forest
        if terms:
            target.n_curves = len(terms.sizes)
            target.n_outputs = terms.values.shape[1]
            target.features = self.indices(terms.features)
            target.starts = self.indices(np.cumsum([0, *terms.sizes]))
            target.knots = self.floats(terms.knots)
            target.values = self.floats(terms.values)
        return 0

    cdef int add_regression(self, Regression* target, regression) except -1:
        target.share, target.n_curves = regression.share, len(regression.curves)
        target.features = self.indices(regression.features)
        sizes = [curve.shape[1] for curve in regression.curves]
        target.starts = self.indices(np.cumsum([0, *sizes]))
        knots, values = np.hstack(regression.curves)
        target.knots, target.values = self.floats(knots), self.floats(values)
        weights, means, deviations = regression.noise
        target.noise = Conditional(
            len(weights), <double*>self.floats(weights),
            <double*>self.floats(1 / deviations),
            <double*>self.floats(-means / deviations),
        )
        return 0

    def run(
        self, Mode mode, double[:, ::1] Z, double[:, ::1] U, double[::1] log_density,
        double[:, ::1] classes=None, bint monotone=True,
        const unsigned char[:, ::1] wanted=None, double[:, ::1] log_ratios=None,
        double[:, ::1] log_terms=None,
    ):
        """Add to the log density, and fill U from Z or Z from U, as the mode says.

        To draw, U has one more column for each block, with its uniform picks.
        ``classes`` gets each correction's cumulative probabilities, from 0 to 1.
        ``log_ratios`` and ``log_terms`` get the scores of the ``wanted`` values.
        """
        cdef Py_ssize_t d = self.bounds.shape[0], n_rows = Z.shape[0], start = 0, number
        cdef Py_ssize_t size = (d + 5 * self.most_components) * BATCH
        cdef Py_ssize_t class_size = (self.most_classes + 1) * BATCH
        cdef double[::1] work = np.empty(size + 2 * class_size)
        cdef bint fills = classes is not None and self.n_class_edges > 0
        cdef Batch batch
        if (
            Z.shape[1] != d
            or U.shape[1] != d + (self.n_blocks if mode == DRAW else 0)
            or not n_rows == U.shape[0] == log_density.shape[0]
            or (wanted is not None and np.shape(wanted) != (n_rows, d))
            or (wanted is not None and np.shape(log_ratios) != (n_rows, d))
            or (log_terms is not None and np.shape(log_terms) != (n_rows, d))
            or (fills and classes.shape[0] != n_rows)
            or (fills and classes.shape[1] != self.n_class_edges)
        ):
            raise ValueError("The rows do not match the mixtures.")
        with nogil:
            while start < n_rows:
                batch = Batch(
                    mode, monotone, &Z[start, 0], d, &U[start, 0], U.shape[1],
                    &log_density[start], NULL, NULL, NULL, &self.bounds[0, 0],
                    self.corrections, NULL, self.n_class_edges,
                    &work[0], &work[size], &work[size + class_size],
                )
                if wanted is not None:
                    batch.wanted = &wanted[start, 0]
                    batch.log_ratios = &log_ratios[start, 0]
                if log_terms is not None:
                    batch.log_terms = &log_terms[start, 0]
                if fills:
                    batch.classes = &classes[start, 0]
                for number in range(self.n_blocks):
                    run_block(
                        &self.blocks[number], d + number, &batch,
                        min(<Py_ssize_t>BATCH, n_rows - start),
                    )
                start += BATCH
