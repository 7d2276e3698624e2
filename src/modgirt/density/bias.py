"""Effects of a group's attributes on how items work: shifts, log scales, and spread.

All three are exchangeable normal effects, less the mean of their family: an item's levels for a
shift or a scale, and all the levels for spread. They lie end to end in one field, shifts first.
"""

from typing import NamedTuple

import numpy as np

from modgirt.density import field, projection
from modgirt.density.field import Dynamics, Field
from modgirt.density.guess import Guess
from modgirt.density.projection import Projection
from modgirt.density.tape import Links, Node, Tape, add_linked, flat
from modgirt.kernel.compiling import Floats, Ints, kernel
from modgirt.specification import Specification


class Bias(NamedTuple):
    field: Field
    effect: Node
    family: Ints
    family_means: Floats  # One over each family's size, and room for its mean.
    projection: Projection
    links: Links
    cell_effects: Node


def build(
    tape: Tape, spec: Specification, guess: Guess, slots: dict[str, int], dynamics: Dynamics
) -> Bias:
    survey, n_cells, n_items = spec.survey, len(spec.survey.cell_item), len(spec.survey.items)
    slot: list[int] = []
    family: list[int] = []
    blocks = []
    sets = items = np.zeros(0, np.int64)

    def add(of_cell: Ints, kind: int, names: list[str], families: Ints) -> None:
        blocks.append((kind * n_cells + np.arange(n_cells), len(slot) + of_cell, 1.0))
        slot.extend(slots[name] for name in names)
        family.extend(max(family, default=-1) + 1 + families)

    if spec.item_bias:
        pairs, of_cell = spec.bias_pairs
        variable, level, items = pairs[["variable", "level", "item"]].to_numpy().T
        sets = variable * len(survey.groups) + level
        for kind, name in enumerate(["item_shift_sd", "item_scale_sd"]):
            add(of_cell, kind, [f"{name} {k}" for k in variable], variable * n_items + items)
    for k, name in enumerate(spec.spread):
        of_group, levels = spec.levels(name)
        names = [f"spread_sd {k}"] * len(levels)
        add(of_group[survey.cell_group], 1, names, np.zeros(len(levels), np.int64))

    links = Links.of(*blocks)
    by_cell = np.concatenate([guess.information[0, 0], guess.information[1, 1]])
    information = np.bincount(links.column, by_cell[links.row], len(slot))
    _, members, sizes = np.unique(family, return_inverse=True, return_counts=True)
    # An effect that is alone in its family is zero, whatever is sampled for it.
    information *= 1 - 1 / sizes[members]
    effect = tape.node("bias", np.zeros(len(slot)))
    known, both = information[None, :, None, None], np.array([slot, slot])
    return Bias(
        field.build(tape, "raw_bias", guess, known, both, dynamics),
        effect,
        members,
        np.array([1 / sizes, 0 * sizes]),
        projection.build(effect, sets, items, tape.nodes["loading"]),
        links,
        flat(tape.nodes["cell_effects"]),
    )


@kernel
def _centre(bias: Bias, given: Floats, out: Floats) -> None:
    share, mean = bias.family_means[0], bias.family_means[1]
    mean[:] = 0.0
    for i in range(len(given)):
        mean[bias.family[i]] += share[bias.family[i]] * given[i]
    for i in range(len(given)):
        out[i] = given[i] - mean[bias.family[i]]


@kernel
def forward(bias: Bias, dynamics: Dynamics) -> float:
    value = field.forward(bias.field, dynamics)
    _centre(bias, bias.field.value[0, 0], bias.effect[0])
    projection.forward(bias.projection)
    add_linked(bias.links, bias.effect[0], bias.cell_effects[0], False)
    return value


@kernel
def backward(bias: Bias, dynamics: Dynamics) -> None:
    add_linked(bias.links, bias.effect[1], bias.cell_effects[1], True)
    projection.backward(bias.projection)
    _centre(bias, bias.effect[1], bias.field.value[1, 0])
    field.backward(bias.field, dynamics)
