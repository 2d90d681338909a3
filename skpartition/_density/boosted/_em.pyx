"""The passes of an EM step that lie between its two matrix products."""

from libc.math cimport INFINITY, log

from ..._vector cimport exp_negative, vector_void

cdef enum:
    BATCH = 64

cdef double NEGLIGIBLE = -40  # smaller shares become denormal, which slows BLAS


cdef vector_void multiply(
    const double* a, const double* b, double* product, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        product[i] = a[i] * b[i]


def expand(const double[:, ::1] Z, Py_ssize_t start, double[:, ::1] products):
    """Fill each column of ``products`` with the lower triangle of z z', row by row.

    The z are the columns of Z from ``start`` on.
    """
    cdef Py_ssize_t i, j, term = 0, count = products.shape[1]
    with nogil:
        for i in range(Z.shape[0]):
            for j in range(i + 1):
                multiply(&Z[i, start], &Z[j, start], &products[term, 0], count)
                term += 1


cdef vector_void share_batch(
    double* scores, Py_ssize_t n_components, Py_ssize_t stride, const double* weights,
    double* log_density, Py_ssize_t count,
) noexcept nogil:
    cdef double[BATCH] top, total
    cdef double relative
    cdef Py_ssize_t k, i
    for i in range(count):
        top[i], total[i] = -INFINITY, 0
    for k in range(n_components):
        for i in range(count):
            top[i] = max(top[i], scores[k * stride + i])
    for k in range(n_components):
        for i in range(count):
            relative = scores[k * stride + i] - top[i]
            relative = exp_negative(relative) if relative > NEGLIGIBLE else 0
            scores[k * stride + i] = relative
            total[i] += relative
    for i in range(count):
        log_density[i] = top[i] + log(total[i])
    for i in range(count):
        total[i] = weights[i] / total[i]
    for k in range(n_components):
        for i in range(count):
            scores[k * stride + i] *= total[i]


def share_rows(
    double[:, ::1] scores, const double[::1] weights, double[::1] log_density
):
    """Turn log joint densities (component by row) into shares of each row's weight."""
    cdef Py_ssize_t n_rows = scores.shape[1], batch, start
    with nogil:
        for batch in range((n_rows + BATCH - 1) // BATCH):
            start = batch * BATCH
            share_batch(
                &scores[0, start], scores.shape[0], n_rows, &weights[start],
                &log_density[start], min(<Py_ssize_t>BATCH, n_rows - start),
            )
