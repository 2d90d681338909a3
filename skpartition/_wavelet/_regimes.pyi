from .._typing import Floats

N_REGIMES: int
OUTLIER_WIDTH: float

def smooth(
    points: Floats,
    start: int,
    stop: int,
    transition: Floats,
    share: Floats,
    bend: Floats,
    drift: Floats,
    vague: float,
) -> tuple[Floats, Floats]: ...
