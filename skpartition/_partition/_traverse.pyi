from typing import final

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats
from .tree import Tree

@final
class Walker:
    def __new__(cls, tree: Tree) -> Walker: ...
    def cells(self, box: Floats) -> tuple[Floats, Floats, NDArray[np.int32]]: ...
    def totals(self, values: Floats) -> Floats: ...
    def overlaps(self, lower: Floats, upper: Floats) -> NDArray[np.int32]: ...
