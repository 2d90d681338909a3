"""Searches for the best partition, of a given size or under a penalty per region."""

from ._explore import EXACT, Explorer
from ._select import SizeTable, best_penalised_tree
from .limits import QUICK_WORK, check_exact_cost, exact_cost
from .problem import CutRules, WeightedRows
from .tree import Tree

MAX_PATH = 2000  # cuts on the way to one region; it bounds the recursion
MAX_EFFORT = 7
NEGLIGIBLE_GAIN = 1e-3  # nats


def cost_at(
    penalty: float, rows: WeightedRows, rules: CutRules, n_regions: int | None
) -> tuple[float, float]:
    n_heavy = rows.worth * rules.most_gain / max(penalty, 1e-300)
    return exact_cost(len(rows.X), n_heavy, rules, n_regions)


def search_penalised(
    rows: WeightedRows, rules: CutRules, penalty: float, search: str, work: float
) -> tuple[Tree, float]:
    """The best tree found when each cut costs ``penalty``, and its gain."""
    explorer = Explorer(rows, rules, MAX_PATH, search == "greedy")
    if search == "lookahead":
        for effort in range(1, MAX_EFFORT + 1):
            explorer.explore(penalty, effort, work)
    else:
        explorer.explore(penalty, EXACT if search == "exact" else 0)
    return best_penalised_tree(explorer.graph, len(rules.box))


def search_size(
    rows: WeightedRows, rules: CutRules, n_regions: int, search: str, work: float
) -> Tree:
    """The best tree found with ``n_regions`` leaves.

    Cells are explored under a penalty, which falls until it is no more than the
    slope: what the last cuts of the best tree gain apiece. No cut that the penalty
    ruled out could then have done better, which is why the exact search is exact.
    """
    if search == "exact":  # refuse at once what no penalty would make possible
        check_exact_cost(*cost_at(rows.worth, rows, rules, n_regions))
    explorer = Explorer(rows, rules, min(n_regions - 1, MAX_PATH), search == "greedy")
    if n_regions == 1:
        return best_penalised_tree(explorer.graph, len(rules.box))[0]

    def settle(penalty: float, effort: int) -> SizeTable:
        while True:
            if effort == EXACT:
                check_exact_cost(*cost_at(penalty, rows, rules, n_regions))
                explorer.explore(penalty, effort)
            else:
                explorer.explore(penalty, effort, work)
            table = SizeTable(
                explorer.graph, explorer.cursor, n_regions - 1, penalty / 2
            )
            slope = table.slope()
            if slope >= penalty:
                return table
            penalty = max(0.8 * slope, penalty / 4) * (penalty > NEGLIGIBLE_GAIN)

    table = settle(rows.worth / n_regions, 0 if search == "greedy" else 1)
    if search == "exact" or (
        search == "auto"
        and cost_at(table.slope() / 2, rows, rules, n_regions)[0] <= QUICK_WORK
    ):
        table = settle(table.slope() / 2, EXACT)
    elif search != "greedy":
        for effort in range(2, MAX_EFFORT + 1):
            if explorer.cursor.work < work:
                table = settle(0.9 * table.slope(), effort)
    return table.tree()
