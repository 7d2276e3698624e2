"""The linear map from the sampler's position to the parameters on the tape."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from modgirt.density.tape import Links, add_linked
from modgirt.kernel.compiling import Floats, Ints, kernel
from modgirt.kernel.stretch import Stretch, stretch


class Directions(NamedTuple):
    """Sparse unit vectors, each with the factor that multiplies the component along it.

    A factor of zero pins the direction: the component is removed, and gets a standard normal
    density of its own. Pinned directions are orthogonal to each other, and come last.
    """

    start: Ints
    index: Ints
    value: Floats
    factor: Floats

    @classmethod
    def of(cls, directions: Sequence[tuple[Ints, Floats, float]]) -> Self:
        return cls(
            np.cumsum([0, *(len(index) for index, _, _ in directions)]),
            np.concatenate([[], *(index for index, _, _ in directions)]).astype(np.uint32),
            np.concatenate([[], *(value for _, value, _ in directions)]),
            np.array([factor for _, _, factor in directions], dtype=float),
        )


class Whitening(NamedTuple):
    """Applied in this order: ``dense``, ``sparse``, then ``scale`` times the vector plus
    ``links`` of it."""

    dense: Stretch
    sparse: Directions
    scale: Floats
    links: Links

    @classmethod
    def identity(cls, size: int) -> Self:
        return cls(Stretch.identity(size), Directions.of([]), np.ones(size), Links.of())


class Placement(NamedTuple):
    """Where the parameters sit in the buffer, and what the buffer holds at position zero."""

    buffer: Floats
    base: Floats
    value_at: Ints
    gradient_at: Ints
    work: Floats
    along: Floats


@kernel
def _reshape(sparse: Directions, vector: Floats, along: Floats, transposed: bool) -> float:
    n, value = len(sparse.factor), 0.0
    for k in range(n):
        j = n - 1 - k if transposed else k
        index = sparse.index[sparse.start[j] : sparse.start[j + 1]]
        unit = sparse.value[sparse.start[j] : sparse.start[j + 1]]
        component = 0.0
        for i in range(len(index)):
            component += unit[i] * vector[index[i]]
        change = (sparse.factor[j] - 1) * component
        if transposed:
            change -= along[j]
        elif sparse.factor[j] == 0:
            along[j] = component
            value -= 0.5 * component * component
        for i in range(len(index)):
            vector[index[i]] += change * unit[i]
    return value


@kernel
def place(whitening: Whitening, at: Placement, y: Floats) -> float:
    """Reset the tape and set its parameters. Returns the pinned components' log density."""
    vector, moved = at.work[0], at.work[1]
    for i in range(len(at.base)):
        at.buffer[i] = at.base[i]
    for i in range(len(y)):
        vector[i] = y[i]
    stretch(whitening.dense, vector, False)
    value = _reshape(whitening.sparse, vector, at.along, False)
    for i in range(len(y)):
        moved[i] = whitening.scale[i] * vector[i]
    add_linked(whitening.links, vector, moved, False)
    for i in range(len(y)):
        at.buffer[at.value_at[i]] += moved[i]
    return value


@kernel
def collect(whitening: Whitening, at: Placement, gradient: Floats) -> None:
    """Carry the parameters' derivatives back to the sampler's coordinates."""
    moved = at.work[1]
    for i in range(len(gradient)):
        moved[i] = at.buffer[at.gradient_at[i]]
        gradient[i] = whitening.scale[i] * moved[i]
    add_linked(whitening.links, gradient, moved, True)
    _reshape(whitening.sparse, gradient, at.along, True)
    stretch(whitening.dense, gradient, True)
