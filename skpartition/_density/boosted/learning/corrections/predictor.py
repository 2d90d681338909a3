"""Fit one additive predictor to any loss: linear terms, and then partitions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from skpartition._partition.forest import Forest
from skpartition._typing import Floats, Mask

from ...linear_terms import LinearTerms
from .booster import Booster
from .design import Design
from .linear import fit_linear
from .losses import Loss
from .scored import chance_evidence


class Predictor(NamedTuple):
    terms: LinearTerms | None
    forest: Forest
    sums: Floats  # (n_rows, n_outputs)
    gain: float  # nats per observation
    evidence: float  # nats in all, against having no predictor


@dataclass(frozen=True, eq=False)
class Target:
    """The rows that have one column, with what the earlier columns offer to it."""

    design: Design
    weights: Floats
    protected: Mask  # the features whose effects the prior must not shrink away
    is_dependent: bool  # by some test, which makes partitions worth a try in any case
    booster: Booster | None  # None where too few rows are held out to judge one
    report: Callable[[str], None]

    def fit(self, loss: Loss, max_trees: int) -> Predictor:
        linear = fit_linear(self.design, loss, self.weights, self.protected)
        forest, sums, evidence = Forest.empty(), linear.sums, linear.evidence
        if gain := linear.gain / self.weights.sum():
            self.report(f"linear terms gain {gain:.3f} nats a row")
        if self.booster and (self.is_dependent or evidence > chance_evidence(1)):
            forest, sums, more = self.booster.boost(loss, sums, max_trees)
            evidence = max(evidence, more * self.weights[: self.booster.n_held].sum())
            gain += more
        return Predictor(linear.terms, forest, sums, gain, evidence)
