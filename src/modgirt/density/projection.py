"""Take out of an item effect what a move of the ideal point would explain.

Within each set of items, x becomes x - B (B'B + b'b / Q)^-1 B'x, where B is the set's rows of the
loadings b. The second term, one average item, keeps this smooth when a set has few items.
"""

from typing import NamedTuple

import numpy as np

from modgirt.density.tape import Node, Tape
from modgirt.kernel.compiling import Floats, Ints, kernel
from modgirt.kernel.matrices import fill_diagonal, invert


class Projection(NamedTuple):
    values: Node  # Flat, set by set. Changed in place.
    start: Ints
    item: Ints
    loading: Node
    solved: Floats  # For each set, the inverse matrix and then the coefficients.
    work: Floats


def build(tape: Tape, values: Node, sets: Ints, item: Ints) -> None:
    """``sets`` labels the entries of ``values``, in sorted order."""
    start = np.append(np.unique(sets, return_index=True)[1], len(sets))
    loading = tape.nodes["loading"]
    n_dims = loading.shape[2]
    solved, work = np.zeros((len(start) - 1, n_dims + 1, n_dims)), np.zeros((3, n_dims, n_dims))
    projection = Projection(values, start, np.array(item, dtype=np.int64), loading, solved, work)
    tape.record(forward, backward, projection)


@kernel
def _solve_set(projection: Projection, k: int, vector: Floats, out: Floats) -> None:
    """out = the set's inverse matrix times B' vector."""
    out[:] = 0.0
    for e in range(len(out)):
        total = 0.0
        for i in range(projection.start[k], projection.start[k + 1]):
            total += projection.loading[0, projection.item[i], e] * vector[i]
        for d in range(len(out)):
            out[d] += projection.solved[k, d, e] * total


def forward(projection: Projection) -> None:
    loading, values = projection.loading[0], projection.values[0]
    average, gram = projection.work[0], projection.work[1]
    n_items, n_dims = loading.shape
    fill_diagonal(average, 0.0)
    for q in range(n_items):
        for d in range(n_dims):
            for e in range(n_dims):
                average[d, e] += loading[q, d] * loading[q, e] / n_items
    for k in range(len(projection.solved)):
        members = range(projection.start[k], projection.start[k + 1])
        for d in range(n_dims):
            for e in range(d + 1):
                total = average[d, e]
                for i in members:
                    total += loading[projection.item[i], d] * loading[projection.item[i], e]
                gram[d, e] = gram[e, d] = total
        invert(gram, n_dims, projection.solved[k])
        coefficient = projection.solved[k, n_dims]
        _solve_set(projection, k, values, coefficient)
        for i in members:
            for d in range(n_dims):
                values[i] -= loading[projection.item[i], d] * coefficient[d]


def backward(projection: Projection) -> None:
    loading, values = projection.loading, projection.values
    by_average, pull = projection.work[0], projection.work[2, 0]
    n_items, n_dims = loading[0].shape
    fill_diagonal(by_average, 0.0)
    for k in range(len(projection.solved)):
        coefficient = projection.solved[k, n_dims]
        _solve_set(projection, k, values[1], pull)
        for i in range(projection.start[k], projection.start[k + 1]):
            q = projection.item[i]
            for d in range(n_dims):
                values[1, i] -= loading[0, q, d] * pull[d]
            for d in range(n_dims):
                loading[1, q, d] -= values[1, i] * coefficient[d] + values[0, i] * pull[d]
        for d in range(n_dims):
            for e in range(n_dims):
                by_average[d, e] += (pull[d] * coefficient[e] + pull[e] * coefficient[d]) / n_items
    for q in range(n_items):
        for d in range(n_dims):
            for e in range(n_dims):
                loading[1, q, d] += by_average[d, e] * loading[0, q, e]
