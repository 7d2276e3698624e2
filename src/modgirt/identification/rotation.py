"""Rotation of the loadings, or draws of the loadings, of any factor model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from modgirt.errors import ModgirtError
from modgirt.identification.criteria import Array, rotated
from modgirt.identification.naming import default_arrangement, default_signs
from modgirt.identification.rsp import (
    Alignment,
    Method,
    RotationName,
    Solution,
    choose_method,
    solve,
)


@dataclass(frozen=True)
class Rotation:
    """What :func:`rotate` returns. Each array keeps the leading axes of the input.

    Attributes
    ----------
    loadings
        The rotated loadings, ``original @ inv(matrix)'``.
    matrix
        T. Scores become ``scores @ T`` and their covariances ``T' S T``.
    correlation
        ``T' T``, the correlations of the rotated factors.

    Examples
    --------
    >>> modgirt.rotate([[0.8, 0.3], [0.7, 0.4], [0.5, -0.6]]).correlation.shape
    (2, 2)
    """

    loadings: Array
    matrix: Array
    correlation: Array


def rotate(
    loadings: ArrayLike,
    *,
    rotation: RotationName | None = None,
    target: ArrayLike | None = None,
    oblique: bool | None = None,
    kaiser: bool = False,
    align: Alignment = "auto",
) -> Rotation:
    """Rotate a matrix of loadings, or rotate draws of one and align them to a single mode.

    Parameters
    ----------
    loadings
        (..., item, dimension), on uncorrelated factors of unit variance. Leading axes, such as
        chain and draw, hold draws of the same matrix.
    rotation, oblique, kaiser, align
        As in :func:`identify`.
    target
        (item, dimension), with NaN where a loading is left free.

    Returns
    -------
    Rotation
        With dimensions ordered and signed as in :func:`identify`, or as in the target.

    Examples
    --------
    >>> turned = modgirt.rotate([[0.6, 0.6], [0.5, 0.5], [0.4, -0.4]], rotation="varimax")
    >>> abs(turned.loadings).round(2).tolist()
    [[0.85, 0.0], [0.71, 0.0], [0.0, 0.57]]
    """
    values = np.asarray(loadings, dtype=float)
    if values.ndim < 2 or values.size == 0 or values.shape[-2] < values.shape[-1]:
        raise ModgirtError(
            f"Loadings have the shape (..., item, dimension), with at least as many items as "
            f"dimensions, not {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ModgirtError("Some loadings are missing or infinite. Drop those items or draws.")
    n_items, n_dims = values.shape[-2:]
    goal = None if target is None else np.asarray(target, dtype=float)
    method = choose_method(rotation, oblique, kaiser, goal)
    items = [f"{position:09}" for position in range(n_items)]
    turn = arranged(values.reshape(-1, n_items, n_dims), method, align, items).turn
    turn = turn.reshape(*values.shape[:-2], n_dims, n_dims)
    return Rotation(rotated(values, turn), turn, turn.mT @ turn)


def arranged(loadings: Array, method: Method, align: Alignment, items: Sequence[str]) -> Solution:
    """Rotate and align draws, then order and sign whatever a target has not."""
    if method.target is not None:
        _check_target(method.target, loadings.shape[1:], method.oblique)
    try:
        solution = solve(loadings, method, align)
        mean = rotated(loadings, solution.turn).mean(axis=0)
    except np.linalg.LinAlgError as error:
        raise ModgirtError(
            f"The {method.name} rotation collapses two dimensions into one. "
            "Use an orthogonal rotation, another target, or fewer dimensions."
        ) from error
    if method.target is None:
        change = default_arrangement(mean, items)
    else:
        signed = np.nan_to_num(method.target).any(axis=0)
        change = np.diag(np.where(signed, 1.0, default_signs(mean, items)))
    return Solution(solution.turn @ change, solution.pinned, solution.wobble @ np.abs(change))


def _check_target(target: Array, shape: tuple[int, ...], oblique: bool) -> None:
    if target.shape != shape:
        raise ModgirtError(f"The target has the shape {target.shape}, the loadings {shape}.")
    if np.isinf(target).any():
        raise ModgirtError("The target has an infinite entry. Use NaN to leave a loading free.")
    n_dims = shape[1]
    given = np.sort((~np.isnan(target)).sum(axis=0))
    needed = np.full(n_dims, n_dims - 1) if oblique else np.arange(n_dims)
    if (given < needed).any():
        raise ModgirtError(
            f"The target fixes too few loadings to choose a rotation: its dimensions have "
            f"{given.tolist()} entries, and need at least {needed.tolist()}."
        )
    if np.unique(np.nan_to_num(target, nan=np.inf), axis=1).shape[1] < n_dims:
        raise ModgirtError("Two dimensions of the target are the same, so none tells them apart.")
