from libc.stdint cimport int32_t

cdef enum:
    ORDER = 16  # proxies along each feature


cdef class Proxies:
    cdef double position[ORDER]  # across a box, from 0 to 1
    cdef double factor[ORDER]  # makes each Lagrange polynomial 1 at its proxy
    cdef int32_t[::1] slot  # each node's row of weights, or -1
    cdef double[:, ::1] weights  # ORDER ** n_features of them, in C order
    cdef double[::1] radius  # half of each node's longest side, in bandwidths
