from libc.stdint cimport uint64_t

from ._cursor cimport Cursor, Rows

cdef enum:
    LEVELS = 3
    MAX_PLAN = 2 * LEVELS

cdef struct Plan:  # halve a cell along each of these features in turn
    int features[MAX_PLAN]
    int length


cdef class PatternFinder:
    cdef Cursor cursor
    cdef uint64_t[:, ::1] bits
    cdef int[::1] features
    cdef int[::1] levels
    cdef double[::1] means
    cdef int n_signs, n_halvings, n_rows, n_words
    cdef double weight, penalty, least_excess, best_value
    cdef Plan best

    cdef Plan find(self, Rows rows, double weight, double penalty) noexcept nogil
    cdef void list_signs(self) noexcept nogil
    cdef void fill_bits(self, Rows rows) noexcept nogil
    cdef double mean(self, int a, int b, int c) noexcept nogil
    cdef bint affordable(self, int n_halvings) noexcept nogil
    cdef void consider(self, double excess, int a, int b, int c) noexcept nogil
