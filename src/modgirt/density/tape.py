"""One buffer for every quantity in the density, so that a single copy resets them all.

A node is an array whose first axis has length two: ``node[0]`` is its value, and ``node[1]``
gathers the derivative of the log density with respect to that value.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from modgirt.kernel.compiling import Floats, Ints
from modgirt.kernel.program import Program, Step

Node = Floats
Pass = Callable[..., float | None]


class Tape:
    """Hands out nodes, numbers the entries that the sampler moves, and records the passes."""

    def __init__(self, capacity: int) -> None:
        # Untouched zeros take no memory, so the capacity can be generous.
        self._buffer = np.zeros(capacity)
        self._used = 0
        self.nodes: dict[str, Node] = {}
        # For each parameter, the sampler's coordinate of each entry, or -1 if it is fixed.
        self.coordinates: dict[str, Ints] = {}
        self.value_at = self.gradient_at = np.zeros(0, np.int64)
        self.forward: list[Step] = []
        self.backward: list[Step] = []

    @property
    def buffer(self) -> Floats:
        return self._buffer[: self._used]

    def node(self, name: str, value: ArrayLike) -> Node:
        """A node that starts each evaluation at this value."""
        start, self._used = self._used, self._used + 2 * np.size(value)
        node = self._buffer[start : self._used].reshape(2, *np.shape(value))
        node[0] = value
        self.nodes[name] = node
        return node

    def parameter(self, name: str, value: ArrayLike, free: ArrayLike = True) -> Node:
        """A node whose free entries the sampler moves away from this value."""
        start, node = self._used, self.node(name, value)
        where = np.flatnonzero(np.broadcast_to(free, node.shape[1:]))
        self.coordinates[name] = np.full(node.shape[1:], -1)
        self.coordinates[name].flat[where] = len(self.value_at) + np.arange(len(where))
        self.value_at = np.concatenate([self.value_at, start + where])
        self.gradient_at = np.concatenate([self.gradient_at, start + node[0].size + where])
        return node

    def record(self, forward: Pass, backward: Pass | None, *arguments: Any) -> None:
        """Add a step. Its forward pass returns any term that it adds to the log density."""
        self.forward.append((forward, *arguments))
        if backward is not None:
            self.backward.insert(0, (backward, *arguments))

    def offset(self, node: Node, at_guess: ArrayLike) -> None:
        """Add a constant to a node, so that the steps so far give it this value at the guess."""
        base = self.buffer.copy()
        Program(self.forward)()
        value = node[0].copy()
        self.buffer[:] = base
        node[0] += at_guess - value

    def link(self, links: "Links", source: Node, target: Node) -> None:
        """Add a step that adds a linear function of one node to another."""
        self.forward.append((add_linked, links, source[0].ravel(), target[0].ravel(), False))
        self.backward.insert(0, (add_linked, links, source[1].ravel(), target[1].ravel(), True))


class Links(NamedTuple):
    """A sparse linear map: entry ``row`` of the result gains ``weight`` times entry ``column``."""

    row: Ints
    column: Ints
    weight: Floats

    @classmethod
    def of(cls, *blocks: tuple[ArrayLike, ArrayLike, ArrayLike]) -> Self:
        """Join blocks of rows, columns and weights that broadcast. Rows of -1 are left out."""
        flat = [[part.ravel() for part in np.broadcast_arrays(*b)] for b in (*blocks, (-1, 0, 0.0))]
        row, column, weight = map(np.concatenate, zip(*flat, strict=True))
        kept = (weight != 0) & (row >= 0) & (column >= 0)
        # Unsigned indices spare numba's check for negative ones.
        return cls(row[kept].astype(np.uint32), column[kept].astype(np.uint32), weight[kept])


def add_linked(links: Links, source: Floats, target: Floats, transposed: bool) -> None:
    """target += A source, or source += A' target if transposed."""
    reads, writes = (links.row, links.column) if transposed else (links.column, links.row)
    given, result = (target, source) if transposed else (source, target)
    for k in range(len(links.weight)):
        result[writes[k]] += links.weight[k] * given[reads[k]]


def positions(node: Node) -> Ints:
    """Where each of a node's entries is in the order that links count them."""
    return np.arange(node[0].size).reshape(node.shape[1:])
