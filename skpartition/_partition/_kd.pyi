from typing import Any, final

import numpy as np

from .._typing import Floats
from .tree import Tree

NODE: np.dtype[Any]

@final
class Cells:
    def __init__(
        self, X: Floats, weights: Floats | None, scale: Floats, leaf_rows: int
    ) -> None: ...
    @property
    def tree(self) -> Tree: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_nodes(self) -> int: ...
