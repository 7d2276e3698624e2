"""What is known of the posterior before sampling. It sets the coordinates, never the answer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modgirt.kernel.compiling import Floats
from modgirt.specification import MOST_COMMUNALITY


@dataclass(frozen=True)
class Guess:
    """A point near the middle of the posterior, and how sharply the cells pin it.

    Attributes
    ----------
    values
        By the name of a node. Those left out take their component's default.
    information
        Each cell's Fisher information, with rows for its location and log scale, columns for those
        and its cutpoints, and the cells last.
    cut_weight
        Each cutpoint's share in its item's location.
    strong
        How many leading dimensions the data determine well enough to pin.
    squashed
        The items whose loadings are so loose that Sigma may press on them (see `items.py`).
    scant
        Whether the answers are so few that the priors dominate. No dimension is then pinned.
    within
        The layer's fixed loadings and item weights, if it is on.
    settled
        Whether refining the guess has stopped gaining much.
    """

    values: dict[str, Floats]
    information: Floats
    cut_weight: Floats
    strong: int
    squashed: NDArray[np.bool_]
    scant: bool
    within: tuple[Floats, Floats] | None
    settled: bool = False

    def value(self, name: str, *shape: int) -> Floats:
        """A node's value, which is zero until a pilot fit has set it."""
        return self.values.get(name, np.zeros(shape))

    @property
    def communality(self) -> Floats:
        """Each item's share r of variance between people, where the layer fixes it."""
        if self.within is None:
            return np.zeros(len(self.squashed))
        return np.minimum(np.sum(self.within[0] ** 2, axis=1), MOST_COMMUNALITY)

    @property
    def strong_loading(self) -> Floats:
        """The loadings, with zeros on the dimensions whose direction is not known."""
        loading = self.values["loading"]
        return loading * (np.arange(loading.shape[1]) < self.strong)
