"""A linear change of coordinates that lengthens or shortens a few directions."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from modgirt.kernel.compiling import Floats, kernel


class Stretch(NamedTuple):
    """The map that multiplies the component along each of ``directions`` by its ``factor``."""

    # Single precision halves the memory traffic. The map is exact for the rounded directions.
    directions: NDArray[np.float32]
    factor: Floats

    @classmethod
    def identity(cls, size: int) -> Self:
        return cls(np.zeros((0, size), np.float32), np.zeros(0))


@kernel
def stretch(by: Stretch, vector: Floats, transposed: bool) -> None:
    """Apply the map to a position in place, or its transpose to a gradient."""
    n = len(by.factor)
    for k in range(n):
        j = n - 1 - k if transposed else k
        direction, along = by.directions[j], 0.0
        for i in range(len(vector)):
            along += direction[i] * vector[i]
        along *= by.factor[j] - 1
        for i in range(len(vector)):
            vector[i] += along * direction[i]
