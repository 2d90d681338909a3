"""The default density's loss and fitting time, beside tuned peers."""

import numpy as np
from scipy import stats

from skpartition import AdaptivePartitionDensity

from .common import duration, figure, markdown, shape, timed
from .density_cases import CASES, LAWS, QUICK, draws
from .density_peers import mixture_sweep, tuned_kernel

KL_FLOOR = 0.01  # added to both sides, since a peer's model may be the truth


def ours(X):
    return AdaptivePartitionDensity().fit(X).score_samples


def measure(fit, case, spread):
    """Mean loss, and mean seconds to fit."""
    results = []
    for draw in case:
        score, seconds = timed(fit, draw.spread if spread else draw.train)
        results.append((draw.loss(score(draw.fresh)), seconds))
    return np.mean(results, axis=0)


def report(quick):
    rows, ratios, gains, speedups = [], [], [], []
    for name in QUICK if quick else CASES:
        case = draws(name, quick)
        kernel = measure(tuned_kernel, case, spread=True)[0]
        mixture, sweep_time = measure(mixture_sweep, case, spread=True)
        loss, our_time = measure(ours, case, spread=False)
        best = min(kernel, mixture)
        if name in LAWS:
            ratios.append((max(loss, 0) + KL_FLOOR) / (max(best, 0) + KL_FLOOR))
        else:
            gains.append(best - loss)
        if len(case[0].train) >= 10_000:
            speedups.append(sweep_time / our_time)
        losses = (f"{value:.3f}" for value in (kernel, mixture, loss))
        times = duration(our_time), figure(sweep_time / our_time)
        rows.append([name, shape(*case[0].train.shape), *losses, *times])
    header = ["Case", "Rows", "Kernel", "Mixture", "Ours", "Our fit", "Sweep / ours"]
    return (
        f"{markdown(header, rows)}\n\n"
        f"Against the better peer: KL ratio {stats.gmean(ratios):.2f}; median gain on "
        f"real tables {np.median(gains):.2f} nats. From 10,000 rows up, the fit is "
        f"{figure(stats.gmean(speedups))} times faster than the mixture sweep."
    )
