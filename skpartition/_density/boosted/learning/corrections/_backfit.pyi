from skpartition._typing import Floats

from .design import Design

def backfit(
    design: Design,
    gradient: Floats,
    curvature: Floats,
    coefficients: Floats,
    precisions: Floats,
    n_sweeps: int,
) -> tuple[Floats, Floats, Floats]: ...
