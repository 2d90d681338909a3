from .._typing import Floats, Integers

def add_interpolated(
    x: Floats,
    knots: Floats,
    values: Floats,
    out: Floats,
    rise_below: float = ...,
    rise_above: float = ...,
    logarithmic: bool = ...,
) -> bool: ...
def locate(x: Floats, knots: Floats) -> tuple[Integers, Floats]: ...
def blend_rows(
    index: Integers, fraction: Floats, table: Floats, out: Floats
) -> None: ...
def multiply_out(
    sides: Floats, factors: Integers, mains: Floats, out: Floats
) -> None: ...
