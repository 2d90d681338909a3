"""Filters for a curve whose roughness switches between hidden regimes.

In each regime the value and slope follow a Gaussian process, so that one Kalman
filter per regime tracks them. The last regime is a jump. Two filters, one from each
end, are multiplied to give the posterior at each point.
"""

import numpy as np

from libc.math cimport log, sqrt

from .._vector cimport exp_negative, vector_void


cdef enum:
    LANES = 16  # a fixed number of regimes lets every loop over them vectorise
    JUMP = LANES - 1

N_REGIMES = LANES
# An outlier is Cauchy, with a squared scale of this many noise variances.
cdef double OUTLIER_SCALE = 6.0
OUTLIER_WIDTH = OUTLIER_SCALE
# A jump is as likely as its gap is wide, plus this, so that one can part near ties.
cdef double LEAST_GAP = 0.05
cdef double NEGLIGIBLE = 1e-30  # keeps each regime alive, and clear of underflow


cdef struct Belief:  # one weighted Gaussian over (value, slope) for each regime
    double weight[LANES]
    double value[LANES]
    double slope[LANES]
    double vv[LANES]
    double vs[LANES]
    double ss[LANES]


cdef struct Chain:
    double transition[LANES][LANES]
    double share[LANES]
    double bend[LANES]  # variance added to the slope per unit of distance
    double drift[LANES]  # and to the value; for the jump, per gap
    double vague  # variance of the value and the slope before any data


cdef struct Update:
    double likelihood
    double inlier  # probability that the point is not an outlier
    double pull  # the mean moves by this times the covariance with the value
    double gain  # a covariance loses this times the product of two of those
    double variance  # of the value afterwards


cdef inline Update observe(
    double error, double vv, double noise, double outlier_rate
) noexcept nogil:
    cdef Update update
    cdef double precision = 1 / (vv + noise)
    cdef double z2 = error * error * precision
    cdef double width = vv + OUTLIER_SCALE * noise
    cdef double normal = (
        (1 - outlier_rate) * 0.3989422804 * sqrt(precision)
        * exp_negative(-0.5 * min(z2, 400.0))
    )
    cdef double wild = outlier_rate * 0.3183098862 * sqrt(width) / (width + error**2)
    update.likelihood = normal + wild
    update.inlier = normal / update.likelihood
    cdef double doubt = 1 - update.inlier
    update.pull = update.inlier * precision * error
    update.gain = update.inlier * precision * (1 - doubt * z2)
    # Equal to vv - gain vv^2, which would cancel when the noise is tiny.
    update.variance = vv * (
        doubt + update.inlier * precision * (noise + doubt * z2 * vv)
    )
    return update


cdef inline void mix(
    const Belief* old, const Chain* chain, Belief* new
) noexcept nogil:
    """Merge the Gaussians that flow into each regime."""
    cdef Belief sums
    cdef double total[LANES]
    cdef double flow, dv, ds
    cdef int source, s
    for s in range(LANES):
        sums.weight[s] = sums.value[s] = sums.slope[s] = 0
        sums.vv[s] = sums.vs[s] = sums.ss[s] = total[s] = 0
    for source in range(LANES):
        for s in range(LANES):
            flow = old.weight[source] * chain.transition[source][s]
            sums.weight[s] += flow
            # Fourth powers favour the main source. With plain moments, a trickle
            # from the rough regimes would erase the long memory of the smooth ones.
            flow = (flow * flow) * (flow * flow)
            dv = old.value[source] - old.value[s]
            ds = old.slope[source] - old.slope[s]
            total[s] += flow
            sums.value[s] += flow * dv
            sums.slope[s] += flow * ds
            sums.vv[s] += flow * (old.vv[source] + dv * dv)
            sums.vs[s] += flow * (old.vs[source] + dv * ds)
            sums.ss[s] += flow * (old.ss[source] + ds * ds)
    for s in range(LANES):
        flow = 1 / total[s]
        dv, ds = sums.value[s] * flow, sums.slope[s] * flow
        new.weight[s] = sums.weight[s]
        new.value[s] = old.value[s] + dv
        new.slope[s] = old.slope[s] + ds
        new.vv[s] = sums.vv[s] * flow - dv * dv
        new.vs[s] = sums.vs[s] * flow - dv * ds
        new.ss[s] = sums.ss[s] * flow - ds * ds


