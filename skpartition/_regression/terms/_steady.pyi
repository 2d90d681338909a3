from ..._typing import Floats

N_PRIORS: int

def misfits(
    t: Floats,
    y: Floats,
    precision: Floats,
    drifts: Floats,
    bends: Floats,
    frequency: float,
    vague: float,
) -> Floats: ...
def smooth(
    t: Floats,
    y: Floats,
    precision: Floats,
    drift: float,
    bend: float,
    frequency: float,
    vague: float,
) -> Floats: ...
