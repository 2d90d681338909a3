"""The greedy, lookahead and exact searches, as one recursion over cells.

They differ in the ``effort`` spent on a cell:

- 0 makes the most promising cut, if it promises enough, and goes on in each half;
- 1 also looks for patterns that no single cut reveals;
- each effort above that tries more cuts, judges each by searching its halves with
  less effort, and goes on in the halves of the winner;
- EXACT tries every cut, and searches every half exactly.

The ranker proposes the cuts, and its cursor scores them.
"""

cimport cython
from libc.math cimport isnan, log
from libc.stdint cimport uint64_t

from ._cursor cimport Cursor, Rows, Side, half, hash_side
from ._graph cimport NO_CUT, ROOT, UNCUT, CellGraph, Cut
from ._patterns cimport PatternFinder, Plan
from ._ranking cimport MAX_WIDTH, Candidate, Ranker

cpdef enum:
    EXACT = 100

# A cut that promises this share of the penalty often opens the way to better ones.
cdef double PATIENCE = 0.5
cdef double WORK_PER_CUT = 60


@cython.final
cdef class Explorer:
    cdef readonly Cursor cursor
    cdef readonly CellGraph graph
    cdef Ranker ranker
    cdef PatternFinder patterns
    cdef int max_cuts
    cdef double most_gain, noise, least_promise, work_limit

    def __cinit__(self, rows, rules, int max_cuts, Ranker ranker not None):
        self.ranker, self.cursor = ranker, ranker.cursor
        self.graph = CellGraph(rows.worth)
        self.patterns = PatternFinder(self.cursor)
        self.max_cuts, self.most_gain = max_cuts, rules.most_gain
        self.noise = log(rules.n_choices)  # about what the luckiest idle cut gains

    def explore(self, double penalty, int effort, double work_limit):
        """Extend the graph; past ``work_limit``, the lookahead has an effort of 1."""
        self.work_limit = work_limit
        self.least_promise = max(PATIENCE * penalty, min(self.noise, penalty))
        if penalty != self.graph.penalty:
            self.graph.revalue(penalty)
        if self.max_cuts > 0:
            with nogil:
                self.search(ROOT, Rows(0, self.cursor.order.shape[0]), effort)

    cdef int search(self, int cell, Rows rows, int effort) except -1 nogil:
        if 1 < effort < EXACT and self.cursor.work > self.work_limit:
            effort = 1
        if self.graph.cells[cell].effort >= effort:
            return 0
        if effort == EXACT:
            self.try_every_cut(cell, rows)
        else:
            self.try_promising_cuts(cell, rows, effort)
            if effort > 0:
                self.improve(cell, rows, effort)
        self.graph.cells[cell].effort = effort
        self.graph.best_cut(cell)
        return 0

    cdef int try_every_cut(self, int cell, Rows rows) except -1 nogil:
        cdef int feature, position
        cdef double threshold
        for feature in range(self.cursor.n_features):
            for position in range(self.cursor.n_cuts):
                threshold = self.cursor.threshold(
                    feature, self.cursor.sides[feature], position
                )
                if not isnan(threshold):
                    self.try_cut(cell, rows, feature, threshold, EXACT, NULL)
        return 0

    cdef int try_promising_cuts(self, int cell, Rows rows, int effort) except -1 nogil:
        cdef Candidate best[MAX_WIDTH]
        cdef int i, width = min(1 << max(effort - 1, 0), MAX_WIDTH)
        cdef int trial = effort if width == 1 else max(effort - 3, 0)
        if width == 1 and self.graph.cells[cell].effort >= 0:
            return 0
        for i in range(self.ranker.rank(rows, best, width)):
            if width > 1 or best[0].promise >= self.least_promise:
                self.try_cut(
                    cell, rows, best[i].feature, best[i].threshold, trial, NULL
                )
        return 0

    cdef int improve(self, int cell, Rows rows, int effort) except -1 nogil:
        """Look for a pattern, then search the halves of the best cut as hard."""
        cdef Plan plan
        cdef int best = self.graph.best_cut(cell)
        if self.graph.cells[cell].effort < 1 and (best == NO_CUT or cell == ROOT):
            plan = self.patterns.find(
                rows, self.graph.cells[cell].weight, self.graph.penalty
            )
            if plan.length > 0:
                self.follow(cell, rows, plan)
                best = self.graph.best_cut(cell)
        if best != NO_CUT:
            self.try_cut(
                cell, rows, self.graph.cuts[best].feature,
                self.graph.cuts[best].threshold, effort, NULL,
            )
        return 0

    cdef int follow(self, int cell, Rows rows, Plan plan) except -1 nogil:
        if plan.length == 0:
            return self.search(cell, rows, 0)
        plan.length -= 1
        cdef int feature = plan.features[plan.length]
        cdef double threshold = self.cursor.threshold(
            feature, self.cursor.sides[feature], self.cursor.n_cuts // 2
        )
        if isnan(threshold):
            return self.follow(cell, rows, plan)
        self.try_cut(cell, rows, feature, threshold, 0, &plan)
        self.graph.best_cut(cell)
        return 0

    cdef int try_cut(
        self, int cell, Rows rows, int feature, double threshold, int effort, Plan* plan
    ) except -1 nogil:
        """Add a cut to the graph, and search its halves or follow a plan in them."""
        cdef Side side = self.cursor.sides[feature]
        cdef uint64_t others = self.graph.cells[cell].key ^ hash_side(feature, side)
        cdef uint64_t keys[2]
        cdef double weights[2]
        cdef int halves[2]
        cdef int upper, depth = self.graph.cells[cell].depth + 1
        cdef bint done = plan == NULL
        cdef Py_ssize_t middle = 0
        self.cursor.spend(WORK_PER_CUT)
        for upper in range(2):
            keys[upper] = others ^ hash_side(feature, half(side, threshold, upper))
            halves[upper] = self.graph.slot(keys[upper], depth)[0]
            weights[upper] = self.graph.cells[halves[upper]].weight
            done &= self.graph.cells[halves[upper]].effort >= effort
        if not done:
            middle = self.cursor.split(rows, feature, threshold, weights)
        for upper in range(0 if done else 2):
            if (
                depth >= self.max_cuts
                or weights[upper] * self.most_gain <= self.graph.penalty
            ):
                continue  # no cut within this half can pay its penalty
            if halves[upper] == UNCUT:
                halves[upper] = self.graph.add_cell(keys[upper], depth, weights[upper])
            self.cursor.sides[feature] = half(side, threshold, upper)
            self.enter(
                halves[upper],
                Rows(middle, rows.stop) if upper else Rows(rows.start, middle),
                effort, plan,
            )
        self.cursor.sides[feature] = side
        cdef double gain = self.cursor.gain(rows, middle, side, threshold, weights)
        return self.graph.add_cut(
            cell, Cut(threshold, gain, feature, halves[0], halves[1], NO_CUT)
        )

    cdef int enter(self, int cell, Rows rows, int effort, Plan* plan) except -1 nogil:
        if plan == NULL:
            return self.search(cell, rows, effort)
        return self.follow(cell, rows, plan[0])
