"""The linear terms that each column offers to the corrections of later ones.

Every term is a function of its column's bin, so a category of any size costs one
pass over the rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from skpartition._typing import Floats, Integers, Mask

from ...linear_terms import LinearTerms

BIN_EDGES = ndtr(np.linspace(-2.5, 2.5, 23))  # as quantiles, and finer in the tails
N_BENDS = 3
# Terms of one family share the scale of their prior. Each set of levels is one more.
INTERCEPT, TRENDS, BENDS = range(3)
PRUNED_NATS = 0.05  # the weakest curves are left out, until they add up to this


@dataclass(frozen=True, eq=False)
class Basis:
    bins: Integers  # (n_rows,)
    values: sparse.csr_array  # (n_terms, n_bins)
    families: Integers  # (n_terms,)
    knots: Floats  # at which an effect is stored
    knot_bins: Integers  # (n_knots,)


def category_basis(codes: Floats, size: int, family: int) -> Basis:
    levels = np.arange(max(size, 2))
    values = sparse.eye_array(size, format="csr")
    return Basis(
        codes.round().astype(np.intp),
        values,
        np.full(size, TRENDS if size == 2 else family),
        levels.astype(np.float64),
        levels.clip(max=size - 1),
    )


def number_basis(z: Floats, edges: Floats, is_cell: Mask, family: int) -> Basis:
    """A trend, and then indicators for a discrete number, or else a few cosines.

    ``edges`` part the scores z into classes. A class that ``is_cell`` is one value.
    """
    ordered = np.sort(z)
    cuts = ordered[(BIN_EDGES * len(z)).astype(np.intp)]
    cuts = np.union1d(cuts[~is_cell[np.searchsorted(edges, cuts)]], edges)
    stops = np.r_[0, np.searchsorted(ordered, cuts, "right"), len(z)]
    borders = np.r_[ordered[0], cuts, ordered[-1]]
    middles = (stops[:-1] + stops[1:]) / 2
    centres = ordered.take(middles.astype(np.intp), mode="clip")
    centres = centres.clip(borders[:-1], borders[1:])

    n_bends = 0 if is_cell.all() else N_BENDS
    bends = np.cos(np.pi * np.outer(middles / len(z), np.arange(1, n_bends + 1)))
    roots = np.sqrt((np.diff(stops) + 0.5) / len(z))[:, None]
    terms = np.linalg.qr(roots * np.c_[np.ones(len(centres)), centres, bends]).Q
    values = (terms / roots).T[1:]
    families = np.array([TRENDS] + [BENDS] * n_bends)[: len(values)]
    if is_cell.all() and len(centres) > 2:
        values = np.vstack([values, np.eye(len(centres))])
        families = np.r_[families, np.full(len(centres), family)]

    # An effect is level across a cell, and linear between the centres of other bins.
    is_level = is_cell[np.searchsorted(edges, np.r_[cuts, np.inf])]
    ends = np.where(is_level, [borders[:-1], borders[1:]], centres).T
    kept = np.c_[np.ones(len(centres), bool), is_level]
    knots = np.maximum.accumulate(ends[kept])
    bins = np.searchsorted(cuts, z)
    return Basis(bins, sparse.csr_array(values), families, knots, kept.nonzero()[0])


@dataclass(frozen=True, eq=False)
class Design:
    """An intercept, and then the terms of each column in the model's order."""

    columns: list[int]  # of each basis after the intercept's
    bins: np.ndarray  # (1 + n_columns, n_rows)
    n_bins: Integers
    firsts: Integers  # each basis's first term, and then the number of terms
    basis: sparse.csr_array  # (n_terms, most bins)
    knots: Floats  # of each column in turn
    knot_owners: Integers  # each one's place in ``columns``
    at_knots: sparse.csc_array  # (n_knots, n_terms), with 0 for the intercept
    families: Integers
    owners: Integers  # each term's feature; -1 for the intercept

    @classmethod
    def of(cls, bases: dict[int, Basis]) -> Self:
        n_rows = len(next(iter(bases.values())).bins)
        every = [category_basis(np.zeros(n_rows), 1, INTERCEPT), *bases.values()]
        n_terms, n_bins = np.transpose([own.values.shape for own in every])
        padded = [
            sparse.csr_array((v.data, v.indices, v.indptr), (v.shape[0], n_bins.max()))
            for v in (own.values for own in every)
        ]
        return cls(
            list(bases),
            np.array([own.bins for own in every], np.intc),
            np.ascontiguousarray(n_bins),
            np.r_[0, n_terms.cumsum()],
            sparse.vstack(padded, format="csr"),
            np.concatenate([own.knots for own in every[1:]]),
            np.arange(len(bases)).repeat([len(own.knots) for own in every[1:]]),
            sparse.block_diag([own.values[:, own.knot_bins].T for own in every], "csc")[
                len(every[0].knots) :
            ],
            np.concatenate([own.families for own in every]),
            np.repeat([-1, *bases], n_terms),
        )

    def before(self, column: int, rows: Mask) -> Self:
        """The terms of the earlier columns, in these rows."""
        stop = self.columns.index(column) + 1
        n_terms, bins = self.firsts[stop], self.bins[:stop]
        return replace(
            self,
            bins=bins if rows.all() else bins.compress(rows, axis=1),
            firsts=self.firsts[: stop + 1],
            families=self.families[:n_terms],
            owners=self.owners[:n_terms],
        )

    def stored(self, coefficients: Floats, gains: Floats) -> LinearTerms:
        """``coefficients`` are (n_terms, n_outputs), and ``gains`` each term's nats."""
        totals = np.diff(np.r_[0, gains.cumsum()][self.firsts[1:]])
        order = np.argsort(totals, kind="stable")
        n_pruned = np.searchsorted(totals[order[:-1]].cumsum(), PRUNED_NATS)
        kept = np.sort(order[n_pruned:])
        is_kept = np.isin(self.knot_owners, kept)
        values = (self.at_knots[:, : len(coefficients)] @ coefficients)[is_kept]
        sizes = np.bincount(self.knot_owners)[kept].astype(np.int32)
        values[: sizes[0]] += coefficients[0]
        features = np.array(self.columns, np.int32)[kept]
        return LinearTerms(features, sizes, self.knots[is_kept], values)
