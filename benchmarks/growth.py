"""How a fit's time, peak memory and pickle grow with the rows. Needs Linux."""

import pickle
import re
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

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


def in_new_process(name, n, d):
    """Memory that this process has freed would hide a fit's own."""
    rng = np.random.default_rng(0)
    X = rng.random((n, d)) if name == "regressor" else chain(d, n, rng)[0]
    with TemporaryDirectory() as folder, get_context("spawn").Pool(1) as pool:
        np.save(Path(folder, "X.npy"), X)
        np.save(Path(folder, "y.npy"), rng.normal(doppler(X[:, 0] % 1), 0.07))
        return pool.apply(measure, (name, Path(folder)))


def measure(name, folder):
    """Seconds, and megabytes: of the input, of the peak beyond it, of the pickle."""
    model, X, y = MODELS[name], np.load(folder / "X.npy"), np.load(folder / "y.npy")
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
            time, *memory = in_new_process(name, n, d)
            growth = figure(time / previous) if previous else ""
            rows.append(
                [name, shape(n, d), duration(time), growth, *map(figure, memory)]
            )
            previous = time
    header = ["Model", "Rows", "Fit", "Growth", "Input MB", "Peak MB", "Pickle MB"]
    return markdown(header, rows)
