"""A term, and the design matrix of several, built a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._parallel import row_chunks
from ..._typing import Floats
from ..joint import Posterior
from .priors import Prior

BLOCK_VALUES = 2**19  # of the design matrix at a time, so that it stays in the cache
LEAST_ROWS = 1024  # in a block; fewer would leave BLAS waiting on the Gram matrix


@dataclass(eq=False)
class Term:
    """Centred functions of one or two columns, with priors on their coefficients."""

    basis: Any  # an Axis or a Product
    places: Any  # of the training rows in it
    priors: list[Prior]
    coefficients: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.coefficients = np.zeros(self.basis.width)

    @property
    def variances(self) -> Floats:
        return np.concatenate([[], *(prior.variances for prior in self.priors)])

    def fitted(self) -> Floats:
        return self.basis.combine(self.places, self.coefficients)


def spans(bases: list[Any]) -> list[slice]:
    """Where each basis stands among the columns of the design, after the intercept."""
    edges = np.cumsum([1] + [basis.width for basis in bases]).tolist()
    return list(map(slice, edges[:-1], edges[1:]))


def share_out(terms: list[Term], coefficients: Floats) -> None:
    for term, span in zip(terms, spans([term.basis for term in terms]), strict=True):
        term.coefficients = coefficients[span]


def blocks(
    bases: list[Any], places: list[Any], n_rows: int, overlap: int = 0
) -> Iterator[tuple[slice, Floats]]:
    """Blocks of the design matrix, each from ``overlap`` rows before the last's end."""
    columns = spans(bases)
    width = columns[-1].stop if columns else 1
    for chunk in row_chunks(n_rows, max(BLOCK_VALUES // width, LEAST_ROWS)):
        rows = slice(max(chunk.start - overlap, 0), chunk.stop)
        block = np.empty((rows.stop - rows.start, width))
        block[:, 0] = 1
        for basis, place, span in zip(bases, places, columns, strict=True):
            basis.fill(place, rows, block[:, span])
        yield rows, block


def normal_equations(
    terms: list[Term], response: Floats, precision: Floats, correlation: float = 0.0
) -> tuple[Floats, Floats]:
    """Phi' W Phi and Phi' W y, for errors that follow an AR(1) process."""
    gram: Any = 0.0
    pulls: Any = 0.0
    roots, overlap = np.sqrt(precision)[:, None], int(correlation != 0)
    bases, places = [t.basis for t in terms], [t.places for t in terms]
    for rows, block in blocks(bases, places, len(precision), overlap):
        block *= roots[rows]
        targets = response[rows] * roots[rows, 0]
        if correlation:
            block, targets = (
                _whiten(a, correlation)[min(rows.start, 1) :] for a in (block, targets)
            )
        gram += block.T @ block
        pulls += block.T @ targets
    return gram, pulls


def _whiten(rows: Floats, correlation: float) -> Floats:
    rows[1:] = (rows[1:] - correlation * rows[:-1]) / np.sqrt(1 - correlation**2)
    return rows


def design_sums(terms: list[Term], weights: Floats) -> Floats:
    """Phi' w."""
    parts = blocks([t.basis for t in terms], [t.places for t in terms], len(weights))
    return np.sum([weights[rows] @ block for rows, block in parts], axis=0)


def fitted_covariances(
    terms: list[Term], posterior: Posterior, n_rows: int, lagged: bool
) -> Floats:
    """The posterior variance of each row's sum, and its covariance with the last."""
    used = posterior.in_use
    bases = [
        t.basis.select(used[s])
        for t, s in zip(terms, spans([t.basis for t in terms]), strict=True)
    ]
    root, out = posterior.root_of(used), np.zeros((2, n_rows))
    for rows, block in blocks(bases, [t.places for t in terms], n_rows, int(lagged)):
        loadings = block @ root
        out[0, rows] = np.einsum("ij,ij->i", loadings, loadings)
        if lagged:
            out[1, rows][1:] = np.einsum("ij,ij->i", loadings[1:], loadings[:-1])
    return out
