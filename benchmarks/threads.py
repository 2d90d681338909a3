"""The speed-up from ``n_jobs``, on every doubling up to the machine's cores."""

import os

import numpy as np

from skpartition import AdaptivePartitionDensity, WarpedWaveletRegressor

from .common import duration, figure, markdown, seconds, shape
from .density_cases import funnel
from .speed import additive_table

SIZES = {  # training rows, and queries
    "boosted": (300_000, 500_000),
    "sieve": (2_000_000, 4_000_000),
    "kernel": (50_000, 20_000),
}


def speedups(model, work, counts, *data):
    times = [
        seconds(getattr(model.set_params(n_jobs=n), work), *data, budget=1)
        for n in counts
    ]
    ratios = (figure(times[0] / time) for time in times[1:])
    return work, shape(*data[0].shape), duration(times[0]), *ratios


def report(quick):
    rng, rows = np.random.default_rng(0), []
    counts = [2**k for k in range(int(np.log2(os.cpu_count())) + 1)]
    for method, sizes in SIZES.items():
        X, Q = (funnel(5, n // (10 if quick else 1), rng)[0] for n in sizes)
        model = AdaptivePartitionDensity(method=method)
        rows.append([method, *speedups(model, "fit", counts, X)])
        rows.append([method, *speedups(model, "score_samples", counts, Q)])
    X, y = additive_table(20_000 if quick else 200_000, 8, rng)
    model = WarpedWaveletRegressor()
    rows.append(["regressor", *speedups(model, "fit", counts, X, y)])
    rows.append(["regressor", *speedups(model, "predict_interval", counts, X)])
    header = [
        "Method",
        "Work",
        "Rows",
        "1 thread",
        *(f"{n} threads" for n in counts[1:]),
    ]
    return markdown(header, rows)
