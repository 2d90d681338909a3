from typing import final

from .problem import CutRules, WeightedRows

__pyx_capi__: dict[str, object]

@final
class Cursor:
    def __new__(cls, rows: WeightedRows, rules: CutRules) -> Cursor: ...
    @property
    def work(self) -> float: ...
