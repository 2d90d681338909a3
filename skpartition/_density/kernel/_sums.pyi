from typing import final

from ..._partition._kd import Cells
from ..._typing import Floats
from ._proxies import Proxies

@final
class Summation:
    def __init__(
        self,
        cells: Cells,
        proxies: Proxies | None,
        kernel: int,
        scale: Floats,
        radius: float,
        power: float,
        on_sphere: bool = False,
        bounds: Floats | None = None,
    ) -> None: ...
    def log_sums(self, X: Floats, log_atol: Floats, rtol: float) -> Floats: ...
