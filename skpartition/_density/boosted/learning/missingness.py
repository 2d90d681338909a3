"""Learn in which rows each column is missing."""

import numpy as np
from scipy.special import logit

from skpartition._partition.forest import Binning, Forest
from skpartition._typing import Floats

from ..missingness import Indicator, Missingness, predictors_of
from .corrections.booster import Booster, choose_cuts
from .corrections.corrector import MAX_CLASS_PREDICTORS, MAX_CLASSES
from .corrections.design import BENDS, Basis, Design, category_basis, number_basis
from .corrections.losses import OddsLoss
from .corrections.predictor import Target
from .corrections.scored import MIN_HELD_OUT, chance_evidence
from .mixtures.ensemble import count_held_out
from .observations import Observations

MAX_ROWS = 20_000
MAX_ROUNDS, RATE = 30, 0.3


def fit_missingness(
    data: Observations, boosts: bool, rng: np.random.Generator
) -> Missingness | None:
    """Unless it ``boosts``, there are linear terms but no partitions."""
    missing, d = np.isnan(data.recorded), len(data.features)
    if not missing.any():
        return None
    rates = np.average(missing, axis=0, weights=data.weights)
    patterns: dict[bytes, list[int]] = {}
    for j in np.argsort(rates, kind="stable").tolist():
        patterns.setdefault(np.packbits(missing[:, j]).tobytes(), []).append(j)

    is_held = (data.places < count_held_out(len(data.X), 1))[:MAX_ROWS]
    rows, n_held = np.argsort(~is_held, kind="stable"), int(is_held.sum())
    centres = np.array([-1.0 if f.n_categories else f.centre for f in data.features])
    scales = np.array([feature.scale for feature in data.features])
    A, weights = predictors_of(data.recorded[rows], centres, scales), data.weights[rows]
    bases: dict[int, Basis] = {}
    cuts: list[Floats] = [np.empty(0)] * d + [np.array([0.5])] * d
    for columns in patterns.values():
        if rates[columns[0]]:
            bases[d + columns[0]] = category_basis(A[:, d + columns[0]], 2, BENDS)
        for j in columns:
            bases[j], cuts[j] = _basis_and_cuts(data, j, A[:, j])
    design, binning, order = Design.of(bases), Binning.of(A, cuts), list(bases)

    def fit(columns: list[int]) -> Indicator:
        k, rate = d + columns[0], rates[columns[0]]
        earlier, every = order[: order.index(k)], np.ones(len(A), dtype=bool)
        if not earlier:
            return Indicator(columns, float(logit(rate)), None, Forest.empty())
        booster = None
        if boosts and n_held >= MIN_HELD_OUT:
            booster = Booster(
                binning.select(
                    every, np.array(earlier[-MAX_CLASS_PREDICTORS:], np.intp)
                ),
                weights,
                n_held,
                chance_evidence(d) / weights[:n_held].sum(),
                RATE,
                rng,
                lambda message: None,
            )
        protected = np.zeros(2 * d, dtype=bool)
        target = Target(
            design.before(k, every), weights, protected, True, booster, lambda _: None
        )
        shares = np.tile([rate, 1 - rate], (len(A), 1))
        own = target.fit(OddsLoss(shares, (A[:, k] == 0).astype(np.intp)), MAX_ROUNDS)
        return Indicator(columns, float(logit(rate)), own.terms, own.forest)

    indicators = [fit(own) for own in patterns.values() if rates[own[0]]]
    return Missingness(centres, scales, indicators)


def _basis_and_cuts(data: Observations, j: int, z: Floats) -> tuple[Basis, Floats]:
    feature, family = data.features[j], BENDS + 1 + j
    if size := feature.n_categories:
        edges = np.arange(0.5, size, size // MAX_CLASSES + 1)
        return category_basis(z, size + 1, family), edges
    values = np.unique(z) if len(feature.levels) else np.empty(0)
    edges = values[:-1] / 2 + values[1:] / 2
    is_cell = np.full(len(edges) + 1, len(edges) > 0)
    return number_basis(z, edges, is_cell, family), choose_cuts(
        z, edges, len(edges) > 0
    )
