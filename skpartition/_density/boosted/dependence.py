"""Find which columns depend on which, pair by pair."""

import numpy as np
from scipy.sparse.csgraph import (
    breadth_first_order,
    connected_components,
    minimum_spanning_tree,
)
from scipy.special import chdtri

from ..._typing import Floats, Mask

FALSE_LINK_RATE = 0.02  # the chance that independent columns are linked anywhere
DEGREES = (1, 2, 4, 8)  # ever wigglier kinds of dependence, each with its own test


def pairwise_dependence(Z: Floats, weights: Floats) -> Floats:
    """About the mutual information of each pair, or 0 where it could be chance.

    Each column is expanded in cosines of its rank. Under
    independence the squared correlations of two expansions add up to a chi-square.
    """
    n, d = Z.shape
    shares = weights / weights.sum()
    order = np.argsort(Z, axis=0)
    levels = np.empty_like(Z)
    np.put_along_axis(
        levels, order, shares[order].cumsum(axis=0) - shares[order] / 2, 0
    )
    # Spread ties are distinct, so equal values mean a constant, which links to nothing.
    varying = np.ptp(Z, axis=0) > 0
    waves = np.empty((DEGREES[-1] + 1, d, n))
    waves[0], waves[1] = 1, np.cos(np.pi * levels.T)
    for k in range(2, len(waves)):
        waves[k] = 2 * waves[1] * waves[k - 1] - waves[k - 2]
    waves *= np.sqrt(2 * shares)
    size = 1 / (shares @ shares)
    level = FALSE_LINK_RATE / (len(DEGREES) * max(d * (d - 1) // 2, 1))
    total, strength = np.zeros((2, d, d))
    for degree in range(1, len(waves)):
        for lower in range(1, degree + 1):
            squares = (waves[degree] @ waves[lower].T) ** 2
            total += squares if lower == degree else squares + squares.T
        if degree in DEGREES:
            linked = size * total > chdtri(degree**2, level)
            strength = np.maximum(strength, linked * (total - degree**2 / size))
    np.fill_diagonal(strength, 0)
    return 0.5 * np.log1p(strength) * np.outer(varying, varying)


def collinear_columns(X: Floats) -> Mask:
    """The columns that take part in an exact linear relation."""
    varying = np.ptp(X, axis=0) > 0
    collinear = np.zeros_like(varying)
    if len(X) > 2 * X.shape[1]:
        # Scaling each row keeps a relation exact, and stops an outlier faking one.
        rows = np.column_stack([X[:, varying], np.ones(len(X))])
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=0)
        values, vectors = np.linalg.eigh(rows.T @ rows)
        collinear[varying] = (np.abs(vectors[:-1, values < 1e-8]) > 1e-3).any(axis=1)
    return collinear


def linked_groups(dependence: Floats) -> list[list[int]]:
    n_groups, labels = connected_components(dependence > 0, directed=False)
    return [np.flatnonzero(labels == group).tolist() for group in range(n_groups)]


def strongest_links(dependence: Floats) -> list[list[int]]:
    """The (parent, child) pairs of Chow and Liu's tree, parents first."""
    tree = minimum_spanning_tree(-dependence)
    order, parent = breadth_first_order(tree, 0, directed=False)
    return [[int(parent[child]), int(child)] for child in order[1:]]
