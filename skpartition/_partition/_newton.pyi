from typing_extensions import disjoint_base

from .._typing import Floats, Integers
from ._cursor import Cursor
from ._ranking import Ranker
from .forest import Binning, SlopedRows
from .problem import CutRules

@disjoint_base
class NewtonCursor(Cursor):
    def __new__(cls, rows: SlopedRows, rules: CutRules) -> NewtonCursor: ...

@disjoint_base
class NewtonRanker(Ranker):
    def __init__(self, cursor: NewtonCursor, follow: bool) -> None: ...
    def use(self, binning: Binning) -> None: ...

def sum_by_leaf(
    slopes: Floats, rows: Integers, leaves: Integers, n_leaves: int
) -> Floats: ...
