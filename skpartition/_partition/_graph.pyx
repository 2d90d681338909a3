"""The cells that a search has visited, joined by the cuts that it has tried.

Many orders of cuts lead to the same cell, so the cells form an acyclic graph, and
every partition that the search has seen is a tree within it.
"""

from libc.stdlib cimport free, realloc
from libc.string cimport memset

import numpy as np


cdef int reserve(void** items, Py_ssize_t* room, Py_ssize_t n_bytes) except -1 nogil:
    """Grow a buffer of ``room`` bytes to at least ``n_bytes``."""
    cdef void* moved
    if n_bytes > room[0]:
        moved = realloc(items[0], 2 * n_bytes)
        if moved == NULL:
            raise MemoryError("The partition search ran out of memory.")
        items[0], room[0] = moved, 2 * n_bytes
    return 0


cdef class CellGraph:
    def __cinit__(self, double weight):
        self.n_slots = 8
        self.rehash()
        self.add_cell(0, -1, 0)
        self.add_cell(0, 0, weight)

    def __dealloc__(self):
        free(self.cells)
        free(self.cuts)
        free(self.slots)

    cdef int* slot(self, uint64_t key, int depth) noexcept nogil:
        """The place of a cell's number in the hash table: UNCUT for a new cell."""
        cdef Py_ssize_t at = key & (self.n_slots - 1)
        cdef Cell* cell
        while self.slots[at] != UNCUT:
            cell = &self.cells[self.slots[at]]
            if cell.key == key and cell.depth == depth:
                break
            at = (at + 1) & (self.n_slots - 1)
        return &self.slots[at]

    cdef int add_cell(self, uint64_t key, int depth, double weight) except -1 nogil:
        cdef int cell = self.n_cells
        reserve(<void**>&self.cells, &self.cell_room, (cell + 1) * sizeof(Cell))
        self.cells[cell] = Cell(key, weight, 0, NO_CUT, depth, UNSEARCHED)
        self.slot(key, depth)[0] = cell
        self.n_cells += 1
        if 2 * self.n_cells > self.n_slots:
            self.rehash()
        return cell

    cdef int rehash(self) except -1 nogil:
        cdef int cell
        self.n_slots *= 4
        reserve(<void**>&self.slots, &self.slot_room, self.n_slots * sizeof(int))
        memset(self.slots, UNCUT, self.n_slots * sizeof(int))
        for cell in range(ROOT, self.n_cells):
            self.slot(self.cells[cell].key, self.cells[cell].depth)[0] = cell
        return 0

    cdef int add_cut(self, int cell, Cut cut) except -1 nogil:
        """Record a cut, or give a known one the halves that it has gained."""
        cdef int number = self.cells[cell].first_cut
        cdef Cut* known
        while number != NO_CUT:
            known = &self.cuts[number]
            if known.feature == cut.feature and known.threshold == cut.threshold:
                known.lower, known.upper = cut.lower, cut.upper
                return 0
            number = known.next_cut
        reserve(<void**>&self.cuts, &self.cut_room, (self.n_cuts + 1) * sizeof(Cut))
        cut.next_cut = self.cells[cell].first_cut
        self.cuts[self.n_cuts] = cut
        self.cells[cell].first_cut = self.n_cuts
        self.n_cuts += 1
        return 0

    cdef int best_cut(self, int cell) noexcept nogil:
        """Update a cell's value; return its best cut, or NO_CUT if none pays."""
        cdef int best = NO_CUT, number = self.cells[cell].first_cut
        cdef double value, best_value = 0
        cdef Cut* cut
        while number != NO_CUT:
            cut = &self.cuts[number]
            value = self.cells[cut.lower].value + self.cells[cut.upper].value
            value += cut.gain - self.penalty
            # Of orders of cuts that tie, keep the oldest, whatever the rounding.
            if value > best_value * (1 - 1e-11):
                best, best_value = number, value
            number = cut.next_cut
        self.cells[cell].value = best_value
        return best

    cdef int[::1] deepest_first(self):
        cdef short[::1] depths = np.empty(self.n_cells, np.int16)
        cdef int cell
        for cell in range(self.n_cells):
            depths[cell] = -self.cells[cell].depth
        return np.argsort(depths, kind="stable")[:self.n_cells - 1].astype(np.intc)

    cdef int revalue(self, double penalty) except -1:
        """Bring every value up to date. A new penalty calls for a new search."""
        cdef int[::1] order = self.deepest_first()
        cdef bint changed = penalty != self.penalty
        cdef Py_ssize_t i
        self.penalty = penalty
        with nogil:
            for i in range(order.shape[0]):
                self.best_cut(order[i])
                if changed:
                    self.cells[order[i]].effort = UNSEARCHED
        return 0
