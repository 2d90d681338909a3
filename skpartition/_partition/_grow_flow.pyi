import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from .._typing import Floats
from .flow import TreeStyle

@disjoint_base
class Grower:
    def __init__(
        self, U: Floats, weights: Floats, offsets: Floats, style: TreeStyle
    ) -> None: ...
    def grow(
        self,
    ) -> tuple[NDArray[np.int32], Floats, NDArray[np.int32], Floats, Floats]: ...
