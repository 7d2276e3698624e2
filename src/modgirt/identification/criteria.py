"""Criteria of simple structure, and the two ways to minimise them, batched over draws.

Loadings are (draw, item, dimension). A rotation is a matrix T with columns of unit length:
scores become ``scores @ T`` and loadings ``loadings @ inv(T)'``, which is ``loadings @ T`` when
T is orthogonal.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# Each draw's value, and its gradient with respect to the rotated loadings.
Criterion = Callable[[Array], tuple[Array, Array]]

GEOMIN_EPSILON = 0.01


def _total(terms: Array) -> Array:
    return terms.sum(axis=(1, 2))


def orthomax(loadings: Array, gamma: float) -> Array:
    """Minus the orthomax criterion: varimax at gamma 1, quartimax at 0."""
    squares = loadings**2
    return -_total(squares * (squares - gamma * squares.mean(axis=1, keepdims=True))) / 4


def oblimin(loadings: Array) -> tuple[Array, Array]:
    """Direct oblimin with gamma 0, also called quartimin."""
    squares = loadings**2
    gradient = loadings * (squares @ (1 - np.eye(loadings.shape[2])))
    return _total(loadings * gradient) / 4, gradient


def geomin(loadings: Array) -> tuple[Array, Array]:
    """The sum over items of the geometric mean of their squared loadings."""
    n_dims = loadings.shape[2]
    squares = loadings**2 + GEOMIN_EPSILON
    means = np.exp(np.log(squares) @ np.full((n_dims, 1), 1 / n_dims))
    return _total(means), (2 / n_dims) * means * loadings / squares


def distance_to(target: Array) -> Criterion:
    """The squared distance to the entries of a target that are not NaN."""
    given, filled = ~np.isnan(target), np.nan_to_num(target)

    def criterion(loadings: Array) -> tuple[Array, Array]:
        gap = (loadings - filled) * given
        return _total(gap**2), 2 * gap

    return criterion


def rotated(loadings: Array, turn: Array) -> Array:
    """The loadings that go with the scores ``scores @ turn``."""
    return loadings @ np.linalg.inv(turn).mT


def nearest_orthogonal(matrices: Array) -> Array:
    """The orthogonal factor of the polar decomposition."""
    left, _, right = np.linalg.svd(matrices)
    return left @ right


def procrustes(loadings: Array, target: Array) -> Array:
    """The orthogonal rotation that takes each draw closest to the target."""
    return nearest_orthogonal(loadings.mT @ target)


def jacobi_sweeps(loadings: Array, start: Array, gamma: float) -> Array:
    """Climb from ``start`` to an orthomax optimum, solving one plane at a time in closed form."""
    n_items, n_dims = loadings.shape[1:]
    # The rotation's rows are carried below the items', so one operation turns both.
    columns = np.concatenate([loadings @ start, start], axis=1).transpose(2, 0, 1).copy()
    active = np.arange(len(loadings))
    for _ in range(1 if n_dims == 2 else 500):
        work, moved = columns[:, active], np.zeros(len(active))
        for first, second in combinations(range(n_dims), 2):
            plane = work[first] + 1j * work[second]
            squared = plane[:, :n_items] ** 2
            moment = (squared**2).sum(axis=1) - gamma * squared.sum(axis=1) ** 2 / n_items
            angle = np.angle(moment) / 4
            plane *= np.exp(-1j * angle)[:, None]
            work[first], work[second] = plane.real, plane.imag
            moved = np.maximum(moved, np.abs(angle))
        columns[:, active] = work
        active = active[moved > 1e-9]
        if not active.size:
            break
    return columns[:, :, n_items:].transpose(1, 2, 0)


def gradient_projection(
    loadings: Array, start: Array, criterion: Criterion, oblique: bool
) -> Array:
    """Descend from ``start`` by Jennrich's (2001, 2002) method, with Barzilai-Borwein steps."""

    def evaluate(which: NDArray[np.intp], turn: Array) -> tuple[Array, Array]:
        inverse = np.linalg.inv(turn) if oblique else turn.mT
        turned = loadings[which] @ inverse.mT
        value, slope = criterion(turned)
        slope = -(turned.mT @ slope @ inverse).mT
        if oblique:
            return value, slope - turn * (turn * slope).sum(axis=1, keepdims=True)
        return value, (slope - turn @ slope.mT @ turn) / 2

    turn, active = start.copy(), np.arange(len(loadings))
    value, slope = evaluate(active, turn)
    tolerance = 1e-9 * _total(loadings**2)
    step = np.full(len(turn), 1e100)
    for _ in range(3000):
        norm = np.sqrt(_total(slope[active] ** 2))
        going = (norm > tolerance[active]) & (step[active] * norm > 1e-12)
        active, norm = active[going], norm[going]
        if not active.size:
            break
        # Short moves keep each draw in the basin in which it starts.
        step[active] = np.minimum(step[active], 0.2 / norm)
        trial = turn[active] - step[active, None, None] * slope[active]
        if oblique:
            trial /= np.linalg.norm(trial, axis=1, keepdims=True)
        else:
            trial = nearest_orthogonal(trial)
        new_value, new_slope = evaluate(active, trial)
        better = new_value <= value[active] + 1e-14 * np.abs(value[active])
        move, change = trial - turn[active], new_slope - slope[active]
        curvature = _total(move * change)
        secant = curvature / np.maximum(_total(change**2), 1e-300)
        grown = np.where(curvature > 0, secant, 2 * step[active])
        step[active] = np.where(better, grown, step[active] / 4)
        kept = active[better]
        turn[kept], value[kept], slope[kept] = trial[better], new_value[better], new_slope[better]
    return turn
