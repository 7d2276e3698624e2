"""The whole log density: a linear map that whitens, then the model in its working coordinates."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from modgirt.kernel.compiling import Floats, Ints, entry, kernel
from modgirt.kernel.stretch import Stretch, stretch
from modgirt.sem.density.layout import Answers, Frame, Layout, Parameters, Regressions, State
from modgirt.sem.density.measurement import measure
from modgirt.sem.density.parameters import (
    build_coefficients,
    build_root,
    build_thresholds,
    pull_back_coefficients,
    pull_back_root,
    pull_back_thresholds,
)
from modgirt.sem.density.scores import build_scores, pull_back_scores


class Blocks(NamedTuple):
    """A symmetric block-diagonal matrix. Block b acts on ``indices[first[b]:first[b + 1]]``."""

    indices: Ints
    first: Ints
    values: Floats

    @classmethod
    def of(cls, indices: Sequence[Ints], matrices: Sequence[Floats]) -> Self:
        first = np.cumsum([0, *map(len, indices)])
        return cls(np.concatenate(indices), first, np.concatenate(matrices, axis=None))

    @classmethod
    def identity(cls, size: int) -> Self:
        return cls(np.arange(size), np.arange(size + 1), np.ones(size))


class Whitening(NamedTuple):
    """working = centre + blocks . pins . stretch . y.

    The scales and shifts repeat directions that loadings and thresholds already have. ``pins``
    takes those directions out of the latter, and what it removes is given a standard normal.
    """

    centre: Floats
    blocks: Blocks
    pins: Stretch
    stretch: Stretch

    @classmethod
    def at(cls, centre: Floats) -> Self:
        """The working coordinates themselves, measured from ``centre``."""
        nothing = Stretch.identity(len(centre))
        return cls(centre, Blocks.identity(len(centre)), nothing, nothing)


@kernel
def _multiply(blocks: Blocks, vector: Floats, product: Floats) -> None:
    at = 0
    for b in range(len(blocks.first) - 1):
        index = blocks.indices[blocks.first[b] : blocks.first[b + 1]]
        for i in range(len(index)):
            total = 0.0
            for j in range(len(index)):
                total += blocks.values[np.uint64(at + j)] * vector[np.uint64(index[j])]
            product[np.uint64(index[i])] = total
            at += len(index)


def _log_density(
    y: Floats,
    gradient: Floats,
    values_only: bool,
    vectors: Floats,
    whitening: Whitening,
    answers: Answers,
    regressions: Regressions,
    parameters: Parameters,
    frame: Frame,
    state: State,
) -> float:
    working, by, kept, removed = vectors[0], vectors[1], vectors[2], vectors[3]
    for i in range(len(y)):
        kept[i] = y[i]
    stretch(whitening.stretch, kept, False)
    for i in range(len(y)):
        removed[i] = kept[i]
    stretch(whitening.pins, kept, False)
    _multiply(whitening.blocks, kept, working)
    total = 0.0
    for i in range(len(y)):
        working[i] += whitening.centre[i]
        removed[i] -= kept[i]
        total -= 0.5 * removed[i] * removed[i]

    n_factors = len(state.root)
    a = len(parameters.sd)
    b = a + len(state.threshold)
    c = b + len(parameters.shape)
    d = c + len(parameters.hyper_scale)
    e = d + n_factors
    free, cuts, partial, hyper = working[:a], working[a:b], working[b:c], working[c:d]
    log_scale, shift, people = working[d:e], working[e : e + n_factors], working[d:]
    total += build_coefficients(free, hyper, log_scale, parameters, frame, state)
    total += build_thresholds(cuts, shift, parameters, frame, state)
    total += build_root(partial, parameters, state)
    total += build_scores(people, regressions, frame, state)
    if values_only:
        return total
    total += measure(answers, state)

    pull_back_scores(people, by[d:], regressions, frame, state)
    pull_back_root(partial, by[b:c], parameters, state)
    pull_back_thresholds(cuts, by[a:b], by[e : e + n_factors], parameters, frame, state)
    pull_back_coefficients(
        free, hyper, log_scale, by[:a], by[c:d], by[d:e], parameters, frame, state
    )
    for k in range(2 * n_factors):
        idle = (1 - frame.active[k // n_factors, k % n_factors]) * people[k]
        total -= 0.5 * idle * idle
        by[d + k] -= idle

    _multiply(whitening.blocks, by, gradient)
    for i in range(len(y)):
        gradient[i] += removed[i]
    stretch(whitening.pins, gradient, True)
    for i in range(len(y)):
        gradient[i] -= removed[i]
    stretch(whitening.stretch, gradient, True)
    return total if math.isfinite(total) else -math.inf


class Posterior:
    """The target of one chain. After a call, ``state`` and ``working`` describe its point."""

    def __init__(self, layout: Layout, frame: Frame, whitening: Whitening) -> None:
        self.size, self.state, self._at = layout.size, layout.state(), layout.at
        vectors = np.zeros((4, self.size))
        self.working = vectors[0]
        model = (layout.answers, layout.regressions, layout.parameters)
        self._arguments = (vectors, whitening, *model, frame, self.state)
        self._compiled = entry(_log_density, self.working, self.working, False, *self._arguments)

    def evaluate(self, y: Floats) -> tuple[float, Floats]:
        gradient = np.empty(self.size)
        point = np.ascontiguousarray(y, dtype=float)
        return self._compiled(point, gradient, False, *self._arguments), gradient

    def expand(self, y: Floats) -> dict[str, Floats]:
        point = np.ascontiguousarray(y, dtype=float)
        self._compiled(point, self.working, True, *self._arguments)
        return {
            "coefficient": self.state.coefficient,
            "threshold": self.state.threshold,
            "partial": self.working[self._at["partial"]],
            "hyper": self.working[self._at["hyper"]],
            "score": self.state.score[:-1].T,
        }
