"""The smooth part of a numeric column: a line, bends, and the effect of a gap."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..._typing import Floats
from .._lookup import locate
from .basis import AxisBasis, Places
from .priors import Prior, curve_shapes
from .straighten import N_CELLS, straighten
from .term import Term

CORNER = 2.5  # half-waves, in the spectrum whose principal functions are the bends
SPARE_BENDS = 2  # beyond the number of values, for the doubt between them
# The power by which it falls. The first draws a smooth curve with fewer bends. The
# second swings less at the ends, which matters once a pair multiplies the swings.
SUPPLE, TAME = 5, 3
EMPTY = 0.5  # the weight of the whole range beside the data's; it keeps the ends tame
ONE = np.ones((1, 1))
ONE.flags.writeable = False


class Layout(NamedTuple):
    """A column's knots, and its rows among them, which all its smooth terms share."""

    feature: int
    period: float
    n_values: int
    knots: Floats
    t: Floats  # the knots on the straightened scale
    is_bent: bool
    places: Places


@dataclass(eq=False)
class SmoothTerm(Term):
    layout: Layout


def smooth_term(X: Floats, feature: int, period: float, n_bends: int) -> SmoothTerm:
    """Nothing here depends on y or on the weights."""
    column, t, is_bent = X[:, feature], np.zeros(0), False
    x, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if period:
        knots = np.linspace(0, period, 2 * N_CELLS + 1)
    elif len(x) > 1:
        knots, t, is_bent = straighten(x, counts)
    else:
        knots = np.resize(np.append(x, x if len(x) else 0.0), 2)
    places = Places(*locate(column, knots))
    layout = Layout(feature, period, len(x), knots, t, is_bent, places)
    return term_on(layout, n_bends, SUPPLE)


def term_on(layout: Layout, n_bends: int, order: int) -> SmoothTerm:
    feature, period, n_values, knots, t, is_bent, places = layout
    shares = places.shares(len(knots) + 1)
    gap_share, shares = shares[-1], shares[:-1] / (shares[:-1].sum() or 1)

    blocks: list[tuple[Floats, Floats, str]] = []
    if n_values > 1 and period:
        waves = _waves(
            knots / period, max(min(n_bends, n_values + SPARE_BENDS) // 2, 1)
        )
        blocks.append((waves - shares @ waves, _wave_shapes(waves.shape[1]), "bends"))
    elif n_values > 1:
        lines = [t, _unit(knots)] if is_bent and n_values > 2 else [_unit(knots)]
        blocks += [(_standardise(line, shares)[:, None], ONE, "line") for line in lines]
        if size := min(n_bends, n_values - 2 + SPARE_BENDS) * (n_values > 2):
            blocks.append((_bends(t, shares, size, order), curve_shapes(size), "bends"))
    tables = [np.vstack([table, 0 * table[0]]) for table, _, _ in blocks]
    priors = [Prior.among(shapes, kind) for _, shapes, kind in blocks]
    if gap_share and n_values:
        tables.append(np.append(np.zeros(len(knots)), 1)[:, None] - gap_share)
        priors.append(Prior.among(ONE, "gap"))
    table = np.hstack([np.zeros((len(knots) + 1, 0)), *tables])
    return SmoothTerm(AxisBasis(feature, knots, table), places, priors, layout)


def _unit(x: Floats) -> Floats:
    x = np.ldexp(x, -np.frexp(np.abs(x).max())[1])
    return (x - x[0]) / (x[-1] - x[0])


def _standardise(values: Floats, shares: Floats) -> Floats:
    values = values - shares @ values
    return values / np.sqrt(shares @ values**2)


@cache
def _even_bends(size: int, order: int) -> AxisBasis:
    """The principal functions of a smooth, stationary process on an even grid, less its
    straight part. They have about 2, 3, ... half-waves."""
    t = np.linspace(0, 1, 2 * N_CELLS + 1)
    waves = np.arange(1, 2 * size + 24) / 2
    angles = np.pi * np.outer(t, waves)
    process = np.hstack([np.cos(angles), np.sin(angles)])
    process *= np.tile((1 + (waves / CORNER) ** 2) ** (-order / 2), 2)
    lines = np.linalg.qr(np.vander(t, 2))[0]
    functions = np.linalg.svd(process - lines @ (lines.T @ process), False)[0]
    return AxisBasis(
        0, t, np.ascontiguousarray(np.pad(functions[:, :size], ((0, 1), (0, 0))))
    )


def _bends(t: Floats, shares: Floats, size: int, order: int) -> Floats:
    """Bends that are nearly orthonormal over the data, and so can be judged apart.

    Empty stretches are given some weight too, or the bends would grow wild in them.
    They are of shape (len(t), size).
    """
    table = np.column_stack([np.ones(len(t)), t, _even_bends(size, order).at(t)])
    weights = (shares + EMPTY * np.gradient(t)) / (1 + EMPTY)
    gram = (table.T * weights) @ table
    gram += 1e-9 * np.diag(gram.diagonal())
    bends = table @ np.linalg.inv(np.linalg.cholesky(gram))[2:].T
    bends -= shares @ bends
    line = _standardise(t, shares)
    return bends - np.outer(line, (shares * line) @ bends)


def _waves(phase: Floats, count: int) -> Floats:
    angles = 2 * np.pi * np.outer(phase, np.arange(1, count + 1))
    return np.sqrt(2) * np.dstack([np.cos(angles), np.sin(angles)]).reshape(
        len(phase), -1
    )


@cache
def _wave_shapes(size: int) -> Floats:
    return np.repeat(curve_shapes(size)[:, ::2], 2, axis=1)


def coarsen(term: Term, n_bends: int) -> Term:
    """A fresh term with the same functions, less all but the first bends."""
    kept, priors = [], []
    for prior in term.priors:
        size, shapes = len(prior.variances), prior.shapes
        assert shapes is not None
        if prior.kind == "bends" and size > n_bends:
            shapes = curve_shapes(n_bends)
        kept.append(np.arange(size) < shapes.shape[1])
        priors.append(Prior.among(shapes, prior.kind))
    used = np.concatenate([np.zeros(0, bool), *kept])
    basis = term.basis if used.all() else term.basis.select(used)
    return Term(basis, term.places, priors)
