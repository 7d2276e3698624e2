"""A linear change of coordinates made of small low-rank updates, applied one after another."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from modgirt.kernel.compiling import Floats, Ints, kernel

# The coordinates read and written, and matrices V and U with a row for each term of the update.
Update = tuple[Ints, Ints, Floats, Floats]


class Shears(NamedTuple):
    """Each update is ``vector[written] += U' V vector[read]``."""

    # Where an update starts in ``indices`` and in ``weight``, the two lengths, and the rank.
    layout: Ints
    indices: NDArray[np.uint32]
    # Single precision halves the memory traffic. The map is exact for the rounded weights.
    weight: NDArray[np.float32]

    @classmethod
    def of(cls, updates: Sequence[Update]) -> Self:
        layout, n_indices, n_weights = [], 0, 0
        for read, written, v, u in updates:
            layout.append((n_indices, n_weights, len(read), len(written), len(v)))
            n_indices, n_weights = n_indices + len(read) + len(written), n_weights + v.size + u.size
        return cls(
            np.array(layout, np.int64).reshape(-1, 5),
            np.concatenate([[], *(part for u in updates for part in u[:2])]).astype(np.uint32),
            np.concatenate(
                [[], *(np.hstack(update[2:]).ravel() for update in updates)], dtype=np.float32
            ),
        )

    def scratch(self) -> Floats:
        return np.zeros((2, self.layout[:, 2:4].max(initial=0)))


@kernel
def shear(by: Shears, vector: Floats, scratch: Floats, transposed: bool) -> None:
    """Apply the map to a position in place, or its transpose to a gradient."""
    for k in range(len(by.layout)):
        row = by.layout[len(by.layout) - 1 - k if transposed else k]
        n_from, n_to = (row[3], row[2]) if transposed else (row[2], row[3])
        from_at, to_at = (row[2], 0) if transposed else (0, row[2])
        source, target = by.indices[row[0] + from_at :], by.indices[row[0] + to_at :]
        given, change = scratch[0, :n_from], scratch[1, :n_to]
        for i in range(n_from):
            given[i] = vector[source[i]]
        change[:] = 0.0
        for term in range(row[4]):
            start, along = row[1] + term * (n_from + n_to), 0.0
            reading, writing = by.weight[start + from_at :], by.weight[start + to_at :]
            for i in range(n_from):
                along += reading[i] * given[i]
            for i in range(n_to):
                change[i] += along * writing[i]
        for i in range(n_to):
            vector[target[i]] += change[i]
