"""Improve the first guess against the real density, then read off its curvature."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from modgirt.density.coordinates import Whitening
from modgirt.density.guess import Guess
from modgirt.density.posterior import Posterior
from modgirt.kernel.compiling import Floats
from modgirt.kernel.stretch import Stretch
from modgirt.pilot.arrow import arrow_whitening, sheared
from modgirt.pilot.information import expected_counts, score_and_information
from modgirt.pilot.start import count_strong
from modgirt.pilot.wander import wander
from modgirt.pilot.whitening import VARIANCES, block_whitening, coordinates_of
from modgirt.sampling.curvature import Gradient, worst_directions
from modgirt.specification import Specification

_MOST_ROUNDS, _ITERATIONS = 8, 30
# A round that gains less log density than this, for each thousand coordinates, is the last.
_SETTLED = 1.0
_SERIES = ("z ideal_point", "z raw_bias", "z raw_drift", "z evolving", "z constant")

Objective = Callable[[Floats], tuple[float, Floats]]


def _jitter(posterior: Posterior, names: tuple[str, ...]) -> Floats:
    """A typical value of the named coordinates, once they are whitened."""
    jitter, index = np.zeros(posterior.size), coordinates_of(posterior, names)
    jitter[index] = np.random.default_rng(0).choice([-1.0, 1.0], posterior.size)[index]
    return jitter


def _smoothed(posterior: Posterior, jitter: Floats) -> Objective:
    """The log density, averaged over a pair of opposite displacements.

    At the plain mode everything sits at its mean, where variances look too small.
    """

    def objective(y: Floats) -> tuple[float, Floats]:
        (up, up_slope), (down, down_slope) = (posterior.evaluate(y + s * jitter) for s in (1, -1))
        return (up + down) / 2, (up_slope + down_slope) / 2

    return objective


def _slope(objective: Objective) -> Gradient:
    return lambda y: objective(y)[1]


def _whitened(spec: Specification, guess: Guess) -> Posterior:
    posterior = Posterior(spec, guess)
    objective = _smoothed(posterior, _jitter(posterior, _SERIES))
    posterior.whiten(block_whitening(posterior, guess, _slope(objective)))
    return posterior


def _climb(posterior: Posterior, objective: Objective) -> tuple[Floats, float]:
    """A better position, and the log density gained."""
    size = posterior.size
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


def _add_shears(posterior: Posterior, guess: Guess) -> None:
    """Whiten what ties item bias to the rest.

    It is measured on the counts that the guess expects, for which the Hessian is positive definite.
    """
    spec, cuts = posterior.spec, posterior.values(np.zeros(posterior.size))["cutpoint"]
    counts = expected_counts(spec.survey, cuts, *posterior.cells.state)
    ideal = replace(spec, survey=replace(spec.survey, counts=counts))
    gradient = _slope(Posterior(ideal, guess, posterior.whitening).evaluate)
    shears = arrow_whitening(posterior, gradient)
    used = _steady(posterior, guess)
    used[coordinates_of(posterior, VARIANCES)] = 0
    dense = _stretch(posterior, sheared(gradient, shears), used)
    posterior.whiten(posterior.whitening._replace(shears=shears, dense=dense))


def _steady(posterior: Posterior, guess: Guess) -> Floats:
    """Zero on an unpinned dimension, which wanders too far for one point's curvature to hold."""
    used, found, spec = np.ones(posterior.size), posterior.tape.coordinates, posterior.spec
    weak = np.arange(spec.n_dims) >= guess.strong
    used[found["raw_loading"][:, weak]] = 0
    for name in found.keys() & {"z ideal_point", "noise"}:
        index = found[name][np.tile(weak, spec.survey.n_periods)]
        used[index[index >= 0]] = 0
    return used


def _stretch(posterior: Posterior, gradient: Gradient, used: Floats) -> Stretch:
    # Each direction costs a pass over the coordinates, which should stay small beside the rest.
    survey = posterior.spec.survey
    most = min(12 + 2 * int(survey.n_answers[survey.cell_item].sum()) // len(used), 60)
    return worst_directions(gradient, used, most, iterations=40 + 3 * most)


def refine(spec: Specification, guess: Guess) -> tuple[Guess, Whitening]:
    """The guess and the whitening to sample with."""
    posterior = Posterior(spec, guess)
    guess = _guess_at(posterior, guess, np.zeros(posterior.size))
    # Moving the items too keeps the climb out of the funnel at an infinite Sigma.
    jitter = _jitter(posterior, (*_SERIES, "raw_loading", "raw_cuts"))
    for _ in range(_MOST_ROUNDS):
        posterior = _whitened(spec, guess)
        y, gain = _climb(posterior, _smoothed(posterior, jitter))
        guess = _guess_at(posterior, guess, y)
        if gain < _SETTLED * (1 + posterior.size / 1000):
            break

    posterior = _whitened(spec, guess)
    if not spec.item_bias:
        gradient = _slope(_smoothed(posterior, _jitter(posterior, _SERIES)))
        dense = _stretch(posterior, gradient, _steady(posterior, guess))
        return guess, posterior.whitening._replace(dense=dense)
    # Bias leaves so much unknown that the climb ends well away from the posterior's mean.
    _add_shears(posterior, guess)
    guess = _guess_at(posterior, guess, wander(posterior).mean(axis=0))
    posterior = _whitened(spec, guess)
    _add_shears(posterior, guess)
    return guess, posterior.whitening
