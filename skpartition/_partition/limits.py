"""Bounds on the cost of an exact search, known before it starts."""

import numpy as np

from .problem import CutRules

# Work is counted in visits to a row, about a nanosecond each.
QUICK_WORK = 4e7
MAX_WORK = 2e10
MAX_BYTES = 1.5e9
BYTES_PER_CUT = 32
WORK_PER_CUT = 100


def exact_cost(
    n_rows: int, n_heavy: float, rules: CutRules, n_regions: int | None
) -> tuple[float, float]:
    """Work and bytes, if at most ``n_heavy`` disjoint cells are worth cutting."""
    n_features, n_cuts = np.count_nonzero(rules.depth), rules.n_cuts
    # Cells that have been cut equally often along each feature make up layers, each
    # of which holds every row once. Count the layers by their total of cuts.
    layers = np.ones(1)
    with np.errstate(over="ignore"):
        for depth in rules.depth:
            ways = float(n_cuts) ** np.arange(depth + 1)
            layers = np.convolve(layers, ways)[: n_regions and max(n_regions - 1, 1)]
            if layers.sum() > MAX_WORK:
                return np.inf, np.inf
        cells = np.minimum(2.0 ** np.arange(len(layers)), min(n_heavy, n_rows))
    cuts = float(layers @ cells) * n_features * n_cuts
    passes = layers.sum() * (1 + n_features * n_cuts) / 2
    work = n_rows * passes + WORK_PER_CUT * cuts
    memory = BYTES_PER_CUT * cuts * (1 + 2 / max(n_features * n_cuts, 1))
    if n_regions is not None:
        work += n_regions**2 * float(layers @ (1 / np.maximum(cells, 1))) * n_features
        memory += 16 * n_regions * layers.sum()
    return work, memory


def check_exact_cost(work: float, memory: float) -> None:
    if work > MAX_WORK or memory > MAX_BYTES:
        raise ValueError(
            f"search='exact' is limited to {MAX_WORK:.0e} steps and "
            f"{MAX_BYTES / 1e9} GB of memory, and this request is too large for it. "
            "Use search='lookahead', or lower max_depth, n_cuts or n_regions."
        )
