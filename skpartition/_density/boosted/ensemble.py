"""Average Gaussian mixtures of many sizes over several folds.

Held-out rows weigh the sizes against each other. The average is itself one larger
Gaussian mixture, so the warp needs nothing more to use it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ..._parallel import ordered_map
from ..._typing import Floats
from .components import Components, Rows
from .em import PRIOR_DISCOUNT, growing_mixtures, improve, log_densities, single_normal
from .mixture import Mixture
from .sizing import pruned_mixture, size_limit

MAX_SIZE = 320
MAX_FOLDS = 10
FOLD_ROWS = 20_000  # folds are added until together they have seen this many rows
MAX_HELD_OUT = 10_000
MIN_PROGRESS = 4e-3  # nats per observation over two sizes, for growth to go on
# One small mixture is smoother and quicker, so it is kept if it loses under this.
PLAIN_LOSS = 3e-3
PLAIN_SIZES = 6
MIN_SHARE = 0.01
STRAY_WEIGHT = 0.1  # observations in a broad component, which catches stray rows
STRAY_DEVIATION = 2.0

Blend: TypeAlias = list[tuple[Components, float]]  # mixtures, and each one's share


def count_held_out(n_rows: int) -> int:
    return min(n_rows // MAX_FOLDS, MAX_HELD_OUT)


def fit_blend(
    rows: Rows, rng: np.random.Generator, report: Callable[[str], None]
) -> tuple[Blend, Blend]:
    """The blend, and a stand-in for it that has not overfitted the first rows.

    Those are the ``count_held_out`` rows that the partitions are then judged on.
    """
    if size_limit(rows, MAX_SIZE) == 1:
        return ([(single_normal(rows), 1.0)],) * 2
    stages, scores, weights = _grow_folds(rows, rng, report)
    shares, blended = _stack(scores, weights)
    for stage, score in zip(stages[:PLAIN_SIZES], scores, strict=False):
        if np.average(blended - score, weights=weights) < PLAIN_LOSS:
            return ([(pruned_mixture(stage[0], rows), 1.0)],) * 2

    # Each fold was judged alone. Their average bears larger mixtures than one does.
    n_folds = len(stages[0])
    shares *= np.array([len(stage[0]) for stage in stages]) ** (1 - 1 / n_folds)
    kept = np.flatnonzero(shares > MIN_SHARE * shares.sum())
    blend = [(fit, shares[k]) for k in kept for fit in stages[k]]
    # A step on all the rows lets each mixture see those that it was held from.

    refitted = [
        (improve(fit, rows, 1, discount=PRIOR_DISCOUNT)[0], share)
        for fit, share in blend
    ]
    return refitted, blend[::n_folds]


def _grow_folds(
    rows: Rows, rng: np.random.Generator, report: Callable[[str], None]
) -> tuple[list[list[Components]], Floats, Floats]:
    """Each size's mixtures, their held-out log densities, and those rows' weights."""
    n_folds = min(-(-FOLD_ROWS // len(rows)), MAX_FOLDS)
    part = np.arange(len(rows)) // count_held_out(len(rows))
    shared = rows if n_folds == 1 else replace(rows, n_jobs=None)
    held = [shared[part == fold] for fold in range(n_folds)]
    paths = [
        growing_mixtures(shared[part != fold], size_limit(rows, MAX_SIZE), seed)
        for fold, seed in enumerate(rng.spawn(n_folds))
    ]
    weights = np.concatenate([fold.weights for fold in held])
    strays = np.concatenate([_stray_log_density(fold) for fold in held])
    strays += np.log(STRAY_WEIGHT / rows.weights.sum())

    stages: list[list[Components]] = []
    scores, progress = np.empty((0, len(weights))), []
    while all(steps := ordered_map(lambda path: next(path, None), paths, rows.n_jobs)):
        stages.append([step[0] for step in steps if step])
        score = np.concatenate(list(map(log_densities, stages[-1], held)))
        scores = np.vstack([scores, np.logaddexp(score, strays)])
        progress.append(np.average(_stack(scores, weights)[1], weights=weights))
        gain = progress[-1] - progress[0]
        report(f"{len(stages[-1][0])} component(s) gain {gain:.3f} nats a row")
        if len(stages) > 2 and progress[-1] - progress[-3] < MIN_PROGRESS:
            break
    return stages, scores, weights


def _stray_log_density(rows: Rows) -> Floats:
    squares = (rows.Z[1:] ** 2).sum(axis=0) / STRAY_DEVIATION**2
    return -0.5 * (squares + rows.n_features * np.log(2 * np.pi * STRAY_DEVIATION**2))


def _stack(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The shares of models that best predict the held-out rows, and their scores."""
    top = scores.max(axis=0)
    densities, shares = np.exp(scores - top), np.full(len(scores), 1 / len(scores))
    for _ in range(30):  # stopping EM early keeps the shares from chasing noise
        shares *= densities @ (weights / (shares @ densities + 1e-300)) / weights.sum()
    return shares, top + np.log(shares @ densities + 1e-300)


def to_mixture(blend: Blend, columns: list[int], n_given: int) -> Mixture:
    """One mixture of all the blend's components and the broad one."""
    d = len(columns)
    counts = np.concatenate([fit.counts for fit, _ in blend])
    weights = np.concatenate([s * fit.counts / fit.counts.sum() for fit, s in blend])
    weights = np.r_[weights / weights.sum(), STRAY_WEIGHT / blend[0][0].counts.sum()]
    means = np.vstack([*(fit.means for fit, _ in blend), np.zeros(d)])
    # A new row lies farther from an estimated normal than the rows that fitted it.
    widening = np.sqrt(1 + (d + 2) / counts)[:, None, None]
    whitening = np.concatenate([fit.whitening() for fit, _ in blend]) / widening
    whitening = np.concatenate([whitening, np.eye(d)[None] / STRAY_DEVIATION])
    return Mixture.of(columns, n_given, weights / weights.sum(), means, whitening)
