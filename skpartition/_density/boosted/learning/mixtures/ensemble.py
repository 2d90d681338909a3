"""Average mixtures of many sizes over several folds.

Held-out rows weigh the sizes against each other. The average is itself one larger
mixture, so the warp needs nothing more to use it.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from skpartition._parallel import ordered_map
from skpartition._typing import Floats, Integers, Mask

from ...mixture import Mixture
from .components import Components, Rows
from .em import (
    DOUBLING_SIZE,
    PRIOR_DISCOUNT,
    growing_mixtures,
    improve,
    log_densities,
    single_normal,
)
from .sizing import pruned_mixture, size_limit

MAX_SIZE = 288  # larger mixtures gain little, and every score pays for them
N_PARTS = 10  # a fold holds out one part
FOLDS_PER_FEATURE = 7  # mixtures of more features differ more, so more are averaged
MAX_FOLDS = 20
FOLD_ROWS = 20_000  # folds are added until together they have seen this many rows
MAX_FOLD_ROWS = 100_000  # that they read, where a row is worth less than one
MAX_HELD_OUT = 10_000
MIN_PROGRESS = 4e-3  # nats per observation over two sizes, for growth to go on
# Nats in all, for each parameter, that a large size must gain to be doubled again.
DOUBLING_PRICE, PRICED_ROWS = 0.11, 10_000  # fewer rows count as this many
# One small mixture is smoother and quicker, so it is kept if it loses under this.
PLAIN_LOSS = 3e-3
PLAIN_SIZE = 9
PRUNABLE_SIZE = 32
MIN_JUDGING_ROWS = 300
MIN_SHARE = 0.05  # a size with less is left out of the average
STRAY_WEIGHT = 0.1  # observations in a broad component, which catches stray rows
STRAY_DEVIATION = 2.0

type Blend = list[tuple[Components, float]]  # mixtures, and each one's share


def count_held_out(n_rows: int, effort: float) -> int:
    return min(n_rows // N_PARTS, int(MAX_HELD_OUT * effort))


def fit_blend(
    rows: Rows,
    places: Integers,
    rng: np.random.Generator,
    report: Callable[[str], None],
) -> tuple[Blend, Blend]:
    """The blend, and a stand-in for it that has not overfitted the first fold.

    A fold is a run of ``places``. The partitions are then judged on the first.
    """
    held = places < count_held_out(len(rows), rows.effort)
    if size_limit(rows, MAX_SIZE) == 1:
        unseen = single_normal(rows[~held])
        return [(single_normal(rows), 1.0)], [(unseen, 1.0)]
    stages, scores, weights = _grow_folds(rows, places, rng, report)
    shares, blended = _stack(scores, weights)
    losses = np.average(blended - scores, axis=1, weights=weights)
    if plain := _plain_start(rows, held, [s[0] for s in stages], losses, blended):
        return [(pruned_mixture(plain, rows), 1.0)], [(plain, 1.0)]

    n_folds = len(stages[0])
    shares *= _size_bonus(np.array([len(stage[0]) for stage in stages]), n_folds)
    kept = np.flatnonzero(shares > MIN_SHARE * shares.sum())
    blend = [(fit, shares[k]) for k in kept for fit in stages[k]]
    # A step on all the rows lets each mixture see those that it was held from.
    refitted = [
        (improve(fit, rows, 1, discount=PRIOR_DISCOUNT)[0], share)
        for fit, share in blend
    ]
    return refitted, blend[::n_folds]


def _size_bonus(sizes: Integers, n_folds: int) -> Floats:
    """Each fold was judged alone. Their average bears larger mixtures than one does."""
    return np.float_power(sizes, 1 - 1 / n_folds)


def _plain_start(
    rows: Rows, held: Mask, fits: list[Components], losses: Floats, blended: Floats
) -> Components | None:
    """One of the first fold's mixtures, if it does about as well as the blend."""
    close = int(np.argmax(losses < PLAIN_LOSS / rows.effort))
    if losses[close] < PLAIN_LOSS / rows.effort and len(fits[close]) <= PLAIN_SIZE:
        return fits[close]
    # Growth overshoots true clusters, and then pruning may be all that is needed.
    best, n_held = fits[np.argmin(losses)], np.count_nonzero(held)
    costly = best.n_parameters / (2 * len(rows)) > 4 * PLAIN_LOSS
    if costly and n_held >= MIN_JUDGING_ROWS and len(best) <= PRUNABLE_SIZE:
        pruned = pruned_mixture(best, rows[~held])
        loss = blended[:n_held] - log_densities(pruned, rows[held])
        if np.average(loss, weights=rows.weights[held]) < 0:
            return pruned
    return None


