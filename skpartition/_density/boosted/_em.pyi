from ..._typing import Floats

def expect(
    coefficients: Floats,
    Z: Floats,
    weights: Floats,
    log_density: Floats,
    start: int,
    stop: int,
) -> Floats: ...
