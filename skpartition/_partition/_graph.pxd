from libc.stdint cimport uint64_t

cdef enum:
    UNCUT = 0  # stands for every cell that is too light to be worth a cut
    ROOT = 1
    NO_CUT = -1
    UNSEARCHED = -1

cdef struct Cell:
    uint64_t key  # a hash of the cell's sides
    double weight
    double value  # the penalised gain of the best partition known
    int first_cut
    short depth
    short effort  # the hardest that it was searched at this penalty

cdef struct Cut:
    double threshold
    double gain
    int feature
    int lower
    int upper
    int next_cut  # of the same cell

cdef int reserve(void** items, Py_ssize_t* room, Py_ssize_t n_bytes) except -1 nogil


cdef class CellGraph:
    cdef Cell* cells
    cdef Cut* cuts
    cdef int* slots
    cdef Py_ssize_t cell_room, cut_room, slot_room, n_slots
    cdef readonly int n_cells, n_cuts
    cdef readonly double penalty

    cdef int* slot(self, uint64_t key, int depth) noexcept nogil
    cdef int add_cell(self, uint64_t key, int depth, double weight) except -1 nogil
    cdef int rehash(self) except -1 nogil
    cdef int add_cut(self, int cell, Cut cut) except -1 nogil
    cdef int best_cut(self, int cell) noexcept nogil
    cdef int[::1] deepest_first(self)
    cdef int revalue(self, double penalty) except -1
