"""Cell noise: a log scale and a shift of each cell's own, with Student's t distribution."""

import math

import numpy as np

from modgirt.density import effects
from modgirt.density.effects import Effect
from modgirt.density.field import Dynamics
from modgirt.density.guess import Guess
from modgirt.density.tape import Node, Tape
from modgirt.kernel.special import log
from modgirt.specification import Specification


def plan(
    tape: Tape, spec: Specification, guess: Guess, slots: dict[str, int]
) -> tuple[list[Effect], Guess]:
    """The effects, if the model has them, and a guess with the information that they leave."""
    if not spec.cell_noise:
        return [], guess
    item, sds = spec.survey.cell_item, (slots["cell_shift_sd"], slots["cell_scale_sd"])
    return effects.plan(tape, guess, "cell_{}", sds, item, np.arange(len(item)))


def build(
    tape: Tape, spec: Specification, guess: Guess, effect: Effect, dynamics: Dynamics
) -> None:
    value = effects.build(tape, spec.survey, guess, effect, dynamics)
    tape.record(lengthen_tails, None, value, dynamics.log_sd, effect.slot, float(spec.priors.tails))
    effects.add(tape, effect, value)


def lengthen_tails(effect: Node, log_sd: Node, slot: int, freedom: float) -> float:
    """The log of Student's density over that of the normal which the field has added."""
    precision, values, slopes = math.exp(-2 * log_sd[0, slot]), effect[0], effect[1]
    total = by_log_sd = 0.0
    for i in range(len(values)):
        square = precision * values[i] ** 2
        total += (square - (freedom + 1) * log(1 + square / freedom)) / 2
        relief = 1 - (freedom + 1) / (freedom + square)
        slopes[i] += relief * precision * values[i]
        by_log_sd -= relief * square
    log_sd[1, slot] += by_log_sd
    return total