def _grow_folds(
    rows: Rows,
    places: Integers,
    rng: np.random.Generator,
    report: Callable[[str], None],
) -> tuple[list[list[Components]], Floats, Floats]:
    """Each size's mixtures; their held-out log densities, of (n_sizes, n_held); and
    those rows' weights.
    """
    n = len(rows)
    wanted = min(round(FOLD_ROWS / rows.weights.sum() + 0.499), -(-MAX_FOLD_ROWS // n))
    n_folds = min(max(wanted, 1), FOLDS_PER_FEATURE * (rows.n_columns - 1), MAX_FOLDS)
    starts = np.arange(n_folds) * n // max(n_folds, N_PARTS)
    masks = (places - starts[:, None]) % n < count_held_out(n, rows.effort)
    masks, n_folds = masks[masks.any(axis=1)], int(masks.any(axis=1).sum())
    shared = rows if n_folds == 1 else replace(rows, n_jobs=None)
    held = [shared[mask] for mask in masks]
    paths = [
        growing_mixtures(shared[~mask], size_limit(rows, MAX_SIZE), seed)
        for mask, seed in zip(masks, rng.spawn(n_folds), strict=True)
    ]
    weights = np.concatenate([fold.weights for fold in held])
    strays = np.concatenate([log_densities(stray(rows), fold) for fold in held])
    strays += np.log(STRAY_WEIGHT / rows.weights.sum())

    stages: list[list[Components]] = []
    scores, progress = np.empty((0, len(weights))), []
    while all(steps := ordered_map(lambda path: next(path, None), paths, rows.n_jobs)):
        stages.append([step[0] for step in steps if step])
        score = np.concatenate(list(map(log_densities, stages[-1], held, strict=True)))
        scores = np.vstack([scores, np.logaddexp(score, strays)])
        progress.append(np.average(_stack(scores, weights)[1], weights=weights))
        gain = progress[-1] - progress[0]
        report(f"{len(stages[-1][0])} component(s) gain {gain:.3f} nats a row")
        if len(stages) > 2 and progress[-1] - progress[-3] < MIN_PROGRESS / rows.effort:
            break
        if len(last := stages[-1][0]) > 0.9 * DOUBLING_SIZE:
            cost = last.n_parameters / max(rows.weights.sum(), PRICED_ROWS)
            if progress[-1] - progress[-2] < DOUBLING_PRICE * cost / rows.effort:
                break
    return stages, scores, weights


def stray(rows: Rows) -> Components:
    d, table = rows.n_features, rows.frequencies[None]
    covariance = STRAY_DEVIATION**2 * np.eye(d)[None]
    return Components(
        np.array([STRAY_WEIGHT]), np.zeros((1, d)), covariance, table, rows.sizes
    )


def _stack(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The shares of models that best predict the held-out rows, and their scores."""
    top = scores.max(axis=0)
    densities, shares = np.exp(scores - top), np.full(len(scores), 1 / len(scores))
    for _ in range(30):  # stopping EM early keeps the shares from chasing noise
        shares *= densities @ (weights / (shares @ densities + 1e-300)) / weights.sum()
    return shares, top + np.log(shares @ densities + 1e-300)


def _widening(counts: Floats, d: int) -> Floats:
    """A new row lies farther from an estimated normal than the rows that fitted it."""
    return np.sqrt(1 + (d + 2) / counts)


def pooled(blend: Blend) -> Components:
    """One mixture of all the blend's components, each widened for new rows."""
    total, parts = blend[0][0].counts.sum() / sum(share for _, share in blend), []
    for fit, share in blend:
        widening = _widening(fit.counts, fit.means.shape[1])[:, None, None]
        counts = fit.counts * (share * total / fit.counts.sum())
        parts.append(
            replace(fit, counts=counts, covariances=fit.covariances * widening**2)
        )
    return reduce(operator.add, parts)


def to_mixture(
    fit: Components, order: list[int], is_label: Mask, n_given: int
) -> Mixture:
    """The components and a broad one, of these columns in this order."""
    labels, columns = np.compress(is_label, order), np.compress(~is_label, order)
    d = len(columns)
    table = np.vstack([fit.table, fit.counts @ fit.table / fit.counts.sum()])
    weights = np.r_[fit.counts, STRAY_WEIGHT]
    means = np.vstack([fit.means, np.zeros((1, d))])
    whitening = np.concatenate([fit.whitening(), np.eye(d)[None] / STRAY_DEVIATION])
    normals = weights / weights.sum(), means, whitening
    mixture = Mixture.of(columns, n_given, *normals, labels, fit.sizes, table)
    return replace(mixture, label_places=(~is_label).cumsum(dtype=np.int32)[is_label])
