"""The model's standard deviations, sampled as logs, and the lag, sampled as a logit."""

import math
from typing import NamedTuple

import numpy as np

from modgirt.density.guess import Guess
from modgirt.density.tape import Node, Tape
from modgirt.kernel.compiling import Floats
from modgirt.specification import Specification

# Stands for a flat prior, on a level that only the frame gives meaning to.
FLAT_SD = 1e6


class Scalars(NamedTuple):
    log_sd: Node
    prior_scale: Floats  # Zero for a constant.
    heavy: Floats  # One for a half-Cauchy prior, zero for a half-normal.
    logit_lag: Node
    lag: Node
    lag_shape: float  # Zero if the lag is fixed at one.


def build(tape: Tape, spec: Specification, guess: Guess) -> dict[str, int]:
    """Returns each standard deviation's position in ``log_sd``."""
    priors, predictors, dynamic = spec.priors, spec.predictors, spec.survey.n_periods > 1
    constants = {"one": 1.0, "flat": FLAT_SD, "coefficient": priors.coefficient}
    normal = {"dispersion": priors.dispersion} if spec.overdispersion else {}
    for k in range(len(spec.item_bias)):
        normal |= {f"item_shift_sd {k}": priors.item_shift, f"item_scale_sd {k}": priors.item_scale}
    normal |= {f"spread_sd {k}": priors.spread for k in range(len(spec.spread))}
    if spec.item_drift:
        normal["item_drift_sd"] = priors.item_drift
    if spec.cell_noise:
        normal |= dict.fromkeys(["cell_shift_sd", "cell_scale_sd"], priors.cell_noise)
    cauchy = {}
    if predictors is not None:
        cauchy = {f"effect_sd {k}": priors.effect_scale for k in range(len(predictors.batches))}
        if dynamic:
            cauchy["trend_sd"] = priors.trend_scale
        if dynamic and predictors.evolving and predictors.names:
            cauchy["coefficient_step_sd"] = priors.trend_scale

    slots = {name: k for k, name in enumerate([*constants, *normal, *cauchy])}
    scale = np.array([0.0] * len(constants) + [*normal.values(), *cauchy.values()])
    start = np.log([*constants.values(), *(scale[len(constants) :] / 2)])
    if spec.overdispersion and "dispersion" in guess.values:
        start[slots["dispersion"]] = np.log(guess.values["dispersion"])
    lagged = predictors is not None and dynamic
    scalars = Scalars(
        tape.parameter("log_sd", guess.values.get("log_sd", start), free=scale > 0),
        scale,
        np.array([name in cauchy for name in slots], dtype=float),
        tape.parameter("logit_lag", guess.values.get("logit_lag", [2.0]), free=lagged),
        tape.node("lag", guess.values.get("lag", [1.0])),
        float(priors.lag) if lagged else 0.0,
    )
    tape.record(forward, backward, scalars)
    return slots


def forward(scalars: Scalars) -> float:
    """The priors, each with its Jacobian: sd for a log, and lag (1 - lag) for a logit."""
    value = 0.0
    for k in range(len(scalars.prior_scale)):
        if scalars.prior_scale[k] > 0:
            square = math.exp(2 * scalars.log_sd[0, k]) / scalars.prior_scale[k] ** 2
            heavy = scalars.heavy[k] > 0
            value += scalars.log_sd[0, k] - (math.log1p(square) if heavy else square / 2)
            scalars.log_sd[1, k] += 1 - (2 * square / (1 + square) if heavy else square)
    if scalars.lag_shape > 0:
        lag = scalars.lag[0, 0] = 1 / (1 + math.exp(-scalars.logit_lag[0, 0]))
        value += (scalars.lag_shape + 1) * math.log(lag) - scalars.logit_lag[0, 0]
    return value


def backward(scalars: Scalars) -> None:
    lag = scalars.lag[0, 0]
    scalars.logit_lag[1, 0] = (scalars.lag[1, 0] * lag + scalars.lag_shape) * (1 - lag) - lag
