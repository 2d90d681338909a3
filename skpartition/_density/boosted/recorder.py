"""Write draws of the smooth quantity down as the data was written down."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import linalg

from ..._persistence import require_array, stored
from ..._typing import Floats, Integers, Mask
from .heaps import Heaps, fit_heaps
from .observations import Observations
from .recorded_margin import RecordedMargin

STEP_TOLERANCE = 1e-4  # of a step: arithmetic's noise in a solved value
RELATION_ROWS = 2000
RELATION_TOLERANCE = 1e-9  # in deviations: no more than arithmetic's noise


@stored("recorder")
@dataclass(frozen=True, eq=False)
class Recorder:
    margins: list[RecordedMargin]
    # Rows r with r @ [*x, 1] = 0. Each has -1 for a column that no other involves.
    relations: Floats
    solved: list[int] = field(default_factory=list)  # that column, of each
    heaps: list[Heaps] = field(default_factory=list)  # which replace their margins

    def __post_init__(self) -> None:
        shape = len(self.solved), len(self.margins) + 1
        require_array("relations", self.relations, np.float64, shape)

    def select(self, features: Integers) -> Self:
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
        return type(self)(margins, relations, solved, heaps)

    def record(
        self, X: Floats, known: Mask, typical: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Mask]:
        """The rows, and which keep every relation on the data's steps and range.

        Values that are ``known``, in all the rows or in each, stay as they are.
        ``typical`` has even draws from the model, if it has heaps.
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
        return X, valid


def fit_recorder(
    data: Observations,
    steps: Floats,
    boosts: bool,
    rng: np.random.Generator,
) -> Recorder:
    margins = [
        RecordedMargin.of(tally, feature.spread_values(), step, tally)
        for feature, tally, step in zip(data.features, data.tallies, steps, strict=True)
    ]
    heaps = fit_heaps(data, steps, boosts, rng)
    numbers = np.flatnonzero([not feature.n_categories for feature in data.features])
    return Recorder(margins, *_exact_relations(data.recorded, numbers), heaps)


def _exact_relations(X: Floats, numbers: Integers) -> tuple[Floats, list[int]]:
    """The linear relations that every whole row keeps, and each one's solved column."""
    rows = X[:, numbers]
    rows = rows[~np.isnan(rows).any(axis=1)]
    relations, solved = [], []
    head = rows[:RELATION_ROWS]
    with np.errstate(all="ignore"):
        means, deviations = (
            head.sum(axis=0) / len(head),
            np.ptp(head, axis=0) if len(head) else np.zeros(len(numbers)),
        )
    # The narrowest columns come first, so that a total is solved from its parts.
    usable = [
        k for k in np.argsort(deviations, kind="stable") if 0 < deviations[k] < np.inf
    ]
    if len(usable) > 1 and len(head) > 2 * len(usable) + 10:
        Z = (head[:, usable] - means[usable]) / deviations[usable]
        rest = np.abs(linalg.qr(Z, mode="r")[0].diagonal())
        is_free = rest > RELATION_TOLERANCE * np.sqrt(len(head))
        free = np.compress(is_free, usable)
        for k, z in zip(np.compress(~is_free, usable), Z.T[~is_free], strict=True):
            slopes = np.linalg.lstsq(Z[:, is_free], z, rcond=None)[0]
            slopes *= (np.abs(slopes) > 1e-7) * deviations[k] / deviations[free]
            relation = np.zeros(X.shape[1] + 1)
            relation[numbers[free]], relation[numbers[k]] = slopes, -1
            relation[-1] = means[k] - slopes @ means[free]
            errors = rows @ relation[numbers] + relation[-1]
            if np.abs(errors).max() < 1e-6 * deviations[k]:
                relations.append(relation)
                solved.append(int(numbers[k]))
    return np.reshape(relations, (-1, X.shape[1] + 1)), solved
