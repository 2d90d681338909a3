from typing import final

from ..._partition._kd import Cells
from ..._typing import Floats
from ._proxies import Proxies

@final
class Line:
    def __init__(
        self,
        cells: Cells,
        proxies: Proxies | None,
        kernel: int,
        width: float,
        reach: float,
        low: float,
        high: float,
    ) -> None: ...
    def masses(self, lower: float, upper: Floats) -> Floats: ...
    def quantiles(self, levels: Floats) -> Floats: ...
