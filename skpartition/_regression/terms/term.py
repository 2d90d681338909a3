"""A term, and the design matrix of several, built a block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, chain, starmap
from operator import iadd
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..._parallel import ordered_map, row_chunks
from ..._typing import Floats, Mask
from ..groups import GroupedEquations
from ..joint import AnyEquations
from ..posterior import Equations, Posterior, WideEquations, times_triangle
from .basis import AxisBasis, Indicators
from .priors import Prior

BLOCK_VALUES = 2**19  # of the design matrix at a time, so that it stays in the cache
LEAST_ROWS = 1024  # in a block; fewer would leave BLAS waiting on the Gram matrix
# Tasks that share the blocks, and values that their Gram matrices may hold in all
MOST_TASKS, TASK_VALUES = 16, 2**22
WIDE, LEAST_WIDE = 2, 200  # coefficients for each row, and in all, to solve by the rows

type DesignBlocks = Iterator[tuple[slice, Floats]]


@dataclass(eq=False)
class Term:
    """Centred functions of one or two columns, with priors on their coefficients."""

    basis: Any  # an AxisBasis, a Product or Indicators
    places: Any  # of the training rows in it
    priors: list[Prior]
    coefficients: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.coefficients = np.zeros(self.basis.width)

    @property
    def variances(self) -> Floats:
        return np.concatenate([[], *(prior.variances for prior in self.priors)])

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.basis, Indicators)

    def copy(self) -> Self:
        """The same functions, with priors and coefficients of their own."""
        return replace(self, priors=[replace(prior) for prior in self.priors])

    def fitted(self) -> Floats:
        return self.basis.combine(self.places, self.coefficients)


def spans(bases: list[Any]) -> list[slice]:
    """Where each basis stands among the columns of the design, after the intercept."""
    edges = list(accumulate((basis.width for basis in bases), initial=1))
    return list(map(slice, edges[:-1], edges[1:], strict=True))


def _split_off(terms: list[Term]) -> tuple[list[Term], Term | None, slice]:
    """The terms in the design matrix, and the sparse one, if any, with its span."""
    for term, span in zip(terms, spans([term.basis for term in terms]), strict=True):
        if term.is_sparse:
            return [other for other in terms if other is not term], term, span
    return terms, None, slice(0, 0)


def share_out(terms: list[Term], coefficients: Floats) -> None:
    for term, span in zip(terms, spans([term.basis for term in terms]), strict=True):
        term.coefficients = coefficients[span]


def map_blocks[Result](
    function: Callable[[DesignBlocks], Result],
    bases: list[Any],
    places: list[Any],
    n_rows: int,
    n_jobs: int | None,
    overlap: int = 0,
) -> list[Result]:
    """Apply ``function`` to each of a few series of blocks of the design matrix.

    A block is (its rows, P), with the intercept first. It starts ``overlap`` rows
    before the last one's end, and may be overwritten.
    """
    columns = spans(bases)
    width = columns[-1].stop if columns else 1
    chunks = row_chunks(n_rows, max(BLOCK_VALUES // width, LEAST_ROWS))

    def blocks(series: list[slice]) -> DesignBlocks:
        for chunk in series:
            rows = slice(max(chunk.start - overlap, 0), chunk.stop)
            block = np.empty((rows.stop - rows.start, width))
            block[:, 0] = 1
            for basis, place, span in zip(bases, places, columns, strict=True):
                basis.fill(place, rows, block[:, span])
            yield rows, block

    n_tasks = min(len(chunks), MOST_TASKS, max(TASK_VALUES // width**2, 2))
    tasks = [blocks(chunks[k::n_tasks]) for k in range(n_tasks)]
    return ordered_map(function, tasks, n_jobs)


def normal_equations(
    terms: list[Term],
    response: Floats,
    precision: Floats,
    correlation: float = 0.0,
    n_jobs: int | None = 1,
) -> AnyEquations:
    """From a response and precisions of shape (n,), for errors that follow an AR(1)
    process. The design Phi is (n, P): an intercept, then each term's functions."""

    def weigh(rows: slice, block: Floats) -> tuple[Floats, Floats]:
        roots = np.sqrt(precision[rows])
        block *= roots[:, None]
        targets, first = response[rows] * roots, min(rows.start, 1)
        if not correlation:
            return block, targets
        block, targets = _whiten(block, correlation), _whiten(targets, correlation)
        return block[first:], targets[first:]

    def add_up(blocks: DesignBlocks) -> tuple[Floats, Floats]:
        gram: Any = 0.0
        pull: Any = 0.0
        for block, targets in starmap(weigh, blocks):
            gram += block.T @ block
            pull += targets @ block
        return gram, pull

    terms, grouped, span = _split_off(terms)
    bases, places = [t.basis for t in terms], [t.places for t in terms]
    design = bases, places, len(precision), n_jobs, int(correlation != 0)
    width = sum(basis.width for basis in bases)
    if width > max(WIDE * len(precision), LEAST_WIDE) and not grouped:
        parts = map_blocks(lambda blocks: list(starmap(weigh, blocks)), *design)
        return WideEquations(*map(np.concatenate, zip(*chain(*parts), strict=True)))
    grams, pulls = zip(*map_blocks(add_up, *design), strict=True)
    equations = Equations(reduce(iadd, grams), reduce(iadd, pulls))
    if not grouped:
        return equations
    groups, cross = grouped.places, np.zeros((grouped.basis.width, 1 + width))

    def add_by_group(blocks: DesignBlocks) -> None:
        for rows, block in blocks:
            present, index = np.unique(groups[rows], return_inverse=True)
            columns = np.arange(len(index) + 1)
            cross[present] += (
                sparse.csc_array((precision[rows], index, columns)) @ block
            )

    map_blocks(add_by_group, bases, places, len(precision), 1)
    pull = np.bincount(groups, precision * response)
    return GroupedEquations(equations, span, groups, cross, pull)


