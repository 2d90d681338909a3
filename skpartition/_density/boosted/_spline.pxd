cdef inline Py_ssize_t locate(
    const double* knots, Py_ssize_t n_pieces, double value
) noexcept nogil:
    """The last of these sorted knots that is at most the value, or else the first."""
    cdef Py_ssize_t first = 0, half
    while n_pieces > 1:
        half = n_pieces // 2
        first += half * (knots[first + half] <= value)
        n_pieces -= half
    return first
