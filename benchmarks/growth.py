"""How a fit's time, peak memory and pickle grow with the rows. Needs Linux."""

import multiprocessing
import pickle
import re
from pathlib import Path

import numpy as np
from sklearn.neighbors import KernelDensity

from skpartition import AdaptivePartitionDensity, WarpedWaveletRegressor

from .common import duration, figure, markdown, seconds, shape
from .density_cases import chain
from .regression_cases import doppler

MODELS = {
    "boosted": AdaptivePartitionDensity(),
    "sieve": AdaptivePartitionDensity(method="sieve"),
    "kernel": AdaptivePartitionDensity(bandwidth=0.2),
    "KernelDensity": KernelDensity(bandwidth=0.2),
    "regressor": WarpedWaveletRegressor(),
}


def megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1e3


def measure(name, n, d):
    """Seconds, and megabytes: of the input, of the peak beyond it, of the pickle."""
    rng, model = np.random.default_rng(0), MODELS[name]
    X = rng.random((n, d)) if name == "regressor" else chain(d, n, rng)[0]
    y = rng.normal(doppler(X[:, 0]), 0.07) if name == "regressor" else None
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = megabytes("VmRSS")
    model.fit(X, y)
    peak = megabytes("VmHWM") - before
    time = seconds(model.fit, X, y)
    return time, X.nbytes / 1e6, peak, len(pickle.dumps(model)) / 1e6


def report(quick):
    sizes = [10**4, 10**5] if quick else [10**5, 10**6, 10**7]
    runs = [(name, sizes, 3) for name in MODELS if name != "regressor"]
    runs.append(("regressor", sizes[:2], 1))
    if not quick:
        runs += [(name, [10**4, 10**5], 100) for name in ("boosted", "sieve")]
    rows = []
    for name, lengths, d in runs:
        previous = None
        for n in lengths:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                time, *memory = pool.apply(measure, (name, n, d))
            growth = figure(time / previous) if previous else ""
            rows.append(
                [name, shape(n, d), duration(time), growth, *map(figure, memory)]
            )
            previous = time
    header = ["Model", "Rows", "Fit", "Growth", "Input MB", "Peak MB", "Pickle MB"]
    return markdown(header, rows)
