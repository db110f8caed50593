"""Names for the array types that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Singles = NDArray[np.float32]
type Ints = NDArray[np.int64]
type Numbers = NDArray[Any]
# A NumPy record and an array of them: named fields that kernels change in place.
type Record = Any
type Records = Any
