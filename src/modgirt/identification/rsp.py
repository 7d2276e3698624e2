"""Rotation-Sign-Permutation (Papastamoulis and Ntzoufras 2022) for any criterion.

Each draw starts beside the best rotation of the mean, so that draws do not scatter over the
criterion's local optima. Nothing here depends on the frames in which the draws arrive.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import Literal, get_args

import numpy as np

from modgirt.errors import ModgirtError, unknown
from modgirt.identification import criteria
from modgirt.identification.criteria import Array, procrustes, rotated
from modgirt.record import chunks

RotationName = Literal["varimax", "quartimax", "oblimin", "geomin", "promax", "target"]
Alignment = Literal["auto", "rsp", "procrustes"]

# Axes that a criterion leaves entirely free scatter by 26 degrees (uniform within 45).
FLAT_DEGREES = 18.0
_PROMAX_POWER = 4


@dataclass(frozen=True)
class Method:
    """A criterion and how it is applied."""

    name: RotationName
    oblique: bool
    kaiser: bool
    target: Array | None

    def climb(self, loadings: Array, start: Array) -> tuple[Array, Array]:
        """Each draw's local optimum, and the criterion there."""
        if self.kaiser:
            loadings = loadings / np.linalg.norm(loadings, axis=2, keepdims=True).clip(1e-300)
        if self.name in ("varimax", "quartimax", "promax"):
            gamma = float(self.name != "quartimax")
            turn = criteria.jacobi_sweeps(loadings, start, gamma)
            return turn, criteria.orthomax(loadings @ turn, gamma)
        if self.target is None:
            criterion = criteria.oblimin if self.name == "oblimin" else criteria.geomin
            turn = criteria.gradient_projection(loadings, start, criterion, self.oblique)
            return turn, criterion(rotated(loadings, turn))[0]
        distance = criteria.distance_to(self.target)
        if self.oblique or np.isnan(self.target).any():
            turn = criteria.gradient_projection(loadings, start, distance, self.oblique)
        else:
            turn = procrustes(loadings, self.target)
        return turn, distance(rotated(loadings, turn))[0]

    def finish(self, loadings: Array, turn: Array) -> Array:
        """Promax's step from varimax to the least-squares fit of the loadings' powers."""
        if self.name != "promax":
            return turn
        simple = loadings @ turn
        powers = simple * np.abs(simple) ** (_PROMAX_POWER - 1)
        turn = turn @ np.linalg.solve(simple.mT @ powers, simple.mT @ simple).mT
        return turn / np.linalg.norm(turn, axis=1, keepdims=True)


def choose_method(
    rotation: RotationName | None, oblique: bool | None, kaiser: bool, target: Array | None
) -> Method:
    """The method that a user's options stand for."""
    name = rotation or ("varimax" if target is None else "target")
    if name not in get_args(RotationName):
        raise unknown("rotation", name, get_args(RotationName))
    if (name == "target") != (target is not None):
        raise ModgirtError("rotation='target' needs target=, and no other rotation takes one.")
    if name == "target" and kaiser:
        raise ModgirtError("kaiser=True does not apply to a target, which is on the items' scale.")
    usual = name in ("oblimin", "geomin", "promax")
    if oblique is not None and oblique != usual and name not in ("geomin", "target"):
        raise ModgirtError(
            f"{name!r} is always {'oblique' if usual else 'orthogonal'}. "
            "oblique= chooses only for 'geomin' and for a target."
        )
    return Method(name, usual if oblique is None else oblique, kaiser, target)


@dataclass(frozen=True)
class Solution:
    """Each draw's rotation; whether all took that of their mean; and how far, in degrees, the
    criterion's choice of each axis varies from draw to draw."""

    turn: Array
    pinned: bool
    wobble: Array


