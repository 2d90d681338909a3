"""Write draws of the smooth quantity down as the data was written down."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask
from .constraints import Constraints
from .heaps import Heaps
from .missingness import Missingness
from .recorded_margin import RecordedMargin

STEP_TOLERANCE = 1e-4  # of a step: arithmetic's noise in a solved value


@stored("recorder")
@dataclass(frozen=True, eq=False)
class Recorder:
    margins: list[RecordedMargin]
    # Rows r with r @ [*x, 1] = 0. Each has -1 for a column that no other involves.
    relations: Floats
    solved: list[int] = field(default_factory=list)  # that column, of each
    heaps: list[Heaps] = field(default_factory=list)  # which replace their margins
    constraints: Constraints | None = None
    missingness: Missingness | None = None

    def __post_init__(self) -> None:
        shape = len(self.solved), len(self.margins) + 1
        require_array("relations", self.relations, np.float64, shape)
        constrained = self.constraints.features if self.constraints else set()
        require(constrained <= set(range(len(self.margins))), "a rule has no column")

    def hides(self, features: Integers) -> bool:
        """Whether any of these may be missing, which the other features decide."""
        return bool(self.missingness and self.missingness.features & set(features))

    def select(self, features: Integers) -> Self:
        """It makes no value missing."""
        kept = np.r_[features, len(self.margins)]
        whole = ~np.delete(self.relations, kept, axis=1).any(axis=1)
        solved = [features.tolist().index(j) for j in np.array(self.solved)[whole]]
        relations = np.ascontiguousarray(self.relations[whole][:, kept])
        margins = [self.margins[j] for j in features]
        heaps = [
            own.alone(features.tolist().index(own.column))
            for own in self.heaps
            if own.column in features
        ]
        constraints = self.constraints and self.constraints.select(features)
        return type(self)(margins, relations, solved, heaps, constraints)

    def record(
        self,
        X: Floats,
        known: Mask,
        typical: Floats,
        rng: np.random.Generator,
        may_miss: Mask | None = None,
    ) -> tuple[Floats, Mask]:
        """The rows, and which keep every relation and constraint, on the data's steps.

        Values that are ``known``, in all the rows or in each, stay as they are.
        ``typical`` has even draws from the model, if it has heaps. Only the features
        that ``may_miss`` get missing values.
        """
        known, valid = np.broadcast_to(known, X.shape), np.ones(len(X), dtype=bool)
        X, is_done = X.copy(), known.copy()
        for own in self.heaps:
            j = own.column
            X[:, j], is_done[:, j] = (
                np.where(known[:, j], X[:, j], own.draw(X, typical[:, j], rng)),
                True,
            )
        recorded = [margin(x) for margin, x in zip(self.margins, X.T, strict=True)]
        X = np.where(is_done, X, np.column_stack(recorded))
        if self.constraints:
            self.constraints.settle(X, known)
        for solved, relation in zip(self.solved, self.relations, strict=True):
            # Where the usual column is known, the first that is not takes its place.
            is_pending = np.ones(len(X), dtype=bool)
            for j in dict.fromkeys([solved, *np.flatnonzero(relation[:-1]).tolist()]):
                rows, margin = is_pending & ~known[:, j], self.margins[j]
                excess = X[rows] @ relation[:-1] + relation[-1]
                exact = X[rows, j] - excess / relation[j]
                x = margin.rounded(exact)
                is_on_step = np.abs(x - exact) <= STEP_TOLERANCE * margin.step
                X[rows, j] = np.where(is_on_step, x, exact)
                valid[rows] &= is_on_step
                valid[rows] &= (margin.recorded[0] <= x) & (x <= margin.recorded[-1])
                is_pending &= ~rows
        if self.missingness and may_miss is not None:
            X = self.missingness.hide(X, may_miss, rng)
        return X, valid & self.constraints.hold(X) if self.constraints else valid
