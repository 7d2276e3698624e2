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
from modgirt.pilot.information import score_and_information
from modgirt.pilot.start import count_strong
from modgirt.pilot.whitening import block_whitening, coordinates_of
from modgirt.sampling.curvature import Gradient, worst_directions
from modgirt.specification import Specification

_USUAL_ROUNDS, _MOST_ROUNDS, _ITERATIONS = 8, 60, 30
# A round that gains less log density than this, for each thousand coordinates, is the last: the
# first figure holds in the usual rounds, and the second after them.
_SETTLED, _NEAR = 1.0, 10.0
_LONGEST_WITH_BIAS = 3.0
_SERIES = ("z ",)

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


def _whitened(spec: Specification, guess: Guess, turns: int = 1) -> Posterior:
    posterior = Posterior(spec, guess)
    objective = _smoothed(posterior, _jitter(posterior, _SERIES))
    posterior.whiten(block_whitening(posterior, guess, _slope(objective), turns))
    return posterior


def _climb(posterior: Posterior, objective: Objective) -> tuple[Floats, float]:
    """A better position, and the log density gained."""
    size = posterior.size
    at_zero = objective(np.zeros(size))[0]

    def loss(y: Floats) -> tuple[float, Floats]:
        with np.errstate(invalid="ignore"):  # A trial step may overflow.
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


def _steady(posterior: Posterior, guess: Guess) -> Floats:
    """Zero on an unpinned dimension, which wanders too far for one point's curvature to hold."""
    used, found, spec = np.ones(posterior.size), posterior.tape.coordinates, posterior.spec
    weak = np.arange(spec.n_dims) >= guess.strong
    used[found["raw_loading"][:, weak]] = 0
    for name in found.keys() & {"z ideal_point", "noise"}:
        index = found[name][np.tile(weak, spec.survey.n_periods)]
        used[index[index >= 0]] = 0
    return used


def _stretch(posterior: Posterior, guess: Guess) -> Stretch:
    gradient = _slope(_smoothed(posterior, _jitter(posterior, _SERIES)))
    # Each direction costs a pass over the coordinates, which should stay small beside the rest.
    survey = posterior.spec.survey
    most = min(12 + 2 * int(survey.n_answers[survey.cell_item].sum()) // posterior.size, 60)
    found = worst_directions(gradient, _steady(posterior, guess), most, iterations=40 + 3 * most)
    if posterior.spec.item_bias:
        # What is flat here is mostly the saddle between two signs of an item, and steep elsewhere.
        return found._replace(factor=np.minimum(found.factor, _LONGEST_WITH_BIAS))
    return found


def refine(spec: Specification, guess: Guess) -> tuple[Guess, Whitening]:
    """The guess and the whitening to sample with."""
    posterior = Posterior(spec, guess)
    guess = _guess_at(posterior, guess, np.zeros(posterior.size))
    # Moving the items too keeps the climb out of the funnel at an infinite Sigma.
    jitter = _jitter(posterior, (*_SERIES, "raw_loading", "raw_cuts"))
    for done in range(1, _MOST_ROUNDS + 1):
        posterior = _whitened(spec, guess)
        y, gain = _climb(posterior, _smoothed(posterior, jitter))
        guess, gain = _guess_at(posterior, guess, y), gain / (1 + posterior.size / 1000)
        if gain < (_SETTLED if done < _USUAL_ROUNDS else _NEAR):
            break
    # Items act on each other through ideal points that follow them.
    posterior = _whitened(spec, guess, turns=20 if spec.item_bias else 1)
    whitening = posterior.whitening._replace(dense=_stretch(posterior, guess))
    return replace(guess, settled=gain < _NEAR), whitening
