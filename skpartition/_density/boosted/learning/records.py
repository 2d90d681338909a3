"""Learn how the data was written down: values, heaps, rules and missing values."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from skpartition._partition.forest import Binning, Forest
from skpartition._typing import Floats, Integers

from ...recording import Tally
from ..atoms import Atoms
from ..heaps import Heaps
from ..recorded_margin import RecordedMargin
from ..recorder import Recorder
from .constraints import find_constraints
from .corrections.booster import Booster, choose_cuts
from .corrections.losses import OddsLoss
from .corrections.scored import MIN_HELD_OUT, chance_evidence
from .missingness import fit_missingness
from .observations import Feature, Observations

MAX_ROWS = 10_000
MAX_HEAPS, MIN_HEAP = 48, 10  # rows; any other value comes back by its quantile
N_BINS = 64
N_QUANTILES = 256
MAX_ROUNDS, RATE = 8, 0.3  # more would begin to learn rows by heart
RELATION_ROWS = 2000
RELATION_TOLERANCE = 1e-9  # in deviations: no more than arithmetic's noise


def fit_recorder(
    data: Observations,
    steps: Floats,
    order: list[int],
    boosts: bool,
    rng: np.random.Generator,
) -> Recorder:
    margins = [
        replace(
            RecordedMargin.of(tally, feature.spread_values(), step, tally),
            atoms=_atoms(feature, tally),
        )
        for feature, tally, step in zip(data.features, data.tallies, steps, strict=True)
    ]
    heaps = _fit_heaps(data, steps, boosts, rng)
    numbers = np.flatnonzero([not feature.n_categories for feature in data.features])
    relations = _exact_relations(data.recorded, numbers)
    missingness = fit_missingness(data, boosts, rng)
    return Recorder(
        margins, *relations, heaps, find_constraints(data, order), missingness
    )


def _atoms(feature: Feature, tally: Tally) -> Atoms | None:
    """Each level's cell, or each point mass's, with the commonest value in it."""
    is_discrete = len(feature.levels) > 0
    if not len(cells := feature.levels if is_discrete else feature.masses):
        return None
    with np.errstate(over="ignore"):
        scores = (tally.values - feature.centre) / feature.scale
    values = np.array(
        [
            tally.values[np.argmax(tally.counts * ((low <= scores) & (scores <= high)))]
            for low, high in cells
        ]
    )
    values, firsts = np.unique(values, return_index=True)
    lows, highs = feature.centre + feature.scale * cells[firsts].T
    lows, highs = np.minimum(lows, values), np.maximum(highs, values)
    if is_discrete:  # What lies past the ends is only the tail of their cells.
        lows[0], highs[-1] = -np.inf, np.inf
    return Atoms(values, lows, highs, is_discrete)


def _fit_heaps(
    data: Observations, steps: Floats, boosts: bool, rng: np.random.Generator
) -> list[Heaps]:
    """In order. Each sees the earlier columns as they were recorded."""
    smooth = [f.centre + f.scale * f.values[:MAX_ROWS] for f in data.features]
    X, found = np.column_stack(smooth), []
    for j, feature in enumerate(data.features):
        if not (feature.is_heaped and (known := ~np.isnan(X[:, j])).any()):
            continue
        x, weights = data.recorded[: len(X)][known, j], data.weights[: len(X)][known]
        tally, spread = Tally.of(x), X[known, j]
        top = np.sort(np.argsort(-tally.counts, kind="stable")[:MAX_HEAPS])
        values = tally.values[top[tally.counts[top] >= MIN_HEAP]]
        is_rest = ~np.isin(x, values)
        classes = np.searchsorted(values, np.where(is_rest, np.inf, x))
        cuts = np.sort(spread)[np.arange(1, N_BINS) * len(x) // N_BINS]
        cuts = np.union1d(cuts, feature.centre + feature.scale * feature.masses)
        bins = np.searchsorted(cuts, spread)
        counts = np.zeros((len(cuts) + 1, len(values) + 1))
        np.add.at(counts, (bins, classes), weights)
        odds = Forest.empty()
        if boosts and len(values) and len(x) // 10 >= MIN_HELD_OUT:
            odds = _boost_odds(X[known], counts[bins], classes, weights, rng)
        rest = Tally.of(x[is_rest] if is_rest.any() else x)
        margin = RecordedMargin.of(
            rest, _levels(int(rest.counts.sum())), steps[j], tally
        )
        quantiles = np.quantile(spread, _levels(0 if known.all() else N_QUANTILES))
        found.append(Heaps(j, values, cuts, counts, odds, margin, quantiles))
        X[known, j] = x
    return found


def _levels(size: int) -> Floats:
    return (np.arange(size, dtype=np.float64) + 0.5) / size


def _boost_odds(
    X: Floats,
    counts: Floats,
    classes: np.ndarray,
    weights: Floats,
    rng: np.random.Generator,
) -> Forest:
    """``counts`` are those of each row's bin."""
    (n, d), chances = X.shape, counts + 0.01 * weights.mean() * (counts > 0)
    chances[np.arange(n), classes] -= weights  # which would vouch for the row's heap
    loss = OddsLoss(chances / chances.sum(axis=1, keepdims=True), classes)
    cuts = [choose_cuts(x, np.empty(0), False) for x in np.nan_to_num(X.T, nan=np.inf)]
    chance_gain = chance_evidence(d) / weights[: n // 10].sum()
    settings = n // 10, chance_gain, RATE, rng
    booster = Booster(Binning.of(X, cuts), weights, *settings, lambda message: None)
    return booster.boost(loss, np.zeros(chances.shape), MAX_ROUNDS)[0]


def _exact_relations(X: Floats, numbers: Integers) -> tuple[Floats, list[int]]:
    """The linear relations that every whole row keeps, and each one's solved column."""
    rows = X[:, numbers]
    rows = rows[~np.isnan(rows).any(axis=1)]
    relations, solved = [], []
    head = rows[:RELATION_ROWS]
    with np.errstate(all="ignore"):
        means, deviations = (
            head.sum(axis=0) / len(head),
            np.ptp(head, axis=0) if len(head) else np.zeros(len(numbers)),
        )
    # The narrowest columns come first, so that a total is solved from its parts.
    usable = [
        k for k in np.argsort(deviations, kind="stable") if 0 < deviations[k] < np.inf
    ]
    if len(usable) > 1 and len(head) > 2 * len(usable) + 10:
        Z = (head[:, usable] - means[usable]) / deviations[usable]
        rest = np.abs(linalg.qr(Z, mode="r")[0].diagonal())
        is_free = rest > RELATION_TOLERANCE * np.sqrt(len(head))
        free = np.compress(is_free, usable)
        for k, z in zip(np.compress(~is_free, usable), Z.T[~is_free], strict=True):
            slopes = np.linalg.lstsq(Z[:, is_free], z, rcond=None)[0]
            slopes *= (np.abs(slopes) > 1e-7) * deviations[k] / deviations[free]
            relation = np.zeros(X.shape[1] + 1)
            relation[numbers[free]], relation[numbers[k]] = slopes, -1
            relation[-1] = means[k] - slopes @ means[free]
            errors = rows @ relation[numbers] + relation[-1]
            if np.abs(errors).max() < 1e-6 * deviations[k]:
                relations.append(relation)
                solved.append(int(numbers[k]))
    return np.reshape(relations, (-1, X.shape[1] + 1)), solved
