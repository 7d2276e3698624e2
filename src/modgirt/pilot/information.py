"""How much each cell says about its location and its scale."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from modgirt.survey.table import Survey

Floats = NDArray[np.float64]

# Beyond this many standard deviations a cutpoint tells nothing.
_REACH = 7.0


def is_cut(survey: Survey) -> NDArray[np.bool_]:
    """Which entries of an (item, widest item's cutpoint) array are in use."""
    return np.arange(survey.counts.shape[1] - 1) < survey.n_answers[:, None] - 1


def _bounds(survey: Survey, cuts: Floats, location: Floats, sharpness: Floats) -> Floats:
    used = is_cut(survey)
    padded = np.full(used.shape, np.inf)
    padded[used] = cuts
    z = (padded[survey.cell_item] - location[:, None]) * sharpness[:, None]
    return np.clip(z, -_REACH, _REACH)


def score_and_information(
    survey: Survey, cuts: Floats, location: Floats, sharpness: Floats
) -> tuple[Floats, Floats]:
    """The multinomial score for each cell's location, and the information that `Guess` holds.

    ``sharpness`` is one over the scale.
    """
    z = _bounds(survey, cuts, location, sharpness)
    density = np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
    p = np.diff(ndtr(z), prepend=0, append=1) + 1e-9
    slopes = -np.diff([density * sharpness[:, None], density * z], prepend=0, append=0)
    score = np.sum(survey.counts * slopes[0] / p, axis=1)
    effects = np.einsum("ick,jck->ijc", slopes / p, slopes)
    with_cuts = -np.diff(slopes / p) * density * sharpness[:, None]
    return score, np.hstack([effects, with_cuts.mT]) * survey.counts.sum(axis=1)
