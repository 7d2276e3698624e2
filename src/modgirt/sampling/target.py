"""What a sampler needs from a model."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Target(Protocol):
    """A posterior in coordinates in which it is close to standard normal.

    A target may keep scratch arrays: each chain gets one of its own.
    """

    @property
    def size(self) -> int:
        """The number of coordinates."""

    def evaluate(self, y: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        """The log density, and a new array with its gradient."""

    def expand(self, y: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        """The model's variables at a point. The arrays may be views of scratch space."""


def dispersed_start(size: int, seed: int) -> NDArray[np.float64]:
    """A start twice as spread out as the posterior, so that R-hat can tell chains apart."""
    return np.random.default_rng(seed).uniform(-3.5, 3.5, size)
