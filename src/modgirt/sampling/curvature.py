"""Measure a log density's curvature from its gradient, to whiten it before sampling."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh_tridiagonal

from modgirt.kernel.compiling import Floats, Ints
from modgirt.kernel.stretch import Stretch

Gradient = Callable[[Floats], Floats]

_STEP = 1e-4
# NUTS loses little to curvatures within this factor of one.
_TOLERATED = 1.6
_FLATTEST = 1e-3


def hessian_times(gradient: Gradient, size: int) -> Gradient:
    """Multiplication by the negative Hessian at zero."""
    at_zero = gradient(np.zeros(size))
    return lambda vector: (at_zero - gradient(_STEP * vector)) / _STEP


def block_hessians(
    gradient: Gradient, size: int, blocks: list[Ints], turns: int = 1
) -> list[Floats]:
    """The negative Hessian at zero within each block of coordinates.

    Blocks must barely interact, as items do given the ideal points: one gradient then serves
    the k-th coordinate of them all. Where they do interact, probing them in turns is more exact.
    """
    times = hessian_times(gradient, size)
    hessians = [np.empty((len(block), len(block))) for block in blocks]
    # With signs at random, what the blocks do to each other does not add up.
    sign = np.random.default_rng(0).choice([-1.0, 1.0], size)
    for turn, k in np.ndindex(turns, max(map(len, blocks))):
        probed = {j: blocks[j][k] for j in range(turn, len(blocks), turns) if k < len(blocks[j])}
        if at := list(probed.values()):
            response = times(np.bincount(at, sign[at], size))
            for j, coordinate in probed.items():
                hessians[j][k] = sign[coordinate] * response[blocks[j]]
    return [(hessian + hessian.T) / 2 for hessian in hessians]


def inverse_root(hessian: Floats, least: float) -> Floats:
    """The symmetric square root of the covariance, with no curvature taken as under ``least``."""
    values, vectors = np.linalg.eigh(hessian)
    return (vectors / np.sqrt(np.maximum(abs(values), least))) @ vectors.T


def worst_directions(gradient: Gradient, used: Floats, most: int, iterations: int) -> Stretch:
    """The stretch that whitens the directions whose curvature at zero is furthest from one.

    Lanczos iterations find them, among the coordinates at which ``used`` is 1.
    """
    size = len(used)
    times = hessian_times(gradient, size)
    basis = np.zeros((min(iterations, int(used.sum())), size))
    diagonal, beside = [], []
    vector = used * np.random.default_rng(0).standard_normal(size)
    for k in range(len(basis)):
        length = np.linalg.norm(vector)
        if not length > 1e-6:
            break
        basis[k] = vector / length
        vector = used * times(basis[k])
        diagonal.append(vector @ basis[k])
        beside.append(length)
        for _ in range(2):  # One pass of Gram-Schmidt leaves errors that grow.
            vector -= (basis[: k + 1] @ vector) @ basis[: k + 1]
    if not diagonal or not np.isfinite(diagonal).all():
        return Stretch.identity(size)
    values, vectors = eigh_tridiagonal(diagonal, beside[1:])
    # A direction without positive curvature has no scale to read off, so warm-up finds one.
    values = np.where(values > 0, np.maximum(values, _FLATTEST), 1)
    misfit = abs(np.log(values))
    chosen = np.argsort(-misfit)[: min(most, np.sum(misfit > np.log(_TOLERATED)))]
    directions = vectors[:, chosen].T @ basis[: len(values)]
    return Stretch(directions.astype(np.float32), values[chosen] ** -0.5)
