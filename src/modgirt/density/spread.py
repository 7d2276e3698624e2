"""Spread: a normal effect on the log scale for each level of a grouping variable, centred."""

import math
from typing import NamedTuple

import numpy as np

from modgirt.density import field
from modgirt.density.field import Dynamics
from modgirt.density.guess import Guess
from modgirt.density.tape import Links, Node, Tape, positions
from modgirt.kernel.compiling import Floats
from modgirt.specification import Specification


class Spread(NamedTuple):
    raw: Node
    effect: Node
    information: float  # The field's total.
    log_sd: Node
    slot: int


def build(
    tape: Tape,
    spec: Specification,
    guess: Guess,
    information: Floats,
    slots: dict[str, int],
    dynamics: Dynamics,
) -> None:
    """``information`` is each cell's about its log scale."""
    cells = tape.nodes["cell_effects"]
    for k, name in enumerate(spec.spread):
        of_group, levels = spec.levels(name)
        of_cell, slot = of_group[spec.survey.cell_group], slots[f"spread_sd {k}"]
        known = np.bincount(of_cell, information, len(levels)).clip(0)
        both = np.full((2, len(levels)), slot)
        raw = field.build(tape, f"spread {k}", guess, known[None, :, None, None], both, dynamics)
        effect = tape.node(f"log_spread {k}", 0 * known)
        spread = Spread(raw, effect, float(known.sum()), dynamics.log_sd, slot)
        tape.record(forward, backward, spread)
        tape.link(Links.of((positions(cells)[1], of_cell, 1.0)), effect, cells)


def forward(spread: Spread) -> float:
    """Centre the log spreads.

    Nothing else sees their mean, which is independent of the rest. So it is given the information
    that the field expects, as a factor that integrates to one.
    """
    size, mean = spread.effect.shape[1], 0.0
    for i in range(size):
        mean += spread.raw[0, 0, i] / size
    for i in range(size):
        spread.effect[0, i] = spread.raw[0, 0, i] - mean
        spread.raw[1, 0, i] -= spread.information * mean / size
    gain = spread.information * math.exp(2 * spread.log_sd[0, spread.slot]) / size
    spread.log_sd[1, spread.slot] += gain / (1 + gain)
    return (math.log1p(gain) - spread.information * mean**2) / 2


def backward(spread: Spread) -> None:
    slope, mean = spread.effect[1], 0.0
    for i in range(len(slope)):
        mean += slope[i] / len(slope)
    for i in range(len(slope)):
        spread.raw[1, 0, i] += slope[i] - mean
