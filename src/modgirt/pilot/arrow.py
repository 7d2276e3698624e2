"""Whiten a posterior with item bias, whose Hessian is shaped like an arrow.

A level's biases trade off against its groups' ideal points, and against the items' parameters,
which all levels share. So each level's block is whitened and centred given the shared coordinates,
and those are then whitened with the levels following them: a block Cholesky factorisation, of
which only the terms that matter are kept.
"""

import numpy as np

from modgirt.density.field import by_period
from modgirt.density.posterior import Posterior
from modgirt.kernel.compiling import Floats, Ints, entry
from modgirt.kernel.shears import Shears, Update, shear
from modgirt.pilot.whitening import VARIANCES, coordinates_of
from modgirt.sampling.curvature import Gradient, block_hessians, hessian_times, misfits

# Past this many entries in the levels' blocks, or shared coordinates, it costs more than it saves.
_MOST_ENTRIES, _MOST_SHARED = 5_000_000, 2500
# The map is read twice for each gradient, which is quick only while it fits in the cache.
_MOST_WEIGHTS = 4_000_000
# Levels are probed side by side, at some loss of accuracy, so as to need about this many gradients.
_PROBES = 3000
# The curvature that the terms left out may add to a shared direction.
_NEGLECTED = 1.0


def _levels(posterior: Posterior) -> list[Ints]:
    """The coordinates of each level of the bias variable that has the most levels."""
    spec, found = posterior.spec, posterior.tape.coordinates
    by_variable = [spec.levels(name)[0] for name in spec.item_bias]
    variable = int(np.argmax([of_group.max() for of_group in by_variable]))
    pairs, of_group = spec.bias_pairs[0], by_variable[variable]
    of_pair = np.where(pairs["variable"] == variable, pairs["level"], -1)
    level = np.full(posterior.size + 1, -1)  # Fixed entries write to the last place.
    level[found["z raw_bias"][0, : 2 * len(pairs)]] = np.tile(of_pair, 2)
    for name in found.keys() & {"z ideal_point", "noise"}:
        level[by_period(found[name], spec.n_dims)] = of_group[:, None]
    return [np.flatnonzero(level[:-1] == k) for k in range(of_group.max() + 1)]


def _whitening(index: Ints, hessian: Floats) -> Update:
    directions, factor = misfits(hessian)
    return index, index, directions, (factor - 1)[:, None] * directions


def arrow_whitening(posterior: Posterior, gradient: Gradient) -> Shears:
    """``gradient`` is in the coordinates of ``posterior``, which has no shears yet."""
    size, blocks = posterior.size, _levels(posterior)
    apart = np.concatenate([*blocks, coordinates_of(posterior, VARIANCES)])
    largest, shared = max(map(len, blocks)), np.setdiff1d(np.arange(size), apart)
    if len(shared) > _MOST_SHARED:
        shared = np.setdiff1d(shared, posterior.tape.coordinates.get("z raw_drift", []))
    if sum(len(block) ** 2 for block in blocks) > _MOST_ENTRIES or len(shared) > _MOST_SHARED:
        return Shears.of([])
    turns = min(len(blocks), _PROBES // largest)
    blocks = [block for turn in range(turns) for block in blocks[turn::turns]]
    hessians = [
        hessian
        for together in np.array_split(np.arange(len(blocks)), turns)
        for hessian in block_hessians(gradient, size, [blocks[k] for k in together])
    ]
    local = [_whitening(block, hessian) for block, hessian in zip(blocks, hessians, strict=True)]

    times = hessian_times(gradient, size)
    cross = np.empty((len(shared), size), np.float32)
    for row, coordinate in zip(cross, shared, strict=True):
        row[:] = times(np.eye(1, size, coordinate)[0])
    marginal, responses = cross[:, shared].astype(float), []
    for (block, _, v, u), hessian in zip(local, hessians, strict=True):
        root = np.eye(len(block)) + u.T @ v
        pull = root @ cross[:, block].T
        values, vectors = np.linalg.eigh(root @ hessian @ root)
        responses.append(-(vectors / np.maximum(abs(values), 0.5)) @ vectors.T @ pull)
        marginal += pull.T @ responses[-1]
    directions, factor = misfits((marginal + marginal.T) / 2)
    width = np.sqrt(1 + (factor**2 - 1) @ directions**2)
    least = np.sqrt(_NEGLECTED / len(blocks))
    centring = []
    for block, response in zip(blocks, responses, strict=True):
        read = np.flatnonzero(np.linalg.norm(response, axis=0) * width > least / 2)
        u, sizes, v = np.linalg.svd((response * width)[:, read], full_matrices=False)
        kept = sizes > least
        centring.append((shared[read], block, v[kept] / width[read], (u * sizes).T[kept]))
    if sum(v.size + u.size for _, _, v, u in (*centring, *local)) > _MOST_WEIGHTS:
        return Shears.of([])

    # What is left of the shared curvature is measured through the map, whatever its errors.
    following = sheared(gradient, Shears.of([*centring, *local]))
    (hessian,) = block_hessians(following, size, [shared])
    return Shears.of([_whitening(shared, hessian), *centring, *local])


def _apply(by: Shears, vector: Floats, scratch: Floats, transposed: bool) -> None:
    shear(by, vector, scratch, transposed)


def moved(by: Shears, vector: Floats, transposed: bool = False) -> Floats:
    arguments = by, vector.copy(), by.scratch(), transposed
    entry(_apply, *arguments)(*arguments)
    return arguments[1]


def sheared(gradient: Gradient, by: Shears) -> Gradient:
    return lambda y: moved(by, gradient(moved(by, y)), True)
