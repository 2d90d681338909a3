"""Reproduce Liu and Wong's rates and Haar decay: ``python -m benchmarks.liu_wong``.

Prints the tables of doc/liu-wong.md, and draws the pictures of that page and of
doc/sieve.md.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle
from scipy import stats
from sklearn.neighbors import KernelDensity

from skpartition import AdaptivePartitionDensity, hellinger_distance, theory

from .common import IMAGES, markdown

SIZES = 1000 * 4 ** np.arange(5)
KERNEL_SIZES = SIZES[:3]  # KernelDensity takes too long beyond these
REPEATS = 5


@dataclass(frozen=True)
class Law:
    """A density on the unit cube."""

    n_features: int
    pdf: Callable
    draw: Callable


def in_cube(X):
    return ((X >= 0) & (X <= 1)).all(axis=1)


def by_rejection(n_features, height, n_relevant=2):
    """The law whose density is ``height``, at most 4, in its first features."""

    def draw(n, rng):
        proposals = rng.random((5 * n + 500, n_relevant))
        kept = proposals[4 * rng.random(len(proposals)) < height(*proposals.T)][:n]
        return np.column_stack([kept, rng.random((n, n_features - n_relevant))])

    return Law(n_features, lambda X: height(*X.T[:n_relevant]) * in_cube(X), draw)


def two_normals(first_covariance):
    d = len(first_covariance)
    first = stats.multivariate_normal([0.25] * d, first_covariance)
    second = stats.multivariate_normal([0.75] * d, 0.05**2)

    def draw(n, rng):  # fewer than one row in a million is clipped
        k = rng.binomial(n, 0.4)
        return np.r_[first.rvs(k, rng), second.rvs(n - k, rng)].clip(0, 1)

    return Law(d, lambda X: 0.4 * first.pdf(X) + 0.6 * second.pdf(X), draw)


def disc(x, y):
    area = np.pi * 0.3**2
    return 0.3 + 0.7 / area * (np.hypot(x - 0.45, y - 0.55) < 0.3)


def waves(x, y):
    """Both margins are uniform, so no feature looks relevant on its own."""
    return 1 + 0.9 * np.sin(2 * np.pi * x) * np.sin(2 * np.pi * y)


CUBE = Law(3, lambda X: 64.0 * in_cube(4 * X), lambda n, rng: rng.random((n, 3)) / 4)
BLOBS_2 = two_normals(0.05**2 * np.eye(2))
BLOBS_3 = two_normals(np.array([[25, 9, 0], [9, 25, 0], [0, 0, 25]]) * 1e-4)


def fit_sieve(X, pseudocount=0):
    return AdaptivePartitionDensity(
        method="sieve", bounds=(0, 1), resolution=0, pseudocount=pseudocount
    ).fit(X)


def fit_kernel(X):
    """The bandwidth is chosen on held-out rows, by the faster of two equal sums."""

    def held_out(bandwidth):
        return AdaptivePartitionDensity(bandwidth=bandwidth).fit(X[500:]).score(X[:500])

    return KernelDensity(bandwidth=max(np.geomspace(0.02, 0.5, 15), key=held_out)).fit(
        X
    )


def hellinger(law, model, n_draws, rng):
    """By Monte Carlo over both densities, which keeps the integrand within [0, 1]."""
    if law is CUBE:  # a partition itself, with errors too small for Monte Carlo
        truth = AdaptivePartitionDensity(n_regions=7, bounds=(0, 1), pseudocount=0)
        truth.fit(law.draw(1000, rng))
        return hellinger_distance(truth.partition_, model.partition_)
    X = np.r_[law.draw(n_draws, rng), model.sample(n_draws, random_state=0)]
    f, g = law.pdf(X), np.exp(model.score_samples(X))
    return np.sqrt(np.sum((np.sqrt(f) - np.sqrt(g)) ** 2 / (f + g)) / n_draws)


def measure(law, fit=fit_sieve):
    """Per sample size, the mean error and the last fit."""
    rng = np.random.default_rng(0)
    sizes, repeats, n_draws = (
        (KERNEL_SIZES, 1, 1000) if fit is fit_kernel else (SIZES, REPEATS, 50_000)
    )
    models = [[fit(law.draw(n, rng)) for _ in range(repeats)] for n in sizes]
    errors = [[hellinger(law, m, n_draws, rng) for m in row] for row in models]
    return np.mean(errors, axis=1), models


def slope(values):
    if np.min(values) < 1e-9:
        return "none"
    return f"{np.polyfit(np.log(SIZES[: len(values)]), np.log(values), 1)[0]:.2f}"


def print_table(header, rows):
    print(markdown(header, rows), end="\n\n", flush=True)


def error_cells(errors):
    cells = [f"{error:.3f}" for error in errors]
    return cells + [""] * (len(SIZES) - len(errors)) + [slope(errors)]


def plot_errors(ax, label, errors, rate=None, **style):
    (line,) = ax.loglog(SIZES[: len(errors)], errors, "o-", ms=4, label=label, **style)
    if rate is not None:
        ax.loglog(SIZES, rate * errors[0] / rate[0], ":", color=line.get_color())


def study_rates(sparsity_ax, variation_ax):
    rows = [["Example 4.2.1", *error_cells(measure(CUBE)[0]), "", ""]]
    errors, _ = measure(CUBE, partial(fit_sieve, pseudocount=0.5))
    rows.append(["The same, with pseudocount 0.5", *error_cells(errors), "-0.50", ""])
    plot_errors(sparsity_ax, "4.2.1, with pseudocount", errors)
    size_rows = []
    for name, law, r, ax in [
        ("Example 4.2.2", BLOBS_2, 1 / 2, sparsity_ax),
        ("Example 4.2.3", BLOBS_3, 1 / 3, sparsity_ax),
        ("Disc", by_rejection(2, disc), 1 / 2, variation_ax),
    ]:
        errors, models = measure(law)
        rate = theory.convergence_rate(SIZES, r)
        rows.append(
            [name, *error_cells(errors), f"{-r / (2 * r + 1):.2f}", slope(rate)]
        )
        plot_errors(ax, name.removeprefix("Example "), errors, rate)
        chosen = [round(np.mean([len(m.partition_) for m in row])) for row in models]
        formula = [theory.sieve_size(n, r) for n in SIZES]
        size_rows.append([f"{name}, chosen", *chosen, slope(chosen)])
        size_rows.append([f"{name}, by (2.5)", *formula, slope(formula)])
    print_table(["Density", *SIZES, "Slope", "Power", "With logs"], rows)
    print_table(["Regions", *SIZES, "Slope"], size_rows)


def study_selection(ax):
    rate = SIZES**-0.25 * np.log(SIZES) ** 1.25  # Theorem 6.1, for 2 Lipschitz features
    rows = []
    for number, p in enumerate([2, 10, 50]):
        law = by_rejection(p, waves)
        errors, models = measure(law)
        idle = [m.feature_importances_[2:].any() for row in models for m in row]
        rows.append(
            [f"Sieve, {p}", *error_cells(errors), f"{sum(idle)} of {len(idle)}"]
        )
        plot_errors(ax, f"sieve, {p}", errors, rate if p == 2 else None, c=f"C{number}")
        errors, _ = measure(law, fit_kernel)
        rows.append([f"KernelDensity, {p}", *error_cells(errors), ""])
        plot_errors(ax, f"kernel, {p}", errors, c=f"C{number}", mfc="white", lw=0.7)
    print_table(["Method, features", *SIZES, "Slope", "Idle feature cut"], rows)
    print(f"Slope of Theorem 6.1 with its logarithms: {slope(rate)}\n")


def study_haar(axes):
    rows = []
    cases = [("Example 4.2.2", BLOBS_2, 1024), ("Example 4.2.3", BLOBS_3, 128)]
    for (name, law, side), (left, right) in zip(cases, axes, strict=True):
        shape = (side,) * law.n_features
        centres = (np.indices(shape).reshape(len(shape), -1).T + 0.5) / side
        coefficients = theory.haar_coefficients(
            np.sqrt(law.pdf(centres)).reshape(shape)
        )
        sizes = np.sort(np.abs(coefficients))[::-1]
        betas = [theory.decay_exponent(sizes[:k]) for k in (100, 10_000)]
        betas.append(np.log10(sizes[999] / sizes[9999]))
        limit = 1 / 2 + 1 / law.n_features
        rows.append([name, side, *(f"{beta:.2f}" for beta in [*betas, limit])])
        left.plot(np.arange(1, 10**5), coefficients[: 10**5 - 1], lw=0.6)
        left.set(xscale="log", title=name, xlabel="position, coarse to fine")
        left.set(ylabel="coefficient")
        ranks = np.unique(np.geomspace(1, len(sizes), 500).astype(int))
        right.loglog(ranks, sizes[ranks - 1], label="sorted sizes")
        guide = sizes[999] * (ranks / 1000) ** -limit
        right.loglog(ranks, guide, ":", label=f"slope {-limit:.2f}")
        right.set(xlabel="rank", ylim=(1e-8, 10))
        right.legend()
    fits = ["Largest 100", "Largest 10,000", "Ranks 1,000 to 10,000"]
    print_table(["Density", "Grid side", *fits, "Limit"], rows)


def draw_partition(ax):
    X = BLOBS_2.draw(2000, np.random.default_rng(0))
    partition = fit_sieve(X).partition_
    shades = plt.cm.Blues(
        0.9 * np.sqrt(partition.densities / partition.densities.max())
    )
    for low, high, shade in zip(partition.lower, partition.upper, shades, strict=True):
        ax.add_patch(Rectangle(low, *(high - low), fc=shade, ec="0.3", lw=0.5))
    ax.set(aspect="equal", title=f"{len(partition)} regions from {len(X):,} rows")


def save(figure, name):
    figure.savefig(IMAGES / name, dpi=90)
    plt.close(figure)


def main():
    figure, axes = plt.subplots(
        1, 3, figsize=(11, 4), sharey=True, layout="constrained"
    )
    study_rates(*axes[:2])
    study_selection(axes[2])
    titles = ["Spatial sparsity", "Bounded variation", "Two relevant features among p"]
    for ax, title in zip(axes, titles, strict=True):
        ax.set(title=title, xlabel="rows")
        ax.legend(fontsize="small", loc="lower left")
    axes[0].set(ylabel="Hellinger error")
    save(figure, "liu-wong-rates.png")

    figure, axes = plt.subplots(2, 2, figsize=(9, 6), layout="constrained")
    study_haar(axes)
    save(figure, "liu-wong-haar.png")

    figure, ax = plt.subplots(figsize=(4.5, 4.5), layout="constrained")
    draw_partition(ax)
    save(figure, "sieve-partition.png")


if __name__ == "__main__":
    main()
