"""Rival smoothers, each tuned on its training data. x must be sorted."""

import numpy as np
import pywt
from scipy import linalg
from scipy.interpolate import make_smoothing_spline
from sklearn.ensemble import RandomForestRegressor

from skpartition import WarpedWaveletRegressor


def ours(x, y, **options):
    model = WarpedWaveletRegressor(**options).fit(x[:, None], y)
    return lambda at: model.predict(at[:, None])


def _means(keys, *columns):
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return *(np.bincount(group, column) / sizes for column in columns), sizes


def _joined(x, fitted):
    knots, values, _ = _means(x, x, fitted)
    return lambda at: np.interp(at, knots, values)


def spline(x, y):
    """scipy's cubic smoothing spline, with the penalty that minimises GCV.

    scipy's own search covers too narrow a range of penalties for most units of x, and
    ignores ties, so the criterion is evaluated here on a wide grid.
    """
    unit = (x - x[0]) / np.ptp(x)
    t, means, sizes = _means(np.round(20 * len(x) * unit), unit, y)
    within = y @ y - sizes @ means**2
    # The penalty is f' Q R^-1 Q' f (Reinsch); one decomposition serves the whole grid.
    gaps = np.diff(t)
    q = np.diff(np.diff(np.diag(sizes**-0.5), axis=0) / gaps[:, None], axis=0)
    r = linalg.cholesky_banded([gaps[:-1] / 6, (gaps[:-1] + gaps[1:]) / 3])
    root = linalg.solve_banded((1, 0), [r[1], np.roll(r[0], -1)], q)
    _, values, vectors = linalg.svd(root, full_matrices=False)
    scores = (vectors @ (means * sizes**0.5)) ** 2
    penalties = np.geomspace(1e-13, 1e3, 97)
    removed = 1 - 1 / (1 + np.outer(penalties, values**2))
    freedom = len(x) - len(t) + removed.sum(axis=1)
    gcv = (within + removed**2 @ scores) / freedom**2
    gcv[freedom < len(x) / 10] = np.inf  # GCV is erratic near interpolation
    curve = make_smoothing_spline(t, means, sizes * 1.0, penalties[gcv.argmin()])
    return lambda at: curve(np.clip((at - x[0]) / np.ptp(x), 0, 1))


def forest(x, y):
    """A random forest, with the leaf size that does best out of bag."""
    forests = [
        RandomForestRegressor(30, min_samples_leaf=size, oob_score=True, random_state=0)
        for size in (1, 3, 8, 20)
    ]
    best = max(forests, key=lambda model: model.fit(x[:, None], y).oob_score_)
    return lambda at: best.predict(at[:, None])


def cycle_spun(x, y):
    """scikit-image's wavelet denoiser, tuned by predicting alternate points."""
    from skimage.restoration import cycle_spin, denoise_wavelet

    def run(values, settings, n_shifts):
        keys = ("wavelet", "wavelet_levels", "method", "mode")
        options = dict(zip(keys, settings, strict=True))
        return cycle_spin(values, denoise_wavelet, n_shifts, func_kw=options, workers=1)

    def loss(settings):
        even, odd = slice(0, None, 2), slice(1, None, 2)
        return sum(
            np.sum(
                (np.interp(x[out], x[kept], run(y[kept], settings, 3)) - y[out]) ** 2
            )
            for kept, out in ((even, odd), (odd, even))
        )

    candidates = [
        (wavelet, n_levels, *rule)
        for wavelet in ("haar", "sym4", "sym8")
        for n_levels in (4, 6)
        for rule in (("VisuShrink", "hard"), ("BayesShrink", "soft"))
    ]
    return _joined(x, run(y, min(candidates, key=loss), 15))


def thresholded(wavelet):
    """The universal hard threshold on the undecimated transform of y."""

    def method(x, y):
        n_levels = max(len(y).bit_length() - 4, 1)
        size = -(-2 * len(y) // 2**n_levels) * 2**n_levels
        mirrored = np.pad(y, (0, size - len(y)), "symmetric")
        levels = pywt.swt(mirrored, wavelet, n_levels, trim_approx=True)
        sigma = np.median(np.abs(levels[-1])) / 0.6745
        for details in levels[1:]:
            details *= details**2 > 2 * np.log(len(y)) * sigma**2
        return _joined(x, pywt.iswt(levels, wavelet)[: len(y)])

    return method


PEERS = {
    "spline": spline,
    "forest": forest,
    "scikit-image": cycle_spun,
    "Haar": thresholded("haar"),
    "Symmlet8": thresholded("sym8"),
}
