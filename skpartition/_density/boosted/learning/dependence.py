"""Find which columns depend on which, pair by pair."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import (
    breadth_first_order,
    connected_components,
    minimum_spanning_tree,
)
from scipy.special import chdtri

from skpartition._typing import Floats, Mask

FALSE_LINK_RATE = 0.02  # the chance that independent columns are linked anywhere
LIKELY_RATE = 0.03  # the chance that one test relates a column to any of the others
MONOTONE, MIN_PAIRS = 0.995, 30  # Kendall's tau, on at least this many pairs of rows
DEGREES = (1, 2, 4, 8)  # ever wigglier kinds of dependence, each with its own test


class Dependence(NamedTuple):
    """Each is (n_features, n_features). Neither rules any dependence out."""

    strength: Floats  # about the mutual information; 0 unless it is significant
    is_likely: Mask  # by a laxer test, which allows for one column's pairs alone


def pairwise_dependence(
    Z: Floats, weights: Floats, repeats: Floats, is_category: Mask
) -> Dependence:
    """Test each pair of columns in several ways.

    Each column is expanded in cosines of its rank. Under independence the squared
    correlations of two expansions add up to a chi-square. The plain correlation is
    tested too, since ranks hide a few rows that lie far out together; the partial
    correlation, which finds an effect that the other columns hide; and the variance
    between the levels of each category, whose codes have no order.

    Z has no ties, so a code is spread over its unit interval. It may have gaps.
    An observation of a column is ``repeats`` rows.
    """
    d, known = Z.shape[1], ~np.isnan(Z.T)
    Z, shares = np.nan_to_num(Z.T, nan=0), known * weights
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    order, levels = np.argsort(Z, axis=1), np.empty_like(Z)
    ordered = np.take_along_axis(shares, order, 1)
    np.put_along_axis(levels, order, ordered.cumsum(axis=1) - ordered / 2, 1)
    waves = np.empty((DEGREES[-1] + 1, *Z.shape))
    waves[0], waves[1] = 1, np.cos(np.pi * levels)
    for k in range(2, len(waves)):
        waves[k] = 2 * waves[1] * waves[k - 1] - waves[k - 2]
    waves[0] = Z - (Z * shares).sum(axis=1, keepdims=True)
    waves[0] /= np.sqrt(
        2 * (waves[0] ** 2 * shares).sum(axis=1, keepdims=True) + 1e-300
    )
    waves *= np.sqrt(2 * shares)
    size = 1 / np.maximum(shares @ shares.T, 1e-300)
    size /= np.minimum.outer(repeats, repeats)
    level = FALSE_LINK_RATE / ((len(DEGREES) + 3) * max(d * (d - 1) // 2, 1))

    strength, is_likely = np.zeros((d, d)), np.zeros((d, d), bool)

    def test(total: Floats, n_terms: int, j: int | slice = slice(None)) -> None:
        statistic = size[j] * total
        excess = (statistic > chdtri(n_terms, level)) * (statistic - n_terms) / size[j]
        strength[j] = strength[j].clip(excess)
        is_likely[j] |= statistic > chdtri(n_terms, LIKELY_RATE / d)

    correlations = waves[0] @ waves[0].T
    test(correlations**2, 1)
    if (freedom := 1 - d / size.max()) > 0.5:
        precision = np.linalg.inv(correlations + 1e-6 * np.eye(d))
        partial = precision**2 / np.outer(*[precision.diagonal()] * 2)
        test(freedom * partial, 1)
    total = np.zeros((d, d))
    for degree in range(1, len(waves)):
        for lower in range(1, degree + 1):
            squares = (waves[degree] @ waves[lower].T) ** 2
            total += squares if lower == degree else squares + squares.T
        if degree in DEGREES:
            test(total, degree**2)
    for j in np.flatnonzero(is_category).tolist():
        codes, roots = Z[j].astype(np.intp), np.sqrt(shares[j])
        masses = np.bincount(codes, shares[j])
        members = sparse.coo_array((roots, (codes, np.arange(len(codes)))))
        between = (members @ waves[1].T)[masses > 0] ** 2 / masses[masses > 0, None]
        test(between.sum(axis=0), max(len(between) - 1, 1), j)
    np.fill_diagonal(strength, 0)
    strength = 0.5 * np.log1p(np.maximum(strength, strength.T))
    return Dependence(strength, is_likely | is_likely.T)


def collinear_columns(X: Floats) -> Mask:
    """The columns that take part in an exact linear relation."""
    X = X[~np.isnan(X).any(axis=1)]
    collinear = np.zeros(X.shape[1], dtype=bool)
    if len(X) > 2 * X.shape[1]:
        varying = np.ptp(X, axis=0) > 0
        # Scaling each row keeps a relation exact, and stops an outlier faking one.
        rows = np.column_stack([X[:, varying], np.ones(len(X))])
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=0)
        values, vectors = np.linalg.eigh(rows.T @ rows)
        collinear[varying] = (np.abs(vectors[:-1, values < 1e-8]) > 1e-3).any(axis=1)
    return collinear


def monotone_columns(X: Floats) -> Mask:
    """The columns that another one's order all but fixes, as its logarithm's does."""
    signs = np.sign(np.nan_to_num(np.diff(X / 2, axis=0)))
    agreements, n_pairs = np.abs(signs.T @ signs), np.abs(signs.T) @ np.abs(signs)
    np.fill_diagonal(n_pairs, 0)
    return ((agreements >= MONOTONE * n_pairs) & (n_pairs >= MIN_PAIRS)).any(axis=1)


def linked_groups(dependence: Floats) -> list[list[int]]:
    n_groups, labels = connected_components(dependence > 0, directed=False)
    return [np.flatnonzero(labels == group).tolist() for group in range(n_groups)]


def strongest_links(dependence: Floats) -> list[list[int]]:
    """The (parent, child) pairs of Chow and Liu's tree, parents first."""
    tree = minimum_spanning_tree(-dependence)
    order, parent = breadth_first_order(tree, 0, directed=False)
    return [[int(parent[child]), int(child)] for child in order[1:]]
