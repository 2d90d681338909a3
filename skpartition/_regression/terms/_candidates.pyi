from ..._typing import Floats, Integers

N_LANES: int

def learn(
    precision: Floats,
    pull: Floats,
    blocks: Integers,
    shapes: Floats,
    amplitudes: Floats,
    log_odds: Floats,
    variances: Floats,
) -> Floats: ...
