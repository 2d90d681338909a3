from .._typing import Floats, Integers
from .tree import Tree

def project(
    tree: Tree, features: Integers, log_densities: Floats, max_leaves: float
) -> tuple[Tree, Floats] | None: ...
