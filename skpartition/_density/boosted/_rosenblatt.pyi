from enum import IntEnum

from typing_extensions import disjoint_base

from ..._typing import Floats
from .mixture import Mixture

class Mode(IntEnum):
    DENSITY = 0
    FORWARD = 1
    INVERSE = 2
    DRAW = 3

@disjoint_base
class MixtureMap:
    def __init__(self, mixtures: list[Mixture], bounds: Floats) -> None: ...
    def run(self, mode: Mode, Z: Floats, U: Floats, log_density: Floats) -> None: ...
