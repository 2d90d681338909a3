"""Draw the pictures of doc/kernel.md and doc/from-kerneldensity.md."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import make_moons

from skpartition import AdaptivePartitionDensity, DensityDisplay

from .common import IMAGES


def draw_bounds() -> plt.Figure:
    waits = pd.DataFrame({"Wait": np.random.default_rng(0).exponential(size=2000)})
    figure, axes = plt.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
    x = np.linspace(0, 5)
    for ax, bounds in zip(axes, [None, (0, None)], strict=True):
        model = AdaptivePartitionDensity(bandwidth=0.15, bounds=bounds).fit(waits)
        DensityDisplay.from_estimator(model, ax=ax)
        ax.plot(x, np.exp(-x), "k--", linewidth=1, label="True density")
        ax.set(title=f"bounds={bounds}", xlim=(-0.6, 5), ylim=(0, 1.05))
    axes[1].legend(frameon=False)
    return figure


def draw_with_and_without_bandwidth() -> plt.Figure:
    X = make_moons(2000, noise=0.08, random_state=0)[0]
    figure, axes = plt.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
    for ax, bandwidth in zip(axes, [0.15, None], strict=True):
        model = AdaptivePartitionDensity(bandwidth=bandwidth).fit(X)
        DensityDisplay.from_estimator(model, X[:300], ax=ax)
        ax.set(title=f"bandwidth={bandwidth}", xlim=(-1.5, 2.5), ylim=(-1, 1.5))
    axes[0].get_legend().remove()
    return figure


if __name__ == "__main__":
    draw_bounds().savefig(IMAGES / "kernel-bounds.png", dpi=100)
    draw_with_and_without_bandwidth().savefig(IMAGES / "kernel-adaptive.png", dpi=100)
