"""Improve the first guess against the real density, then read off its curvature."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from modgirt.density.coordinates import Whitening
from modgirt.density.guess import Guess
from modgirt.density.posterior import Posterior
from modgirt.kernel.compiling import Floats
from modgirt.pilot.information import score_and_information
from modgirt.pilot.start import count_strong
from modgirt.pilot.whitening import block_whitening
from modgirt.sampling.curvature import worst_directions
from modgirt.specification import Specification

_MOST_ROUNDS, _ITERATIONS = 8, 30
# A round that gains less log density than this, for each thousand coordinates, is the last.
_SETTLED = 1.0

Objective = Callable[[Floats], tuple[float, Floats]]


def _smoothed(posterior: Posterior) -> Objective:
    """The log density, averaged over a pair of opposite typical values of the latent series.

    At the plain mode they would all sit at their means, where variances look too small.
    """
    jitter, random = np.zeros(posterior.size), np.random.default_rng(0)
    for name, index in posterior.tape.coordinates.items():
        if name in ("z ideal_point", "z raw_bias", "z raw_drift", "z evolving", "z constant"):
            jitter[index] = random.choice([-1.0, 1.0], index.shape)

    def objective(y: Floats) -> tuple[float, Floats]:
        (up, up_slope), (down, down_slope) = (posterior.evaluate(y + s * jitter) for s in (1, -1))
        return (up + down) / 2, (up_slope + down_slope) / 2

    return objective


def _whitened(spec: Specification, guess: Guess) -> tuple[Posterior, Objective]:
    posterior = Posterior(spec, guess)
    objective = _smoothed(posterior)
    posterior.whiten(block_whitening(posterior, guess, lambda y: objective(y)[1]))
    return posterior, objective


def _climb(objective: Objective, size: int) -> tuple[Floats, float]:
    """A better position, and the log density gained."""
    at_zero = objective(np.zeros(size))[0]

    def loss(y: Floats) -> tuple[float, Floats]:
        value, slope = objective(y)
        usable = np.isfinite(value) and np.isfinite(slope).all()
        return (at_zero - value, -slope) if usable else (1e10, np.zeros(size))

    options = {"maxiter": _ITERATIONS, "gtol": 0.02}
    result = minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options=options)
    return result.x, -result.fun


def _guess_at(posterior: Posterior, guess: Guess, y: Floats) -> Guess:
    spec, values = posterior.spec, posterior.values(y)
    survey = spec.survey
    _, information = score_and_information(survey, values["cutpoint"], *posterior.cells.state)
    if spec.overdispersion:
        concentration = posterior.expand(y)["concentration"]
        information *= (concentration + 1) / (concentration + survey.counts.sum(axis=1))
    strong = guess.strong
    if spec.item_bias and spec.constraints is None:
        # The first guess knows nothing of item bias, and may have taken it for a dimension.
        weight = np.bincount(survey.cell_item, information[0, 0], len(survey.items))
        points = posterior.expand(y)["ideal_point"][survey.surveyed]
        signal = weight @ values["loading"] ** 2 * points.var(axis=0)
        strong = min(strong, count_strong(survey, signal))
    return replace(guess, values=values, information=information, strong=strong)


def refine(spec: Specification, guess: Guess) -> tuple[Guess, Whitening]:
    """The guess and the whitening to sample with."""
    posterior = Posterior(spec, guess)
    guess = _guess_at(posterior, guess, np.zeros(posterior.size))
    for _ in range(_MOST_ROUNDS):
        posterior, objective = _whitened(spec, guess)
        y, gain = _climb(objective, posterior.size)
        guess = _guess_at(posterior, guess, y)
        if gain < _SETTLED * (1 + posterior.size / 1000):
            break

    posterior, objective = _whitened(spec, guess)
    # An unpinned dimension wanders too far for the curvature at one point to describe it.
    used, found = np.ones(posterior.size), posterior.tape.coordinates
    weak = np.arange(spec.n_dims) >= guess.strong
    used[found["raw_loading"][:, weak]] = 0
    for name in found.keys() & {"z ideal_point", "noise"}:
        index = found[name][np.tile(weak, spec.survey.n_periods)]
        used[index[index >= 0]] = 0
    # Each direction costs a pass over the coordinates, which should stay small beside the rest.
    most = min(12 + 2 * int(spec.survey.n_answers[spec.survey.cell_item].sum()) // len(used), 60)
    dense = worst_directions(lambda y: objective(y)[1], used, most, iterations=40 + 3 * most)
    return guess, posterior.whitening._replace(dense=dense)
