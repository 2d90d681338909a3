"""Kalman filters for a curve that is equally rough everywhere.

The curve is a random walk, which gains the variance ``drift`` over a unit of distance,
plus an oscillator of the given angular frequency, whose slope gains the variance
``bend``. At frequency 0 the second is a cubic smoothing spline. The state is the value,
the slope and the curvature. A point with a precision of 0 is not observed.
"""

import numpy as np

from libc.math cimport cos, sin

from ..._vector cimport log_positive, vector_void


cdef enum:
    LANES = 32  # priors that are filtered side by side, in vector registers

N_PRIORS = LANES


cdef struct Belief:  # a Gaussian over the value, the slope and the curvature
    double v, s, c, vv, vs, vc, ss, sc, cc


cdef struct Move:  # across one gap
    double gap
    double sine, versine, cosine, spring  # the entries of the transition matrix
    double vv, vs, vc, ss, sc, cc  # the covariance that a bend of 1 adds


cdef inline Move cross(double gap, double frequency) noexcept nogil:
    cdef Move m
    cdef double angle = gap * frequency, square = frequency * frequency
    m.gap = gap
    if angle < 1e-3:
        m.sine, m.versine, m.cosine = gap, gap * gap / 2, 1 - angle * angle / 2
        m.vv = gap * gap * gap / 3
    else:
        m.sine, m.cosine = sin(angle) / frequency, cos(angle)
        m.versine = (1 - m.cosine) / square
        m.vv = (gap - m.sine * m.cosine) / (2 * square)
    m.spring = -square * m.sine
    m.vs, m.ss = m.sine * m.sine / 2, (gap + m.sine * m.cosine) / 2
    m.vc, m.sc, m.cc = -square * m.vv, -square * m.vs, square * square * m.vv
    return m


cdef inline Belief start(double vague, double frequency) noexcept nogil:
    return Belief(0, 0, 0, vague, 0, 0, vague, 0, vague * frequency * frequency)


cdef inline Belief advance(Belief b, Move m, double drift, double bend) noexcept nogil:
    cdef Belief new
    # Covariances of each new entry with the old slope and the old curvature
    cdef double vs = b.vs + m.sine * b.ss + m.versine * b.sc
    cdef double vc = b.vc + m.sine * b.sc + m.versine * b.cc
    cdef double ss = m.cosine * b.ss + m.sine * b.sc
    cdef double sc = m.cosine * b.sc + m.sine * b.cc
    cdef double cs = m.spring * b.ss + m.cosine * b.sc
    cdef double cc = m.spring * b.sc + m.cosine * b.cc
    new.v = b.v + m.sine * b.s + m.versine * b.c
    new.s = m.cosine * b.s + m.sine * b.c
    new.c = m.spring * b.s + m.cosine * b.c
    new.vv = b.vv + m.sine * (b.vs + vs) + m.versine * (b.vc + vc)
    new.vv = max(new.vv, 0.0) + bend * m.vv + drift * m.gap
    new.vs = m.cosine * vs + m.sine * vc + bend * m.vs
    new.vc = m.spring * vs + m.cosine * vc + bend * m.vc
    new.ss = m.cosine * ss + m.sine * sc + bend * m.ss
    new.sc = m.spring * ss + m.cosine * sc + bend * m.sc
    new.cc = m.spring * cs + m.cosine * cc + bend * m.cc
    return new


cdef inline Belief observe(Belief b, double y, double precision) noexcept nogil:
    cdef double kept = 1 / (1 + precision * b.vv)
    cdef double gain = precision * kept, pull = gain * (y - b.v)
    return Belief(
        b.v + pull * b.vv, b.s + pull * b.vs, b.c + pull * b.vc,
        b.vv * kept, b.vs * kept, b.vc * kept,
        b.ss - gain * b.vs * b.vs, b.sc - gain * b.vs * b.vc, b.cc - gain * b.vc * b.vc,
    )


cdef struct Lanes:  # a Belief for each prior, laid out for vector loads
    double[LANES] v, s, c, vv, vs, vc, ss, sc, cc


cdef inline void store(Lanes* lanes, int k, Belief b) noexcept nogil:
    lanes.v[k], lanes.s[k], lanes.c[k] = b.v, b.s, b.c
    lanes.vv[k], lanes.vs[k], lanes.vc[k] = b.vv, b.vs, b.vc
    lanes.ss[k], lanes.sc[k], lanes.cc[k] = b.ss, b.sc, b.cc


