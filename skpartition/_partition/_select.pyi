from typing import final

from numpy.typing import ArrayLike

from ._cursor import Cursor
from ._graph import CellGraph
from .tree import Tree

def best_penalised_tree(
    graph: CellGraph, penalty: float, n_features: int
) -> tuple[Tree, float]: ...
def assemble(n_features: int, nodes: ArrayLike) -> Tree: ...

@final
class SizeTable:
    def __new__(
        cls, graph: CellGraph, cursor: Cursor, n_cuts: int, floor: float
    ) -> SizeTable: ...
    def slope(self) -> float: ...
    def tree(self, max_path: int) -> Tree: ...