def solve(loadings: Array, method: Method, align: Alignment) -> Solution:
    """Rotate draws (draw, item, dimension) of uncorrelated factors to one mode."""
    if align not in get_args(Alignment):
        raise unknown("alignment", align, get_args(Alignment))
    n_draws, n_items, n_dims = loadings.shape
    common, mean = common_frame(loadings)
    best = _best_optimum(mean, method)
    pinned = common @ method.finish(mean[None], best[None])
    if align == "procrustes" or (n_dims == 1 and method.target is None):
        return Solution(pinned, align == "procrustes", np.zeros(n_dims))
    turn = common @ best
    for part in chunks(n_draws, 8 * n_items * n_dims):
        turn[part] = method.finish(loadings[part], method.climb(loadings[part], turn[part])[0])
    reference = _mean_rotated(loadings, pinned)
    if method.target is None:
        turn = _match_labels(loadings, turn, reference)
    cosine = (turn * pinned).sum(axis=1).clip(-1, 1)
    wobble = np.degrees(np.sqrt((np.arccos(cosine) ** 2).mean(axis=0)))
    # Weighting by size keeps two surplus dimensions from deciding for the strong ones.
    overall = np.sqrt(np.average(wobble**2, weights=(reference**2).sum(axis=0)))
    flat = bool(align == "auto" and method.target is None and overall > FLAT_DEGREES)
    return Solution(pinned if flat else turn, flat, wobble)


def _mean_rotated(loadings: Array, turn: Array) -> Array:
    return np.tensordot(loadings, np.linalg.inv(turn), axes=([0, 2], [0, 2])) / len(loadings)


def common_frame(loadings: Array) -> tuple[Array, Array]:
    """Generalised Procrustes analysis: each draw's rotation to the mean, and that mean.

    A thinned sample finds the mean, which is then put in its principal axes.
    """
    sample = loadings[:: max(1, len(loadings) // 200)]
    mean = sample[0]
    for _ in range(12):
        mean = (sample @ procrustes(sample, mean)).mean(axis=0)
    turn = procrustes(loadings, mean)
    mean = _mean_rotated(loadings, turn)
    axes = np.linalg.eigh(mean.T @ mean)[1][:, ::-1]
    axes = axes * np.where(np.sin(1 + np.arange(len(mean))) @ mean @ axes < 0, -1, 1)
    return turn @ axes, mean @ axes


def _best_optimum(mean: Array, method: Method) -> Array:
    """The best of the optima reached from a fixed set of starts."""
    n_dims = mean.shape[1]
    n_starts = 1 if n_dims <= 2 and method.name in ("varimax", "quartimax", "promax") else 64
    starts = criteria.nearest_orthogonal(
        np.random.default_rng(0).standard_normal((n_starts, n_dims, n_dims))
    )
    if method.target is not None:
        starts[-1] = procrustes(mean, np.nan_to_num(method.target))
    turn, value = method.climb(np.broadcast_to(mean, (n_starts, *mean.shape)), starts)
    # Rounding must not choose among equal optima.
    return turn[np.argmax(value <= value.min() + 1e-9 * (mean**2).sum())]


def _match_labels(loadings: Array, turn: Array, reference: Array) -> Array:
    """Flip and permute each draw's columns toward the mean, until the mean stands still."""
    identity = np.eye(turn.shape[1])
    for _ in range(100):
        change = signed_permutation(np.linalg.inv(turn) @ (loadings.mT @ reference))
        turn = turn @ change
        previous, reference = reference, _mean_rotated(loadings, turn)
        if (change == identity).all() and np.array_equal(previous, reference):
            break
    return turn


def signed_permutation(agreement: Array) -> Array:
    """The signed permutation P that maximises ``sum(P * agreement)`` in each draw."""
    n_draws, n_dims, _ = agreement.shape
    size, columns = np.abs(agreement), np.arange(n_dims)
    if n_dims <= 5:
        orders = np.array(list(permutations(columns)))
        indicators = np.eye(n_dims)[orders].mT.reshape(len(orders), -1)
        rows = orders[(size.reshape(n_draws, -1) @ indicators.T).argmax(axis=1)]
    else:
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        rows = np.array([linear_sum_assignment(one.T, maximize=True)[1] for one in size])
    return np.eye(n_dims)[rows].mT * np.where(agreement < 0, -1, 1)
