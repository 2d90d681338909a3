from typing_extensions import disjoint_base

from .._typing import Floats
from .tree import Tree

@disjoint_base
class PackedForest:
    def __init__(self, trees: list[Tree], values: Floats) -> None: ...
