"""Choose the linear map under which the posterior is near standard normal around a guess."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from modgirt.density.coordinates import Directions, Whitening
from modgirt.density.guess import Guess
from modgirt.density.posterior import Posterior
from modgirt.density.tape import Links
from modgirt.kernel.compiling import Floats, Ints
from modgirt.pilot.bias import bias_directions
from modgirt.sampling.curvature import Gradient, block_hessians, inverse_root

VARIANCES = ("log_sd", "logit_lag", "log residual_cov", "log innovation_cov", "log raw_within")
_EFFECTS = ("z evolving", "z constant")
_LARGEST_BLOCK = 130


def coordinates_of(posterior: Posterior, names: tuple[str, ...]) -> Ints:
    found = [posterior.tape.coordinates.get(name, np.array([-1])).ravel() for name in names]
    index = np.concatenate(found)
    return index[index >= 0]


def _pins(posterior: Posterior, guess: Guess) -> tuple[Ints, Floats]:
    """The items' coordinates, and the linear functions of them that fix the frame."""
    items, found = posterior.items, posterior.tape.coordinates
    loading, location = found["raw_loading"], found["raw_cuts"][items.cut_start[:-1]]
    index = coordinates_of(posterior, ("raw_loading", "raw_cuts"))
    pins = []
    for d in range(guess.strong):
        others = range(loading.shape[1]) if posterior.spec.constraints is None else [d]
        for where in (location, *(loading[:, e] for e in others)):
            pin = np.zeros(posterior.size)
            pin[where[where >= 0]] = items.pin[where >= 0, d]
            pins.append(pin[index])
    return index, np.reshape(pins, (-1, len(index)))


def block_whitening(posterior: Posterior, guess: Guess, gradient: Gradient) -> Whitening:
    """Whiten each item's parameters and the shared ones, and pin the frame.

    ``gradient`` is in the coordinates of ``posterior``, which has no whitening yet.
    """
    found, size, starts = posterior.tape.coordinates, posterior.size, posterior.items.cut_start
    by_item = [
        np.concatenate([loading[loading >= 0], cuts])
        for loading, cuts in zip(
            found["raw_loading"], np.split(found["raw_cuts"], starts[1:-1]), strict=True
        )
    ]
    groups = [(by_item, 1.0), ([coordinates_of(posterior, VARIANCES)], 0.5)]
    if len(effects := coordinates_of(posterior, _EFFECTS)) <= _LARGEST_BLOCK:
        groups.append(([effects], 0.02))
    blocks, scale = list(posterior.noise_links), np.ones(size)
    for members, least in groups:
        if len(members[0]):
            for index, hessian in zip(
                members, block_hessians(gradient, size, members), strict=True
            ):
                blocks.append((index[:, None], index, inverse_root(hessian, least)))
                scale[index] = 0
    links = Links.of(*blocks)

    index, pins = _pins(posterior, guess)
    linear = csr_array((links.weight, (links.row, links.column)), (size, size)) + diags_array(scale)
    pinned = np.linalg.qr((pins @ linear[index][:, index]).T)[0].T
    directions = [*bias_directions(posterior, guess), *((index, unit, 0.0) for unit in pinned)]
    return posterior.whitening._replace(sparse=Directions.of(directions), scale=scale, links=links)
