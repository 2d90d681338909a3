"""Rival density estimators. Each takes training rows and gives a scoring function."""

import shutil
import subprocess
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import linalg, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KernelDensity

from skpartition import AdaptivePartitionDensity

BANDWIDTHS = np.geomspace(0.01, 1.5, 20)
MLPACK_DET = shutil.which("mlpack_det")  # its Python binding has no build for 3.15


def tuned_kernel(X):
    """A Gaussian kernel estimate on scaled or whitened columns, by cross-validation.

    Our kernel method does the sums: they are KernelDensity's, which would take hours.
    """
    n = len(X)
    folds = KFold(5) if n <= 5000 else [(np.arange(1000, n), np.arange(1000))]
    whitener = linalg.inv(linalg.cholesky(np.atleast_2d(np.cov(X.T))))
    fits = []
    for W in (np.diag(1 / X.std(axis=0)), whitener):
        search = GridSearchCV(
            AdaptivePartitionDensity(), {"bandwidth": BANDWIDTHS}, cv=folds
        )
        search.fit(X @ W)
        log_jacobian = np.log(W.diagonal()).sum()
        per_row = search.best_score_ / min(n / 5, 1000) + log_jacobian
        fits.append((per_row, search, W, log_jacobian))
    _, search, W, log_jacobian = max(fits, key=lambda fit: fit[0])
    return lambda Q: search.score_samples(Q @ W) + log_jacobian


def mixture_sweep(X):
    """GaussianMixture on up to 50,000 scaled rows, until BIC stops falling."""
    centre, scale = X.mean(axis=0), X.std(axis=0)
    Z, best, least, misses = (X[:50_000] - centre) / scale, None, np.inf, 0
    for size in (1, 2, 3, 5, 8, 12, 20, 32, 50, 80):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mixture = GaussianMixture(size, random_state=0).fit(Z)
        bic, misses = mixture.bic(Z), misses + 1
        if bic < least:
            best, least, misses = mixture, bic, 0
        if misses == 3:
            break
    return lambda Q: best.score_samples((Q - centre) / scale) - np.log(scale).sum()


def bandwidth_search(X):
    return GridSearchCV(KernelDensity(), {"bandwidth": BANDWIDTHS}).fit(X).score_samples


def scipy_kde(X):
    kde = stats.gaussian_kde(X.T)
    return lambda Q: kde.logpdf(Q.T)


def density_tree(X):
    """mlpack's tree, which raises on a query outside the training rows' box."""
    folder = TemporaryDirectory()  # which lasts as long as the scoring function

    def run(rows, *options):
        np.savetxt(Path(folder.name, "rows.csv"), rows, delimiter=",")
        command = [MLPACK_DET, *options]
        subprocess.run(command, cwd=folder.name, check=True, capture_output=True)

    def score(Q):
        run(Q, "-m", "tree.bin", "-T", "rows.csv", "-E", "estimates.csv")
        return np.log(np.loadtxt(Path(folder.name, "estimates.csv"), delimiter=","))

    run(X, "-t", "rows.csv", "-M", "tree.bin")
    return score


def fft_kde(X, bandwidth, size):
    """KDEpy's binned approximation, on its own grid of ``size`` points a side."""
    from KDEpy import FFTKDE

    grid, heights = FFTKDE(bw=bandwidth).fit(X).evaluate(size)
    return grid.reshape(len(heights), -1), heights
