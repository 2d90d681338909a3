"""Bounds on the cost of an exact search, known before it starts."""

import numpy as np

from .problem import CutRules, WeightedRows

# Work is counted in visits to a row, a nanosecond or two each.
QUICK_WORK = 4e7
MAX_WORK = 2e10
WORK_PER_CUT = 100
MAX_BYTES = 1.5e9
BYTES_PER_CUT = 32
BYTES_PER_CELL = 64


def exact_is_quick(
    rows: WeightedRows, rules: CutRules, penalty: float, n_regions: int | None
) -> bool:
    return exact_cost(rows, rules, penalty, n_regions)[0] <= QUICK_WORK


def check_exact_cost(
    rows: WeightedRows, rules: CutRules, penalty: float, n_regions: int | None
) -> None:
    work, memory = exact_cost(rows, rules, penalty, n_regions)
    if work > MAX_WORK or memory > MAX_BYTES:
        raise ValueError(
            f"This request is too large for search='exact', whose limit is "
            f"{MAX_WORK:.0e} steps and {MAX_BYTES / 1e9} GB of memory. Use "
            f"search='lookahead', or lower max_depth (now {rules.depth.max()}), n_cuts "
            "or n_regions."
        )


def exact_cost(
    rows: WeightedRows, rules: CutRules, penalty: float, n_regions: int | None
) -> tuple[float, float]:
    """The work, and the memory in bytes."""
    # Cells that have been cut equally often along each feature make up layers, each
    # of which holds every row once. Count the layers by their total of cuts.
    layers = np.ones(1)
    longest = None if n_regions is None else max(n_regions - 1, 1)
    with np.errstate(over="ignore"):
        for depth in rules.depth:
            ways = float(rules.n_cuts) ** np.arange(depth + 1)
            layers = np.convolve(layers, ways)[:longest]
            if layers.sum() > MAX_WORK:
                return np.inf, np.inf
        n_heavy = np.float64(rows.worth * rules.most_gain) / max(penalty, 1e-300)
        per_layer = np.minimum(2.0 ** np.arange(len(layers)), min(n_heavy, len(rows.X)))
    n_cells = float(layers @ per_layer)
    n_visits = len(rows.X) * layers.sum() * (1 + rules.n_choices) / 2
    work = n_visits + WORK_PER_CUT * n_cells * rules.n_choices
    memory = n_cells * (BYTES_PER_CELL + BYTES_PER_CUT * rules.n_choices)
    if n_regions is not None:  # the cells of a layer share out the regions
        sharing = float(layers @ (1 / np.maximum(per_layer, 1)))
        work += sharing * rules.n_choices * n_regions**2
        memory += 16 * n_regions * layers.sum()
    return work, memory
