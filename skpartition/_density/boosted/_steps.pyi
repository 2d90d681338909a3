from ..._typing import Floats, Integers

def best_runs(
    observed: Floats, expected: Floats, penalty: float
) -> tuple[Integers, float]: ...
