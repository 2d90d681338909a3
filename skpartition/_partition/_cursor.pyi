from typing_extensions import disjoint_base

from .problem import CutRules, WeightedRows

__pyx_capi__: dict[str, object]

@disjoint_base
class Cursor:
    def __new__(cls, rows: WeightedRows, rules: CutRules) -> Cursor: ...
    @property
    def work(self) -> float: ...
