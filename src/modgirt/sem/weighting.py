"""Bring a weighted fit's spread to what the effective sample size supports.

The sampler raises each person's whole density, scores included, to the power of a weight. The
weights must average 1: only then do the scores' volumes, which each person adds once whatever the
weight, cancel as they would in a weighted marginal likelihood. But that counts n people where
there are only Kish's n_eff, and gives a person's scores the variance of w people's.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from modgirt.sem.specification import Specification


def correct_spread(specification: Specification, draws: dict[str, NDArray[Any]]) -> None:
    """Widen parameters by sqrt(n / n_eff) about their means, and scores by sqrt(w), in place."""
    weights = specification.weights
    if np.ptp(weights) == 0:
        return
    for name, values in draws.items():
        centre = values[:1, :1] + np.mean(values - values[:1, :1], axis=(0, 1))
        values -= centre
        values *= np.sqrt(weights[:, None] if name == "score" else np.mean(weights**2))
        values += centre
    for item in np.split(draws["threshold"], specification.first_cut[1:-1], axis=-1):
        item.sort(axis=-1)
