from ..._typing import Floats

def average(
    precision: Floats,
    pull: Floats,
    shapes: Floats,
    amplitudes: Floats,
    log_odds: Floats,
) -> tuple[Floats, Floats]: ...
