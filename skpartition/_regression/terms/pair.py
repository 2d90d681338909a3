"""A surface in two columns: products of their own functions, smooth or sharp."""

from dataclasses import dataclass, replace

import numpy as np

from ..._typing import Floats
from .basis import AxisBasis, Places, Product
from .priors import Prior
from .term import Term

MOST_FUNCTIONS = 14  # of each column; a pair has about the square of it
STEP = 1.5  # how fine a step counts as: just after the lines
DECAYS = (6.0, 2.5, 0.7)  # powers of the frequency by which a side's variances fall
BESIDE_STEPS, SHARP_DECAY = 1e-3, 8  # the same, on a side that is all but flat between
LEAST_SIZE = 0.2  # lest a step that few rows have passed be magnified
RIDGE = 1e-3  # on the main effects, which the columns may all but share
CENTRING_ROWS = 20_000  # enough to place the main effects
UNSEEN = 1e-2  # a function of less size lies between the values that the column takes


@dataclass(frozen=True, eq=False)
class Side:
    """What one column brings to a pair: functions of size about 1, coarsest first."""

    axis: AxisBasis
    places: Places
    waves: Floats  # how fine each function is, from 1

    @property
    def width(self) -> int:
        return self.axis.width


def make_side(X: Floats, term: Term, steps: AxisBasis | None) -> Side:
    """From a column's category or smooth term, and from any steps."""
    if term.is_sparse:
        axis = term.basis.centred(min(term.basis.width - 1, MOST_FUNCTIONS))
        return Side(axis, axis.locate(X), np.ones(axis.width))
    kinds = np.repeat(
        [p.kind for p in term.priors], [len(p.variances) for p in term.priors]
    )
    is_bend = kinds == "bends"
    waves = np.where(is_bend, 1.0 + np.cumsum(is_bend), 1.0)
    waves[np.flatnonzero(kinds == "line")[1:]] = np.inf  # the first is the straightened
    if "category" in kinds:
        waves[-1] = np.inf  # the others determine it
    knots, table = term.basis.knots, term.basis.table
    if steps:
        knots = np.union1d(knots, steps.knots)
        x = np.append(knots, np.nan)
        table = np.hstack([term.basis.at(x), steps.at(x)])
        waves = np.append(waves, np.full(steps.width, STEP))
    order = np.argsort(waves, kind="stable")[
        : min(MOST_FUNCTIONS, np.isfinite(waves).sum())
    ]
    axis = AxisBasis(term.basis.feature, knots, np.ascontiguousarray(table[:, order]))
    places = axis.locate(X)
    sizes = np.sqrt(places.shares(len(knots) + 1) @ axis.table**2)
    kept = sizes > UNSEEN
    axis, waves = axis.select(kept), waves[order][kept]
    if "category" not in kinds:
        axis = replace(axis, table=axis.table / np.maximum(sizes[kept], LEAST_SIZE))
    return Side(axis, places, waves)


def pair_term(first: Side, second: Side, size: int) -> Term:
    """With at most ``size`` functions of each column."""
    axes = [side.axis.select(slice(size)) for side in (first, second)]
    waves = first.waves[:size], second.waves[:size]
    factors = np.indices((axes[0].width, axes[1].width), np.int64).reshape(2, -1)
    # Products that are fine both ways are rarely needed, and would be the most.
    reach = np.hypot(waves[0][factors[0]], waves[1][factors[1]])
    factors = np.ascontiguousarray(factors[:, reach <= max(size + 1, reach.min())])
    n_mains = 1 + axes[0].width + axes[1].width
    raw = Product(axes[0], axes[1], factors, np.zeros((n_mains, factors.shape[1])))
    places = first.places, second.places

    every = 1 + len(first.places.left) // CENTRING_ROWS
    sample = [
        Places(p.left[::every].copy(), p.fraction[::every].copy()) for p in places
    ]
    both = raw.sides((sample[0], sample[1]), slice(None))
    products = both[:, 1 + factors[0]] * both[:, 1 + axes[0].width + factors[1]]
    ridge = RIDGE * len(both) * np.diag(np.arange(n_mains) > 0)
    mains = np.linalg.solve(both.T @ both + ridge, both.T @ products)

    spectra = list(map(_spectra, waves))
    shapes = spectra[0][:, None, factors[0]] * spectra[1][None, :, factors[1]]
    shapes = shapes.reshape(-1, raw.width)
    prior = Prior.among(shapes / shapes.sum(axis=1, keepdims=True), "pair")
    return Term(replace(raw, mains=np.ascontiguousarray(mains)), places, [prior])


def _spectra(waves: Floats) -> Floats:
    """How one side's variances may fall: smoothly, or to all but its steps.

    Of shape (n_spectra, len(waves)).
    """
    spectra = list(waves ** -np.c_[DECAYS].T)
    if STEP in waves:
        spectra.append(np.where(waves == STEP, 1, BESIDE_STEPS * waves**-SHARP_DECAY))
    return np.unique(spectra, axis=0)


def leading_factors(term: Term) -> tuple[AxisBasis, AxisBasis]:
    """The function of each column whose product is nearest to the surface."""
    first, second = term.basis.first, term.basis.second
    weights = np.zeros((first.width, second.width))
    weights[tuple(term.basis.factors)] = term.coefficients
    left, sizes, right = np.linalg.svd(weights)
    root = np.sqrt(sizes[0])
    return first.merge(root * left[:, 0]), second.merge(root * right[0])


def prune(term: Term, kept: np.ndarray) -> Term:
    """The term without the products that its prior has no use for."""
    (prior,) = term.priors
    assert prior.shapes is not None
    prior = replace(
        prior, variances=prior.variances[kept], shapes=prior.shapes[:, kept]
    )
    pruned = Term(term.basis.select(kept), term.places, [prior])
    pruned.coefficients = term.coefficients[kept]
    return pruned
