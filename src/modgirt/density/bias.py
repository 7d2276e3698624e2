"""Effects of a group's attributes on how items work: shifts, log scales, and spread.

All three are exchangeable normal effects, and lie end to end in one field, shifts first. Shifts are
projected off the loadings, and spreads are centred.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from modgirt.density import field, projection
from modgirt.density.field import Dynamics, Field
from modgirt.density.guess import Guess
from modgirt.density.projection import Projection
from modgirt.density.tape import Links, Node, Tape, positions
from modgirt.kernel.compiling import Ints
from modgirt.specification import Specification


class Bias(NamedTuple):
    """What the pilot needs to know of the component."""

    field: Field
    projection: Projection


class Spread(NamedTuple):
    raw: Node
    effect: Node
    start: int
    stop: int
    information: float  # The field's total for these entries.
    log_sd: Node
    slot: int


def build(
    tape: Tape, spec: Specification, guess: Guess, slots: dict[str, int], dynamics: Dynamics
) -> Bias:
    survey, n_cells = spec.survey, len(spec.survey.cell_item)
    slot: list[int] = []
    blocks = []
    sets = items = np.zeros(0, np.int64)

    def add(of_cell: Ints, kind: int, names: list[str]) -> None:
        blocks.append((kind * n_cells + np.arange(n_cells), len(slot) + of_cell, 1.0))
        slot.extend(slots[name] for name in names)

    if spec.item_bias:
        pairs, of_cell = spec.bias_pairs
        variable, level, items = pairs[["variable", "level", "item"]].to_numpy().T
        sets = variable * len(survey.groups) + level
        for kind, name in enumerate(["item_shift_sd", "item_scale_sd"]):
            add(of_cell, kind, [f"{name} {k}" for k in variable])
    bounds = [len(slot)]
    for k, name in enumerate(spec.spread):
        of_group, levels = spec.levels(name)
        add(of_group[survey.cell_group], 1, [f"spread_sd {k}"] * len(levels))
        bounds.append(len(slot))

    links = Links.of(*blocks)
    by_cell = np.concatenate([guess.information[0, 0], guess.information[1, 1]])
    information = np.bincount(links.column, by_cell[links.row], len(slot))
    known, both = information[None, :, None, None], np.array([slot, slot])
    raw = field.build(tape, "raw_bias", guess, known, both, dynamics)
    effect = tape.node("bias", np.zeros(len(slot)))
    tape.link(Links.of((positions(effect), positions(effect), 1.0)), raw.value, effect)
    for start, stop in pairwise(bounds):
        total = float(information[start:stop].sum())
        spread = Spread(raw.value, effect, start, stop, total, dynamics.log_sd, slot[start])
        tape.record(forward, backward, spread)
    projected = projection.build(tape, effect, sets, items)
    tape.link(links, effect, tape.nodes["cell_effects"])
    return Bias(raw, projected)


def forward(spread: Spread) -> float:
    """Centre one variable's log spreads.

    Nothing else sees their mean, which is independent of the rest. So it is given the information
    that the field expects, as a factor that integrates to one.
    """
    size, mean = spread.stop - spread.start, 0.0
    for i in range(spread.start, spread.stop):
        mean += spread.effect[0, i] / size
    for i in range(spread.start, spread.stop):
        spread.effect[0, i] -= mean
        spread.raw[1, 0, i] -= spread.information * mean / size
    gain = spread.information * math.exp(2 * spread.log_sd[0, spread.slot]) / size
    spread.log_sd[1, spread.slot] += gain / (1 + gain)
    return (math.log1p(gain) - spread.information * mean**2) / 2


def backward(spread: Spread) -> None:
    slope, mean = spread.effect[1, spread.start : spread.stop], 0.0
    for i in range(len(slope)):
        mean += slope[i] / len(slope)
    for i in range(len(slope)):
        slope[i] -= mean
