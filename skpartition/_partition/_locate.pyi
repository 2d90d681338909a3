from typing import final

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats
from .tree import Tree

@final
class Locator:
    def __new__(cls, tree: Tree) -> Locator: ...
    def apply(self, X: Floats) -> NDArray[np.int32]: ...
    def score(self, X: Floats, leaf_scores: Floats, tails: Tails) -> Floats: ...

@final
class Tails:
    def __new__(cls, box: Floats, scales: Floats, power: float) -> Tails: ...
    def score(self, X: Floats) -> Floats: ...
