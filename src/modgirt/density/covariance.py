"""A covariance matrix sampled as its matrix logarithm, which favours no rotation."""

import math
from typing import NamedTuple

import numpy as np

from modgirt.density.guess import Guess
from modgirt.density.tape import Node, Tape
from modgirt.kernel.compiling import Floats, kernel
from modgirt.kernel.matrices import add_sandwich, diagonalise, fill_diagonal


class Covariance(NamedTuple):
    log: Node  # Only the lower triangle is read.
    value: Node
    work: Floats


def build(tape: Tape, name: str, guess: Guess, sampled: bool) -> Node:
    """The matrix's node, which stays the identity unless it is sampled."""
    n_dims = guess.values["loading"].shape[1]
    if not sampled:
        return tape.node(name, np.eye(n_dims))
    value = tape.node(name, guess.values.get(name, np.eye(n_dims)))
    values, vectors = np.linalg.eigh(value[0])
    start = (vectors * np.log(np.maximum(values, 1e-12))) @ vectors.T
    log = tape.parameter(f"log {name}", start, free=np.tri(n_dims))
    tape.record(forward, backward, Covariance(log, value, np.zeros((3, n_dims, n_dims))))
    return value


@kernel
def _divided_difference(a: float, b: float) -> tuple[float, float]:
    """log((e^a - e^b) / (a - b)), and its derivative in a."""
    half = (a - b) / 2
    if abs(half) < 1e-4:
        return (a + b) / 2 + half * half / 6, 0.5 + half / 6
    slope = 0.5 * (1 + 1 / math.tanh(half) - 1 / half)
    return (a + b) / 2 + math.log(math.sinh(half) / half), slope


def forward(covariance: Covariance) -> float:
    """The Jacobian is the product of exp's divided differences over pairs of eigenvalues."""
    vectors, logs, inner = covariance.work[0], covariance.work[1], covariance.work[2]
    n = len(logs)
    for i in range(n):
        for j in range(i + 1):
            logs[i, j] = logs[j, i] = covariance.log[0, i, j]
    fill_diagonal(vectors, 1.0)
    diagonalise(logs, vectors)
    fill_diagonal(inner, 0.0)
    fill_diagonal(covariance.value[0], 0.0)
    value = 0.0
    for i in range(n):
        inner[i, i] = math.exp(logs[i, i])
        for j in range(i + 1):
            value += _divided_difference(logs[i, i], logs[j, j])[0]
    add_sandwich(vectors, inner, False, 1.0, covariance.value[0])
    return value


def backward(covariance: Covariance) -> None:
    vectors, logs, inner = covariance.work[0], covariance.work[1], covariance.work[2]
    fill_diagonal(inner, 0.0)
    add_sandwich(vectors, covariance.value[1], True, 1.0, inner)
    for i in range(len(logs)):
        from_jacobian = 0.5  # The pair (i, i) counts twice.
        for j in range(len(logs)):
            log_difference, slope = _divided_difference(logs[i, i], logs[j, j])
            inner[i, j] *= math.exp(log_difference)
            from_jacobian += slope
        inner[i, i] += from_jacobian
    add_sandwich(vectors, inner, False, 2.0, covariance.log[1])
    for i in range(len(logs)):
        covariance.log[1, i, i] /= 2
