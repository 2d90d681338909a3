from typing import final

from .problem import CutRules, WeightedRows

@final
class Cursor:
    def __new__(cls, rows: WeightedRows, rules: CutRules) -> Cursor: ...
    @property
    def work(self) -> float: ...
