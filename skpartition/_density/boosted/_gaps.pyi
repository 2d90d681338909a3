from enum import IntEnum

from numpy.typing import ArrayLike
from typing_extensions import disjoint_base

from ..._typing import Floats

class Law(IntEnum):
    CDF = 0
    QUANTILE = 1
    LOG_PDF = 2

@disjoint_base
class Completer:
    def __init__(
        self,
        weights: Floats,
        means: Floats,
        whitening: Floats,
        table: Floats,
        columns: ArrayLike,
        labels: ArrayLike,
        sizes: ArrayLike,
        order: ArrayLike,
    ) -> None: ...
    def complete(
        self, Z: Floats, noise: Floats, picks: Floats, limits: Floats | None = None
    ) -> Floats: ...
    def ask(self, law: Law, Z: Floats, values: Floats) -> Floats: ...
