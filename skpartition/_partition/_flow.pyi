from typing_extensions import disjoint_base

from .._typing import Floats
from .tree import Tree

@disjoint_base
class Moves:
    invertible: bool
    def __init__(
        self,
        n_features: int,
        trees: list[Tree],
        sources: list[Floats],
        targets: list[Floats],
    ) -> None: ...
    def push(self, U: Floats, log_jacobian: Floats) -> None: ...
