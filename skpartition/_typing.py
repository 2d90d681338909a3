"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Seed = int | np.random.RandomState | np.random.Generator | None
