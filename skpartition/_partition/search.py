"""Searches for the best partition, under a penalty per cut or of a given size."""

from collections.abc import Sequence

from ._cursor import Cursor
from ._explore import EXACT, Explorer
from ._ranking import Ranker
from ._select import SizeTable, best_penalised_tree
from .limits import check_exact_cost, exact_is_quick
from .problem import CutRules, WeightedRows
from .tree import Tree

MAX_PATH = 2000  # cuts on the way to one region; it bounds the recursion
MAX_EFFORT = 16  # small problems have run out of new cells to visit by then
# Penalties in nats. Noise begins to pay the first, and cells then multiply fast.
NOISY_PENALTY = 8
NEGLIGIBLE_PENALTY = 1e-3


def _explorer(
    rows: WeightedRows, rules: CutRules, max_cuts: int, search: str
) -> Explorer:
    ranker = Ranker(Cursor(rows, rules), search != "greedy")
    return Explorer(rows, rules, max_cuts, ranker)


def search_penalised(
    rows: WeightedRows,
    rules: CutRules,
    penalties: Sequence[float],
    search: str,
    work: float,
) -> list[tuple[Tree, float]]:
    """For each penalty, the best tree found and its gain."""
    explorer = _explorer(rows, rules, MAX_PATH, search)
    efforts = {"greedy": [0], "lookahead": range(1, MAX_EFFORT + 1), "exact": [EXACT]}
    for effort in efforts[search]:
        explorer.explore(min(penalties), effort, work)
    return [best_penalised_tree(explorer.graph, p, len(rules.box)) for p in penalties]


def search_size(
    rows: WeightedRows, rules: CutRules, n_regions: int, search: str, work: float
) -> Tree:
    """The best tree found with ``n_regions`` leaves.

    Cells are explored under a penalty, which falls until it is no more than the
    slope: what the last cuts of the best tree gain apiece. No cut that the penalty
    ruled out could then have done better, which is why the exact search is exact.
    """
    if search == "exact":  # refuse at once what no penalty would make possible
        check_exact_cost(rows, rules, rows.worth, n_regions)
    explorer = _explorer(rows, rules, min(n_regions - 1, MAX_PATH), search)

    def settle(penalty: float, effort: int) -> SizeTable:
        while True:
            if effort == EXACT:
                check_exact_cost(rows, rules, penalty, n_regions)
            explorer.explore(penalty, effort, work)
            table = SizeTable(
                explorer.graph, explorer.cursor, n_regions - 1, penalty / 2
            )
            if table.slope() >= penalty:
                return table
            penalty = max(0.8 * table.slope(), next_penalty(penalty))

    table = settle(rows.worth / n_regions, 0 if search == "greedy" else 1)
    if search == "exact" or (
        search == "auto" and exact_is_quick(rows, rules, table.slope() / 2, n_regions)
    ):
        table = settle(table.slope() / 2, EXACT)
    elif search != "greedy":
        for effort in range(2, MAX_EFFORT + 1):
            if explorer.cursor.work < work:
                table = settle(0.9 * table.slope(), effort)
    return table.tree(MAX_PATH)


def next_penalty(penalty: float) -> float:
    if penalty < NEGLIGIBLE_PENALTY:
        return 0
    if 1 < penalty <= NOISY_PENALTY:
        return 0.75 * penalty
    return penalty / 4 if penalty <= 1 else max(penalty / 4, NOISY_PENALTY)
