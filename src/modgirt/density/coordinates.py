"""The linear map from the sampler's position to the parameters on the tape."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from modgirt.density.tape import Links, Tape, add_linked
from modgirt.kernel.compiling import Floats, Ints
from modgirt.kernel.program import Step
from modgirt.kernel.stretch import Stretch, stretch


class Directions(NamedTuple):
    """Sparse unit vectors, each with the factor that multiplies the component along it.

    A factor of zero pins the direction: the component is removed, and gets a standard normal
    density of its own. Pinned directions are orthogonal to each other, and come last.
    """

    start: Ints
    indices: Ints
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


def _reshape(sparse: Directions, vector: Floats, along: Floats, transposed: bool) -> float:
    n, value = len(sparse.factor), 0.0
    for k in range(n):
        j = n - 1 - k if transposed else k
        index = sparse.indices[sparse.start[j] : sparse.start[j + 1]]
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


def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


def steps(
    whitening: Whitening, tape: Tape, base: Floats, y: Floats, gradient: Floats
) -> tuple[list[Step], list[Step]]:
    """Those that reset the tape to ``base`` and place y on it, overwriting y, and those that
    carry the parameters' derivatives back to ``gradient``."""
    links, buffer = whitening.links, tape.buffer
    along = np.zeros(len(whitening.sparse.factor))
    placing, collecting = (
        Links.of((at, np.arange(len(y)), whitening.scale), (at[links.row], *links[1:]))
        for at in (tape.value_at, tape.gradient_at)
    )
    return [
        (_copy, base, buffer),
        (stretch, whitening.dense, y, False),
        (_reshape, whitening.sparse, y, along, False),
        (add_linked, placing, y, buffer, False),
    ], [
        (_copy, np.zeros(len(y)), gradient),
        (add_linked, collecting, gradient, buffer, True),
        (_reshape, whitening.sparse, gradient, along, True),
        (stretch, whitening.dense, gradient, True),
    ]
