from ._cursor cimport Cursor, Rows

cdef enum:
    MAX_WIDTH = 8

cdef struct Candidate:
    double promise  # the gain per cut, of this one and the best that follow it
    double threshold
    int feature


cdef class Ranker:
    cdef Cursor cursor
    cdef bint follow
    cdef int n_probes
    cdef int[::1] features
    cdef double[::1] thresholds
    cdef double[::1] below

    cdef int rank(self, Rows rows, Candidate* best, int width) noexcept nogil
    cdef void place_probes(self) noexcept nogil
    cdef void add_probe(self, int feature, double threshold) noexcept nogil
    cdef double weigh(self, Rows rows, Py_ssize_t stride) noexcept nogil
    cdef double promise(self, int probe, double total) noexcept nogil
    cdef int select(self, double total, Candidate* best, int width) noexcept nogil
