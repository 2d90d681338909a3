"""The time of every public method, from small tables to wide ones."""

import numpy as np
from scipy import stats
from sklearn.neighbors import KernelDensity

from skpartition import AdaptivePartitionDensity, WarpedWaveletRegressor

from .common import duration, markdown, seconds, shape
from .density_cases import chain

N_QUERIES = 1000
DENSITY_SHAPES = [(100, 1), (10_000, 2), (100_000, 5), (10_000, 100)]
REGRESSION_SHAPES = [(100, 1), (10_000, 1), (10_000, 5), (50_000, 8), (2000, 100)]


def cell(function, *args):
    return duration(seconds(function, *args, budget=0.05))


def density_cells(model, X, Q):
    cells = [cell(model.fit, X), cell(model.score_samples, Q)]
    cells += [cell(model.score_samples, Q[:1]), cell(model.sample, N_QUERIES)]
    if isinstance(model, KernelDensity):
        return [*cells, *[""] * 4]
    line, levels = model.marginal(0), np.linspace(0, 1, N_QUERIES)
    cells += [cell(model.marginal, 0), cell(line.cdf, Q[:, 0]), cell(line.ppf, levels)]
    return [*cells, cell(model.probability, -2, 2)]


def scipy_cells(X, Q):
    kde = stats.gaussian_kde(X.T)
    cells = [cell(stats.gaussian_kde, X.T), cell(kde.logpdf, Q.T)]
    cells += [cell(kde.logpdf, Q[:1].T), cell(kde.resample, N_QUERIES)]
    line = kde.marginal(0)
    cdf = seconds(line.integrate_box_1d, -np.inf, 0.0, budget=0.05) * N_QUERIES
    return [*cells, cell(kde.marginal, 0), duration(cdf), "", ""]


def density_table(rng, quick):
    rows = []
    for n, d in DENSITY_SHAPES[: 2 if quick else None]:
        X, Q = chain(d, n, rng)[0], chain(d, N_QUERIES, rng)[0]
        for method in ("boosted", "sieve", "kernel"):
            model = AdaptivePartitionDensity(method=method)
            rows.append([shape(n, d), method, *density_cells(model, X, Q)])
        peer = KernelDensity(bandwidth="scott")
        rows.append([shape(n, d), "KernelDensity", *density_cells(peer, X, Q)])
        rows.append([shape(n, d), "gaussian_kde", *scipy_cells(X, Q)])
    header = [
        "fit",
        "score",
        "one row",
        "sample",
        "marginal",
        "cdf",
        "ppf",
        "probability",
    ]
    return markdown(["Rows", "Model", *header], rows)


def regression_table(rng, quick):
    rows = []
    for n, d in REGRESSION_SHAPES[: 2 if quick else None]:
        X, Q = rng.random((n, d)), rng.random((N_QUERIES, d))
        y = rng.normal(np.sin(9 * X[:, :3]).sum(axis=1), 0.3)
        for shrinkage in ("adaptive", "large_variance"):
            model = WarpedWaveletRegressor(shrinkage=shrinkage)
            cells = [cell(model.fit, X, y), cell(model.predict, Q)]
            cells += [cell(model.predict, Q, True), cell(model.predict, Q[:1])]
            rows.append([shape(n, d), shrinkage, *cells])
    return markdown(
        ["Rows", "Shrinkage", "fit", "predict", "with std", "one row"], rows
    )


def report(quick):
    rng = np.random.default_rng(0)
    return f"{density_table(rng, quick)}\n\n{regression_table(rng, quick)}"
