from typing import final

from ..._partition._kd import Cells
from ..._typing import Floats

@final
class Proxies:
    def __init__(
        self, cells: Cells, widths: Floats, fewest: int, widest: float
    ) -> None: ...
