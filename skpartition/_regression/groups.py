"""The posterior with one large category eliminated, as a mixed model does it.

Each row is in one of its L groups, so their block of the normal equations is diagonal.
What is left for the other D coefficients is that block's Schur complement. Time and
memory then grow in step with L.
"""

from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Integers
from .posterior import (
    JITTER,
    LEAST_SHARE,
    Equations,
    Posterior,
    Selection,
    Spreader,
    TallPosterior,
)


@dataclass(frozen=True)
class GroupedPosterior(Posterior):
    """Only ``times`` takes the coefficients of the groups."""

    equations: GroupedEquations
    rest: TallPosterior  # of the other coefficients
    # Given those, an effect has this variance, and falls by its couplings times them.
    own_variances: Floats  # (L,)
    couplings: Floats  # (L, D)

    def left(self, coefficients: Selection) -> Floats:
        return self.rest.left(self.equations.positions[coefficients])

    def times(self, vector: Floats) -> Floats:
        rest, own = self.equations.split(vector)
        rest = self.rest.times(rest - own @ self.couplings)
        return self.equations.join(
            rest, self.own_variances * own - self.couplings @ rest
        )

    def spreader(self, coefficients: Selection) -> Spreader:
        kept = self.equations.positions[coefficients]
        root, couplings = self.rest.root_of(kept), self.couplings[:, kept]

        def spread(block: Floats, rows: slice) -> tuple[Floats, Floats]:
            groups = self.equations.groups[rows]
            loadings = np.column_stack(
                [(block - couplings[groups]) @ root, self.own_variances[groups] ** 0.5]
            )
            return loadings, loadings

        return spread


class GroupedEquations:
    """The normal equations of [Phi, Z], where Z holds the indicators of the groups."""

    def __init__(
        self,
        rest: Equations,
        span: slice,
        groups: Integers,
        cross: Floats,
        pull: Floats,
    ) -> None:
        """``span`` places the groups among all coefficients, and ``groups`` each row
        among them. ``cross`` is Z' W Phi, of shape (L, D), and ``pull`` Z' W y."""
        self.rest, self.span, self.groups = rest, span, groups
        self.cross, self.pull = cross, pull
        self.totals = cross[:, 0]  # Z' W Z, since the intercept comes first
        self.diagonal = self.join(rest.diagonal, self.totals)
        size = len(rest.diagonal)
        # Each coefficient's place among the rest; a group's is out of bounds.
        self.positions = np.insert(
            np.arange(size), span.start, np.full(len(pull), size)
        )

    def split(self, vector: Floats) -> tuple[Floats, Floats]:
        return np.delete(vector, self.span), vector[self.span]

    def join(self, rest: Floats, own: Floats) -> Floats:
        return np.insert(rest, self.span.start, own)

    def solve(self, variances: Floats) -> GroupedPosterior:
        variances = np.maximum(variances, LEAST_SHARE / (1 + self.diagonal))
        others, prior = self.split(variances)
        own = 1 / (self.totals + 1 / prior)
        scaled = self.cross * np.sqrt(own)[:, None]
        gram = self.rest.gram - scaled.T @ scaled
        gram += np.diag(JITTER * self.rest.diagonal)  # what the subtraction may lose
        couplings = self.cross * own[:, None]
        rest = Equations(gram, self.rest.pull - self.pull @ couplings).solve(others)
        effects = own * self.pull - couplings @ rest.mean
        loadings = couplings @ rest.root
        left = own + np.einsum("ij,ij->i", loadings, loadings)
        cost = np.sum(np.log(prior / own) + effects**2 / prior) / 2
        return GroupedPosterior(
            self.join(rest.variances, prior),
            self.join(rest.mean, effects),
            self.join(rest.unlearnt, left / prior),
            rest.log_occam - cost,
            self,
            rest,
            own,
            couplings,
        )