cdef inline void advance(Belief* b, const Chain* chain, double gap) noexcept nogil:
    cdef double bend
    cdef int s
    for s in range(LANES):
        bend = chain.bend[s] * gap
        b.value[s] += gap * b.slope[s]
        b.vv[s] += gap * (2 * b.vs[s] + gap * (b.ss[s] + bend / 3))
        b.vv[s] += chain.drift[s] * (1.0 if s == JUMP else gap)
        b.vs[s] += gap * (b.ss[s] + bend / 2)
        b.ss[s] += bend
    b.weight[JUMP] *= gap + LEAST_GAP


cdef inline double absorb(
    Belief* b, double y, double noise, double outlier_rate
) noexcept nogil:
    """Condition on one point, and return its likelihood."""
    cdef Update update
    cdef double total = 0, vs
    cdef int s
    for s in range(LANES):
        update = observe(y - b.value[s], b.vv[s], noise, outlier_rate)
        b.weight[s] *= update.likelihood
        b.value[s] += update.pull * b.vv[s]
        b.slope[s] += update.pull * b.vs[s]
        vs = b.vs[s] * update.variance / b.vv[s]
        # Rounding must not leave a covariance that is not positive.
        b.ss[s] = max(
            b.ss[s] - update.gain * b.vs[s] ** 2, 1.000001 * vs * vs / update.variance
        )
        b.vs[s] = vs
        b.vv[s] = update.variance
    for s in range(LANES):
        total += b.weight[s]
    for s in range(LANES):
        b.weight[s] = b.weight[s] / total + NEGLIGIBLE
    return total


cdef struct Point:
    double position
    double y
    double noise
    double outlier_rate


cdef struct Posterior:  # the columns that smooth returns
    double residual
    double variance
    double slope
    double inlier
    double left_out_residual
    double left_out_variance
    double jump  # probability, in the gap before the point
    double bend  # expected, in that gap
    double drift
    double log_likelihood


cdef vector_void run_filter(
    const Point* points, Py_ssize_t n, Py_ssize_t step, const Chain* chain,
    Belief* predicted, Posterior* out,
) noexcept nogil:
    """Predict each point from those before it, or after it if ``step`` is -1."""
    cdef Belief belief
    cdef Py_ssize_t k, i = 0 if step > 0 else n - 1
    cdef int s
    for s in range(LANES):
        belief.weight[s] = chain.share[s]
        belief.value[s] = belief.slope[s] = belief.vs[s] = 0
        belief.vv[s] = belief.ss[s] = chain.vague
    predicted[i] = belief
    for k in range(n):
        if k > 0:
            i += step
            mix(&belief, chain, &predicted[i])
            advance(
                &predicted[i], chain,
                step * (points[i].position - points[i - step].position),
            )
            belief = predicted[i]
        out[i].log_likelihood += 0.5 * log(
            absorb(&belief, points[i].y, points[i].noise, points[i].outlier_rate)
        )


cdef inline double add_lanes(const double* lanes) noexcept nogil:
    cdef double total = 0
    cdef int s
    for s in range(LANES):
        total += lanes[s]
    return total


