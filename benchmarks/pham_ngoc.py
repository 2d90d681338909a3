"""Pham Ngoc's simulation study: print its table and draw its reconstructions.

python -m benchmarks.pham_ngoc [runs]
"""

import sys
from itertools import product

import matplotlib.pyplot as plt
import numpy as np

from .common import IMAGES, markdown
from .regression_cases import DESIGNS, GRID, ROUGH, draw_x, standardised
from .regression_peers import ours

N = 1024
RULES = {"E1": "large_variance", "E2": "small_variance", "E3": "universal"}
SHOWN = [
    ("Blocks", "Hole2", 4),
    ("Bumps", "Sine", 4),
    ("HeaviSine", "Sine", 7),
    ("Doppler", "Hole2", 4),
]


def methods(design: str, rsnr: float) -> dict[str, dict]:
    """The paper's rules are told G and sigma; the default is told nothing."""
    known = {"design_cdf": DESIGNS[design], "noise": 1 / rsnr}
    rules = {name: {"shrinkage": rule, **known} for name, rule in RULES.items()}
    return rules | {"Default": {}}


def readings(design: str, rsnr: float) -> dict[str, dict]:
    """The places where the paper, read to the letter, gives another estimator."""
    rules = methods(design, rsnr)
    printed = 20 / (rsnr**2 * N * np.log(N))
    return {
        "E1": rules["E1"],
        "E1, tau(n) as printed": rules["E1"] | {"shrinkage_params": {"tau2": printed}},
        "E2": rules["E2"],
        "E2, the sum as printed": rules["E2"] | {"coefficients": "empirical"},
    }


def simulate(signal: str, design: str, rsnr: float, rng: np.random.Generator):
    x = draw_x(DESIGNS[design], N, rng)
    truth = standardised(ROUGH[signal])(x)
    return x, truth + rng.standard_normal(N) / rsnr, truth


def print_table(choose, settings: list[tuple[str, str, int]], n_runs: int) -> None:
    names = list(choose(*settings[0][1:]))
    rows, rng = [], np.random.default_rng(0)
    for signal, design, rsnr in settings:
        totals = np.zeros(len(names))
        for _ in range(n_runs):
            x, y, truth = simulate(signal, design, rsnr, rng)
            fits = [
                ours(x, y, **options)(x) for options in choose(design, rsnr).values()
            ]
            totals += np.sqrt(np.mean((np.array(fits) - truth) ** 2, axis=1))
        cells = (f"{1000 * total / n_runs:.0f}" for total in totals)
        rows.append([signal, rsnr, design, *cells])
    print(markdown(["Signal", "RSNR", "Design", *names], rows), end="\n\n")


def draw_reconstructions() -> None:
    figure, axes = plt.subplots(
        4, 4, figsize=(11, 7.5), sharex=True, sharey="row", layout="constrained"
    )
    rng = np.random.default_rng(0)
    for row, (signal, design, rsnr) in zip(axes, SHOWN, strict=True):
        x, y, _ = simulate(signal, design, rsnr, rng)
        row[0].set_ylabel(f"{signal}\n{design}, RSNR {rsnr}")
        for ax, (name, options) in zip(row, methods(design, rsnr).items(), strict=True):
            ax.plot(GRID, standardised(ROUGH[signal])(GRID), c="#e8a33d", lw=1.6)
            ax.plot(GRID, ours(x, y, **options)(GRID), c="#1f5f9e", lw=0.8)
            ax.spines[["top", "right"]].set_visible(False)
            if ax in axes[0]:
                ax.set_title(name)
    figure.savefig(IMAGES / "pham-ngoc.png", dpi=90)


def main(n_runs: int = 100) -> None:
    draw_reconstructions()
    study = [(s, d, rsnr) for s, rsnr, d in product(ROUGH, (4, 7), DESIGNS)]
    print_table(methods, study, n_runs)
    print_table(readings, [(signal, "Uniform", 4) for signal in ROUGH], n_runs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
