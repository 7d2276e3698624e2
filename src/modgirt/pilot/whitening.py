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
_LARGEST_BLOCK, _MOST_LEVELS = 130, 12


def coordinates_of(posterior: Posterior, names: tuple[str, ...]) -> Ints:
    """Those of the parameters whose names start with any of these."""
    found = posterior.tape.coordinates
    index = np.concatenate([[-1], *(found[key].ravel() for key in found if key.startswith(names))])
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


def _by_item(posterior: Posterior) -> list[Ints]:
    """Each item's coordinates, with its biases by the coarser variables, which finer ones tie."""
    found, starts = posterior.tape.coordinates, posterior.items.cut_start
    few = [bias for bias in posterior.biases[:-1] if bias.level.max() < _MOST_LEVELS]
    coarse = [effect for bias in few for effect in (bias.scales, bias.shifts)]
    return [
        np.concatenate(
            [
                loading[loading >= 0],
                found["raw_cuts"][starts[q] : starts[q + 1]],
                *(found[f"z sum {effect.name}"][0, effect.item == q] for effect in coarse),
            ]
        )
        for q, loading in enumerate(found["raw_loading"])
    ]


def block_whitening(
    posterior: Posterior, guess: Guess, gradient: Gradient, turns: int
) -> Whitening:
    """Whiten each item's parameters and the shared ones, and pin the frame.

    ``gradient`` is in the coordinates of ``posterior``, which has no whitening yet.
    """
    size = posterior.size
    groups = [(_by_item(posterior), 1.0), ([coordinates_of(posterior, VARIANCES)], 0.5)]
    if len(effects := coordinates_of(posterior, _EFFECTS)) <= _LARGEST_BLOCK:
        groups.append(([effects], 0.02))
    blocks, scale = list(posterior.noise_links), np.ones(size)
    for members, least in groups:
        if len(members[0]):
            for index, hessian in zip(
                members, block_hessians(gradient, size, members, turns), strict=True
            ):
                blocks.append((index[:, None], index, inverse_root(hessian, least)))
                scale[index] = 0
    links = Links.of(*blocks)

    index, pins = _pins(posterior, guess)
    linear = csr_array((links.weight, (links.row, links.column)), (size, size)) + diags_array(scale)
    pinned = np.linalg.qr((pins @ linear[index][:, index]).T)[0].T
    directions = [d for bias in posterior.biases for d in bias_directions(posterior, guess, bias)]
    directions += [(index, unit, 0.0) for unit in pinned]
    return posterior.whitening._replace(sparse=Directions.of(directions), scale=scale, links=links)
