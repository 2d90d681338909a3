"""Write draws of the smooth quantity down as the data was written down."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import linalg

from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask
from ..recording import Tally
from .observations import Observations
from .warp import Warp

MIN_TIED_SHARE = 0.25
MAX_HEAPS = 1000  # the commonest values of a column, which come back exactly
RELATION_ROWS = 2000
RELATION_TOLERANCE = 1e-9  # in deviations: no more than arithmetic's noise


@stored("recorded_margin")
@dataclass(frozen=True, eq=False)
class RecordedMargin:
    """Joins a column's smooth and recorded values at equal quantiles."""

    smooth: Floats
    recorded: Floats  # level over each heap, and constant past the data
    step: float

    def __post_init__(self) -> None:
        require_array("smooth", self.smooth, np.float64, (None,))
        require_array("recorded", self.recorded, np.float64, self.smooth.shape)
        require(len(self.smooth) > 0, "a recorded margin is empty")

    @classmethod
    def of(cls, tally: Tally, spread: Floats, step: float) -> Self:
        """``spread`` has a smooth quantile for each of the tally's rows."""
        counts = tally.counts
        # Where few rows tie, a value seen once is one person's, and does not come back.
        is_tied = counts[counts > 1].sum() > MIN_TIED_SHARE * counts.sum()
        kept = (counts > 1) | is_tied
        kept[np.argsort(-counts, kind="stable")[MAX_HEAPS:]] = False
        is_heap = kept.copy()
        kept[[0, -1]] = True
        borders = np.r_[spread[0], spread[:-1] / 2 + spread[1:] / 2, spread[-1]]
        ranks = np.column_stack([counts.cumsum() - counts, counts.cumsum()])[kept]
        smooth = np.where(is_heap[kept, None], borders[ranks], spread[ranks[:, :1]])
        return cls(smooth.ravel(), tally.values[kept].repeat(2), float(step))

    def __call__(self, x: Floats) -> Floats:
        return self.rounded(np.interp(x, self.smooth, self.recorded))

    def rounded(self, x: Floats) -> Floats:
        """To whole steps from the nearest heap, with no more decimals than a step."""
        if not self.step:
            return x
        heaps = self.recorded[::2]
        nearest = heaps[np.searchsorted(heaps[:-1] / 2 + heaps[1:] / 2, x)]
        steps = ((x - nearest) / self.step).round()
        moved, decimals = nearest + steps * self.step, 3 - int(np.log10(self.step))
        moved = moved.round(decimals) if abs(decimals) < 20 else moved
        return np.where(steps == 0, nearest, moved)


@stored("recorder")
@dataclass(frozen=True, eq=False)
class Recorder:
    margins: list[RecordedMargin]
    # Rows r with r @ [*x, 1] = 0. Each has -1 for a column that no other involves.
    relations: Floats
    solved: list[int] = field(default_factory=list)  # that column, of each

    def __post_init__(self) -> None:
        shape = len(self.solved), len(self.margins) + 1
        require_array("relations", self.relations, np.float64, shape)

    def select(self, features: Integers) -> Self:
        kept = np.r_[features, len(self.margins)]
        whole = ~np.delete(self.relations, kept, axis=1).any(axis=1)
        solved = [features.tolist().index(j) for j in np.array(self.solved)[whole]]
        relations = np.ascontiguousarray(self.relations[whole][:, kept])
        margins = [self.margins[j] for j in features]
        return replace(self, margins=margins, relations=relations, solved=solved)

    def record(self, X: Floats, known: Mask) -> tuple[Floats, Mask]:
        """The rows, and which of them keep every relation within the data's range.

        Values that are ``known``, in all the rows or in each, stay as they are.
        """
        known, valid = np.broadcast_to(known, X.shape), np.ones(len(X), dtype=bool)
        recorded = [margin(x) for margin, x in zip(self.margins, X.T, strict=True)]
        X = np.where(known, X, np.column_stack(recorded))
        for solved, relation in zip(self.solved, self.relations, strict=True):
            # Where the usual column is known, the first that is not takes its place.
            is_pending = np.ones(len(X), dtype=bool)
            for j in dict.fromkeys([solved, *np.flatnonzero(relation[:-1]).tolist()]):
                rows, margin = is_pending & ~known[:, j], self.margins[j]
                excess = X[rows] @ relation[:-1] + relation[-1]
                X[rows, j] = x = margin.rounded(X[rows, j] - excess / relation[j])
                valid[rows] &= (margin.recorded[0] <= x) & (x <= margin.recorded[-1])
                is_pending &= ~rows
        return X, valid


def fit_recorder(data: Observations, warp: Warp, steps: Floats) -> Recorder:
    margins = []
    for j, (feature, tally) in enumerate(zip(data.features, data.tallies, strict=True)):
        n = len(smooth := feature.spread_values())
        # Spreading leaves some of a heap in place, and the fit smooths that away too.
        if feature.is_heaped and n == len(data.X) and np.ptp(data.weights) == 0:
            smooth = warp.quantiles(j, (np.arange(n) + 0.5) / n)
        margins.append(RecordedMargin.of(tally, smooth, steps[j]))
    numbers = np.flatnonzero(warp.n_categories == 0)
    return Recorder(margins, *_exact_relations(data.recorded, numbers))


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
