from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef struct Side:
    double low
    double high
    int cuts_left

cdef struct Rows:
    Py_ssize_t start
    Py_ssize_t stop


cdef class Cursor:
    cdef const double[:, ::1] X
    cdef const double[::1] weights
    cdef double unit
    cdef Py_ssize_t[::1] order
    cdef Py_ssize_t[::1] spare
    cdef Side* sides
    cdef const double[:, ::1] core
    cdef const double[::1] step
    cdef const double[::1] anchor
    cdef int n_features, n_cuts
    cdef readonly double work
    cdef double next_pause

    cdef double threshold(self, int feature, Side side, int position) noexcept nogil
    cdef Py_ssize_t split(
        self, Rows rows, int feature, double threshold, double* weights
    ) noexcept nogil
    cdef double gain(
        self, Rows rows, Py_ssize_t middle, Side side, double threshold,
        const double* weights,
    ) noexcept nogil
    cdef int spend(self, double work) except -1 nogil


cdef inline Side half(Side side, double threshold, bint upper) noexcept nogil:
    if upper:
        return Side(threshold, side.high, side.cuts_left - 1)
    return Side(side.low, threshold, side.cuts_left - 1)


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef double cut_gain(
    Side side, double threshold, double lower, double upper
) noexcept nogil
cdef uint64_t hash_side(int feature, Side side) noexcept nogil
