"""Directions in which the raw item biases meet only their prior.

The bias field expects data to inform each of its entries. But the projection removes some
combinations before they reach the likelihood, and those need lengthening to the prior's width.
"""

import numpy as np
from scipy.linalg import eigh

from modgirt.density.bias import Bias
from modgirt.density.guess import Guess
from modgirt.density.posterior import Posterior
from modgirt.kernel.compiling import Floats, Ints

_WORTH_STRETCHING = 1.3


def bias_directions(
    posterior: Posterior, guess: Guess, bias: Bias
) -> list[tuple[Ints, Floats, float]]:
    shifts, tape = bias.shifts, posterior.tape
    coordinate, data = tape.coordinates[f"z sum {shifts.name}"][0], shifts.total
    prior = np.full(len(data), np.exp(-2 * tape.nodes["log_sd"][0, shifts.slot]))
    loading = guess.values["loading"][:, : guess.strong]
    whitened = np.linalg.svd(loading, full_matrices=False)[0] * np.sqrt(len(loading))
    found = []
    for level in np.unique(bias.level) if guess.strong else []:
        members = np.flatnonzero(bias.level == level)
        span, sizes, _ = np.linalg.svd(whitened[shifts.item[members]], full_matrices=False)
        surviving = span / (1 + sizes**2)
        assumed = np.sqrt(prior[members] + data[members])[:, None] * span
        actual = (span.T * prior[members]) @ span + (surviving.T * data[members]) @ surviving
        ratios, mixtures = eigh(actual, assumed.T @ assumed)
        for ratio, unit in zip(ratios, (assumed @ mixtures).T, strict=True):
            if ratio**-0.5 > _WORTH_STRETCHING:
                found.append((coordinate[members], unit, ratio**-0.5))
    return found
