"""Names for the array types that the engine passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Numbers: TypeAlias = NDArray[Any]
# A NumPy record and an array of them: named fields that kernels change in place.
Record: TypeAlias = Any
Records: TypeAlias = Any