cdef vector_void combine(
    const Belief* left, const Belief* right, Point point, const Chain* chain,
    Posterior* out, double* shares,
) noexcept nogil:
    """Multiply the predictions from both sides, over every pair of regimes."""
    cdef double blind[3][LANES]  # moments of the residual without the point
    cdef double seen[5][LANES]  # and with it, then the slope and the inlier share
    cdef double w, vv, vs, ss, inverse, dv, ds, u0, u1, error, variance, covariance
    cdef double h0, h1
    cdef Update update
    cdef int s, t
    for s in range(LANES):
        blind[0][s] = blind[1][s] = blind[2][s] = 0
        seen[0][s] = seen[1][s] = seen[2][s] = seen[3][s] = seen[4][s] = 0
    for t in range(LANES):
        for s in range(LANES):
            # The filter from the right sees slopes with the opposite sign.
            vv, vs = left.vv[s] + right.vv[t], left.vs[s] - right.vs[t]
            ss = left.ss[s] + right.ss[t]
            inverse = 1 / max(vv * ss - vs * vs, 1e-13 * vv * ss)
            dv, ds = right.value[t] - left.value[s], -right.slope[t] - left.slope[s]
            u0, u1 = (ss * dv - vs * ds) * inverse, (vv * ds - vs * dv) * inverse
            w = (
                left.weight[s] / chain.share[s] * right.weight[t]
                * chain.transition[t][s] * sqrt(inverse)
                * exp_negative(-0.5 * min(max(u0 * dv + u1 * ds, 0.0), 400.0))
            )
            error = point.y - left.value[s] - left.vv[s] * u0 - left.vs[s] * u1
            h0 = (ss * right.vv[t] + vs * right.vs[t]) * inverse
            h1 = -(vv * right.vs[t] + vs * right.vv[t]) * inverse
            variance = max(left.vv[s] * h0 + left.vs[s] * h1, 0.0)
            covariance = left.vs[s] * h0 + left.ss[s] * h1
            blind[0][s] += w
            blind[1][s] += w * error
            blind[2][s] += w * (variance + error * error)
            update = observe(error, variance, point.noise, point.outlier_rate)
            w *= update.likelihood
            error -= update.pull * variance
            seen[0][s] += w
            seen[1][s] += w * error
            seen[2][s] += w * (update.variance + error * error)
            seen[3][s] += w * (
                left.slope[s] + left.vs[s] * u0 + left.ss[s] * u1
                + update.pull * covariance
            )
            seen[4][s] += w * update.inlier

    w = 1 / add_lanes(blind[0])
    error = out.left_out_residual = w * add_lanes(blind[1])
    out.left_out_variance = max(w * add_lanes(blind[2]) - error * error, 0.0)
    w = 1 / add_lanes(seen[0])
    error = out.residual = w * add_lanes(seen[1])
    out.variance = max(w * add_lanes(seen[2]) - error * error, 0.0)
    out.slope = w * add_lanes(seen[3])
    out.inlier = w * add_lanes(seen[4])
    out.jump = w * seen[0][JUMP]
    for s in range(LANES):
        shares[s] += w * seen[0][s]
    for s in range(JUMP):
        out.bend += w * seen[0][s] * chain.bend[s]
        out.drift += w * seen[0][s] * chain.drift[s]


def smooth(
    const double[:, ::1] points,
    Py_ssize_t start,
    Py_ssize_t stop,
    const double[:, ::1] transition,
    const double[::1] share,
    const double[::1] bend,
    const double[::1] drift,
    double vague,
):
    """The posterior at points ``start`` to ``stop``, and their total in each regime.

    Each row of ``points`` is a Point, and each row of the result a Posterior.
    """
    cdef Py_ssize_t i, n = points.shape[0]
    cdef Chain chain
    cdef int s, t
    chain.vague = vague
    for s in range(LANES):
        chain.share[s], chain.bend[s], chain.drift[s] = share[s], bend[s], drift[s]
        for t in range(LANES):
            chain.transition[s][t] = transition[s, t]
    posterior = np.zeros((n, sizeof(Posterior) // sizeof(double)))
    totals = np.zeros(LANES)
    cdef double[:, :, ::1] beliefs = np.empty((2, n, sizeof(Belief) // sizeof(double)))
    cdef double[:, ::1] posterior_view = posterior
    cdef double[::1] totals_view = totals
    cdef Belief* left = <Belief*> &beliefs[0, 0, 0]
    cdef Belief* right = <Belief*> &beliefs[1, 0, 0]
    cdef Posterior* out = <Posterior*> &posterior_view[0, 0]
    cdef const Point* data = <const Point*> &points[0, 0]
    with nogil:
        run_filter(data, n, 1, &chain, left, out)
        run_filter(data, n, -1, &chain, right, out)
        for i in range(max(start, 0), min(stop, n)):
            combine(&left[i], &right[i], data[i], &chain, &out[i], &totals_view[0])
    return posterior[start:stop], totals
