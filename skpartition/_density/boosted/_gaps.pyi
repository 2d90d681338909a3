from typing_extensions import disjoint_base

from ..._typing import Floats, Integers

@disjoint_base
class Completer:
    def __init__(
        self, weights: Floats, means: Floats, whitening: Floats, table: Floats
    ) -> None: ...
    def complete(
        self, Z: Floats, levels: Integers, noise: Floats, picks: Floats
    ) -> tuple[Floats, Floats, Integers]: ...
