"""Fit partitions, one after another, to whatever is still not uniform."""

from collections.abc import Callable

import numpy as np

from ..._parallel import ordered_map, row_chunks
from ..._partition.flow import Flow, TreeStyle, grow_tree
from ..._partition.tree import Tree
from ..._typing import Floats
from .ensemble import count_held_out

GROWING_ROWS = 30_000  # each tree sees this many, and then moves all the rows
MOVING_ROWS = 32_768  # in one thread's task
# Rounds go on while steps that add up to this length gain this much per observation.
PATIENCE = 2.0
MIN_PROGRESS = 2e-3
# Partitions leave blocks in a picture, so together they must clearly earn this much.
MIN_GAIN = 0.01
MIN_STANDARD_ERRORS = 3.0


def sharp_style(total: float, n_features: int) -> TreeStyle:
    """Full steps at exact cuts, for a density made of boxes.

    Where no first cut gains, as on a checkerboard, it falls by chance: hence the tries.
    """
    penalty = 0.5 * np.log(total * n_features) + 3  # a cut's mass, feature and place
    return TreeStyle(
        max_depth=14,
        choosing_rows=4096,
        zooms=3,
        rate=1,
        prior=2,
        penalty=penalty,
        tries=12,
    )


def gentle_style(rate: float) -> TreeStyle:
    """Small steps at rough cuts, many of which average into a smooth correction."""
    return TreeStyle(
        max_depth=8, choosing_rows=512, zooms=0, rate=rate, prior=50, penalty=0
    )


class Booster:
    """Moves the rows of U, which are in random order, and holds out the first."""

    def __init__(
        self, U: Floats, weights: Floats, rng: np.random.Generator, n_jobs: int | None
    ) -> None:
        self.U, self.weights, self.rng, self.n_jobs = U, weights, rng, n_jobs
        self.log_density = np.zeros(len(U))
        held = weights[: count_held_out(len(U))]
        self.held_shares = held / held.sum()
        self.trees: list[Tree] = []
        self.images: list[Floats] = []
        self.feature_gains: list[Floats] = []
        self.held_gains = [0.0]  # before each round, and after the last
        self.errors = [0.0]

    def boost(
        self, style: TreeStyle, max_trees: int, report: Callable[[str], None]
    ) -> None:
        patience, first = round(PATIENCE / style.rate), len(self.trees)
        while len(self.trees) < max_trees:
            self._add_tree(style)
            n_trees, gain = len(self.trees), self.held_gains[-1]
            if n_trees % 10 == 1:
                report(f"{n_trees} partition(s) gain {gain:.3f} nats a row")
            past = n_trees - patience
            if past >= first and gain - self.held_gains[past] < MIN_PROGRESS:
                break

    def best_flow(self, n_sharp: int) -> tuple[Flow, Floats]:
        """The rounds that the held-out rows support, and each feature's gain."""
        n_features, best = self.U.shape[1], int(np.argmax(self.held_gains))
        base, needed = 0, max(MIN_GAIN, MIN_STANDARD_ERRORS * self.errors[best])
        if n_sharp:  # the trials vouched for one, and left no mixture in its place
            base = 1 + int(np.argmax(self.held_gains[1 : n_sharp + 1]))
            needed = self.held_gains[base] + MIN_GAIN
        n_rounds = best if self.held_gains[best] > needed else base
        kept = [k for k in range(n_rounds) if self.trees[k].n_leaves > 1]
        trees, images = [self.trees[k] for k in kept], [self.images[k] for k in kept]
        gains = sum((self.feature_gains[k] for k in kept), np.zeros(n_features))
        return Flow(n_features, trees, images), gains

    def _add_tree(self, style: TreeStyle) -> None:
        (n_rows, n_features), n_held = self.U.shape, len(self.held_shares)
        run = self.rng.integers(n_rows) + np.arange(min(GROWING_ROWS, n_rows - n_held))
        rows = n_held + run % (n_rows - n_held)
        weights = self.weights[rows]
        tree, image, gains = grow_tree(self.U.take(rows, 0), weights, style, self.rng)
        self.trees.append(tree)
        self.images.append(image)
        by_feature = np.bincount(tree.feature + 1, gains, n_features + 1)[1:]
        self.feature_gains.append(by_feature / weights.sum())

        moves = Flow(n_features, [tree], [image]).forward
        ordered_map(
            lambda chunk: moves.push(self.U[chunk], self.log_density[chunk]),
            row_chunks(n_rows, MOVING_ROWS),
            self.n_jobs,
        )
        held, shares = self.log_density[:n_held], self.held_shares
        self.held_gains.append(shares @ held)
        self.errors.append(np.sqrt(shares**2 @ (held - self.held_gains[-1]) ** 2))