cdef vector_void filter_lanes(
    const double* t, const double* y, const double* precision, Py_ssize_t n,
    const double* drifts, const double* bends, double frequency, double vague,
    double* out,
) noexcept nogil:
    cdef Lanes a
    cdef double[LANES] drift, bend, squares, logs
    cdef double spread, value, weight
    cdef Belief b
    cdef Move move
    cdef Py_ssize_t i
    cdef int k
    for k in range(LANES):
        store(&a, k, start(vague, frequency))
        drift[k], bend[k], squares[k], logs[k] = drifts[k], bends[k], 0, 0
    for i in range(n):
        move = cross(t[i] - t[max(i - 1, 0)], frequency)
        value, weight = y[i], precision[i]
        for k in range(LANES):
            b = Belief(
                a.v[k], a.s[k], a.c[k],
                a.vv[k], a.vs[k], a.vc[k], a.ss[k], a.sc[k], a.cc[k],
            )
            b = advance(b, move, drift[k], bend[k])
            spread = 1 + weight * b.vv
            squares[k] += weight * (value - b.v) * (value - b.v) / spread
            logs[k] += log_positive(spread)
            store(&a, k, observe(b, value, weight))
    for k in range(LANES):
        out[k], out[LANES + k] = squares[k], logs[k]


def misfits(
    const double[::1] t,
    const double[::1] y,
    const double[::1] precision,
    const double[::1] drifts,
    const double[::1] bends,
    double frequency,
    double vague,
):
    """For each prior, of covariance K: y' (K + 1 / W)^-1 y, and log |I + W K|."""
    result = np.empty((2, LANES))
    cdef double[:, ::1] out = result
    with nogil:
        filter_lanes(
            &t[0], &y[0], &precision[0], t.shape[0], &drifts[0], &bends[0], frequency,
            vague, &out[0, 0],
        )
    return result


def smooth(
    const double[::1] t,
    const double[::1] y,
    const double[::1] precision,
    double drift,
    double bend,
    double frequency,
    double vague,
):
    """The posterior mean and variance of the curve at each t, under one prior."""
    cdef Py_ssize_t i, n = t.shape[0]
    result = np.empty((2, n))
    cdef double[:, ::1] out = result
    cdef double[:, ::1] seen = np.empty((n, 4))
    cdef Belief b = start(vague, frequency), later
    cdef Move m
    cdef double vv, vs, vc, ss, sc, cs, cc, kept, w
    with nogil:
        for i in range(n):
            b = advance(b, cross(t[i] - t[max(i - 1, 0)], frequency), drift, bend)
            seen[i, 0], seen[i, 1] = y[i] - b.v, 1 / (1 + precision[i] * b.vv)
            b = observe(b, y[i], precision[i])
            out[0, i], out[1, i], seen[i, 2], seen[i, 3] = b.v, b.vv, b.vs, b.vc
        # Bryson and Frazier's pass: the gradient and the information of later points.
        later = start(0, 0)
        for i in range(n - 1, -1, -1):
            b.vv, b.vs, b.vc = out[1, i], seen[i, 2], seen[i, 3]
            vv = later.vv * b.vv + later.vs * b.vs + later.vc * b.vc
            vs = later.vs * b.vv + later.ss * b.vs + later.sc * b.vc
            vc = later.vc * b.vv + later.sc * b.vs + later.cc * b.vc
            out[0, i] += b.vv * later.v + b.vs * later.s + b.vc * later.c
            out[1, i] = max(b.vv - b.vv * vv - b.vs * vs - b.vc * vc, 0.0)

            kept, w = seen[i, 1], precision[i]
            ss, cc = -w * b.vs, -w * b.vc
            later.v = kept * (w * seen[i, 0] + later.v) + ss * later.s + cc * later.c
            vv = kept * later.vv + ss * later.vs + cc * later.vc
            later.vs = kept * later.vs + ss * later.ss + cc * later.sc
            later.vc = kept * later.vc + ss * later.sc + cc * later.cc
            later.vv = kept * (w + vv) + ss * later.vs + cc * later.vc

            m = cross(t[i] - t[max(i - 1, 0)], frequency)
            b = later
            later.s = m.sine * b.v + m.cosine * b.s + m.spring * b.c
            later.c = m.versine * b.v + m.sine * b.s + m.cosine * b.c
            later.vs = m.sine * b.vv + m.cosine * b.vs + m.spring * b.vc
            later.vc = m.versine * b.vv + m.sine * b.vs + m.cosine * b.vc
            ss = m.sine * b.vs + m.cosine * b.ss + m.spring * b.sc
            sc = m.sine * b.vc + m.cosine * b.sc + m.spring * b.cc
            cs = m.versine * b.vs + m.sine * b.ss + m.cosine * b.sc
            cc = m.versine * b.vc + m.sine * b.sc + m.cosine * b.cc
            later.ss = m.sine * later.vs + m.cosine * ss + m.spring * sc
            later.sc = m.versine * later.vs + m.sine * ss + m.cosine * sc
            later.cc = m.versine * later.vc + m.sine * cs + m.cosine * cc
    return result
