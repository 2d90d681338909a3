from typing import final

from ._cursor import Cursor
from ._graph import CellGraph
from ._ranking import Ranker
from .problem import CutRules, WeightedRows

EXACT: int

@final
class Explorer:
    def __new__(
        cls, rows: WeightedRows, rules: CutRules, max_cuts: int, ranker: Ranker
    ) -> Explorer: ...
    @property
    def cursor(self) -> Cursor: ...
    @property
    def graph(self) -> CellGraph: ...
    def explore(self, penalty: float, effort: int, work_limit: float) -> None: ...
