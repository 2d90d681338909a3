# The Gaussian kernel reflected in its bounds, which is a product over the features.

from libc.math cimport INFINITY

from ..._partition._kd cimport TILE
from ..._vector cimport exp_negative, log_positive

cdef enum:
    NEGLIGIBLE_COST = 37  # an image that is exp(-37) of the direct term is rounding


cdef inline void fold_feature(
    double query, double low, double high, double inverse_width, double unit,
    const double* column, double least, double most, double* squares,
) noexcept nogil:
    """Shorten squared distances by what one feature's images add to the kernel.

    The column's values lie from `least` to `most`.
    """
    cdef double gain[TILE]
    cdef Py_ssize_t i
    for i in range(TILE):
        gain[i] = 1.0
    if not (
        add_images(query, low, high, inverse_width, column, least, gain)
        | add_images(query, high, low, -inverse_width, column, most, gain)
    ):
        return
    for i in range(TILE):
        squares[i] -= 2.0 / unit * log_positive(gain[i])


cdef inline bint add_images(
    double query, double wall, double other_wall, double inward,
    const double* column, double nearest, double* gain,
) noexcept nogil:
    """Add the query's images beyond a wall, relative to the direct term, if any count.

    In bandwidths from the wall, let the query be u inside, a row v inside and the image
    g outside. The image's extra cost is (g + u) (g - u + 2 v) / 2.
    """
    cdef double u = (query - wall) * inward, g = u
    cdef double step = 2.0 * (other_wall - query) * inward, other_step = 2.0 * u
    cdef double closest = (nearest - wall) * inward
    cdef bint added = False
    cdef Py_ssize_t i
    while g < INFINITY and (g + u) * (0.5 * (g - u) + closest) < NEGLIGIBLE_COST:
        for i in range(TILE):
            gain[i] += exp_negative(
                -(g + u) * (0.5 * (g - u) + (column[i] - wall) * inward)
            )
        g, step, other_step, added = g + step, other_step, step, True
    return added
