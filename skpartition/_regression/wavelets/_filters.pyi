from ..._typing import Floats, Integers

MAX_TAPS: int

def analyse(signal: Floats, taps: Floats, plan: Integers, out: Floats) -> None: ...
def synthesise(coefficients: Floats, taps: Floats, plan: Integers) -> Floats: ...
def add_variances(
    values: Floats,
    bounds: Integers,
    firsts: Integers,
    variances: Floats,
    taps: Floats,
    out: Floats,
) -> None: ...
