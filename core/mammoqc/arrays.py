"""Names for the kinds of array that the packages pass around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs do not keep dtypes, so the first two say more to the reader than to the checker.
Gray: TypeAlias = NDArray[Any]  # uint8, 0 is black
Floats: TypeAlias = NDArray[Any]  # float32 or float64
Mask: TypeAlias = NDArray[np.bool_]