def _whiten(rows: Floats, correlation: float) -> Floats:
    rows[1:] = (rows[1:] - correlation * rows[:-1]) / np.sqrt(1 - correlation**2)
    return rows


def design_sums(terms: list[Term], weights: Floats, n_jobs: int | None) -> Floats:
    """Phi' w, of shape (P,), from weights of shape (n,)."""

    def add_up(blocks: DesignBlocks) -> Floats:
        return np.sum([weights[rows] @ block for rows, block in blocks], axis=0)

    terms, grouped, span = _split_off(terms)
    bases, places = [t.basis for t in terms], [t.places for t in terms]
    sums = np.sum(map_blocks(add_up, bases, places, len(weights), n_jobs), axis=0)
    if grouped:
        return np.insert(sums, span.start, np.bincount(grouped.places, weights))
    return sums


def bases_in_use(terms: list[Term], used: Mask) -> tuple[list[Any], list[Any]]:
    """The functions whose coefficients are used, and the places of the rows in them."""
    pairs = zip(terms, spans([term.basis for term in terms]), strict=True)
    kept = [(term, used[span]) for term, span in pairs if used[span].any()]
    return [t.basis.select(own) for t, own in kept], [t.places for t, _ in kept]


def fitted_covariances(
    terms: list[Term],
    posterior: Posterior,
    used: Mask,
    n_rows: int,
    n_lags: int,
    n_jobs: int | None,
) -> Floats:
    """The posterior variance of each row's sum, and with one lag its covariance with
    the row before's, of shape (1 + n_lags, n_rows). Only ``used`` coefficients
    count."""
    spread, out = posterior.spreader(used), np.zeros((1 + n_lags, n_rows))

    def fill(blocks: DesignBlocks) -> None:
        for rows, block in blocks:
            left, right = spread(block, rows)
            first = min(rows.start, n_lags)  # that row is another block's
            out[0, rows][first:] = np.einsum("ij,ij->i", left[first:], right[first:])
            if n_lags:
                out[1, rows][1:] = np.einsum("ij,ij->i", left[1:], right[:-1])

    map_blocks(fill, *bases_in_use(terms, used), n_rows, n_jobs, n_lags)
    np.maximum(out[0], 0, out=out[0])
    return out


def sum_variances(
    bases: list[Any], root: Floats, X: Floats, couplings: AxisBasis | None = None
) -> Floats:
    """The variance of the sum at each row of X, given the lower triangular root of the
    covariance of the intercept and the coefficients, and the couplings to them of the
    effects of any groups."""
    out = np.empty(len(X))

    def fill(blocks: DesignBlocks) -> None:
        for rows, block in blocks:
            if couplings:
                block -= couplings.at(X[rows, couplings.feature])
            loadings = times_triangle(block, root)
            out[rows] = np.einsum("ij,ij->i", loadings, loadings)

    map_blocks(fill, bases, [basis.locate(X) for basis in bases], len(X), 1)
    return out
