"""Item bias: a log scale and a shift for each pair of an item and a level of a variable."""

from typing import NamedTuple

import numpy as np

from modgirt.density import effects, projection
from modgirt.density.effects import Effect
from modgirt.density.field import Dynamics
from modgirt.density.guess import Guess
from modgirt.density.tape import Tape
from modgirt.kernel.compiling import Ints
from modgirt.specification import Specification


class Bias(NamedTuple):
    """The effects of one grouping variable, sorted by level."""

    scales: Effect
    shifts: Effect
    level: Ints


def plan(
    tape: Tape, spec: Specification, guess: Guess, slots: dict[str, int]
) -> tuple[list[Bias], Guess]:
    """The variables, coarsest first, and a guess with the information that they leave."""
    sizes = [len(spec.levels(name)[1]) for name in spec.item_bias]
    found: list[Bias] = []
    for k in np.argsort(sizes, kind="stable")[::-1]:
        pairs, pair_of_cell = spec.bias_pairs
        own = pairs[pairs["variable"] == k]
        level, item = own[["level", "item"]].to_numpy().T
        sds = slots[f"item_shift_sd {k}"], slots[f"item_scale_sd {k}"]
        of_cell = pair_of_cell[k] - own.index[0]
        (scales, shifts), guess = effects.plan(tape, guess, f"item_{{}} {k}", sds, item, of_cell)
        found.insert(0, Bias(scales, shifts, level))
    return found, guess


def build(tape: Tape, spec: Specification, guess: Guess, bias: Bias, dynamics: Dynamics) -> None:
    effects.add(tape, bias.scales, effects.build(tape, spec.survey, guess, bias.scales, dynamics))
    shifts = effects.build(tape, spec.survey, guess, bias.shifts, dynamics)
    projection.build(tape, shifts, bias.level, bias.shifts.item)
    effects.add(tape, bias.shifts, shifts)
