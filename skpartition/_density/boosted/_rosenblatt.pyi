from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ..._typing import Floats
from .correction import Correction
from .mixture import Mixture

class Mode(IntEnum):
    DENSITY = 0
    FORWARD = 1
    CONDITIONAL = 2
    DRAW = 3

@disjoint_base
class MixtureMap:
    def __init__(
        self, mixtures: list[Mixture], corrections: list[Correction], bounds: Floats
    ) -> None: ...
    def run(
        self,
        mode: Mode,
        Z: Floats,
        U: Floats,
        log_density: Floats,
        classes: Floats | None = None,
        monotone: bool = True,
        wanted: NDArray[np.uint8] | None = None,
        log_ratios: Floats | None = None,
        log_terms: Floats | None = None,
    ) -> None: ...
