from typing_extensions import disjoint_base

from ..._typing import Floats
from .spline import Spline

@disjoint_base
class SplineTable:
    def __init__(self, splines: list[Spline]) -> None: ...
    def forward(self, X: Floats) -> tuple[Floats, Floats]: ...
    def inverse(self, Z: Floats) -> Floats: ...
