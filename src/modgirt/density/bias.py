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
from modgirt.density.tape import Links, Tape
from modgirt.kernel.compiling import Floats, Ints
from modgirt.specification import Specification


class Bias(NamedTuple):
    """What the pilot needs to know of the component."""

    field: Field
    family: Ints
    projection: Projection


class Families(NamedTuple):
    of_effect: Ints
    share: Floats  # One over each family's size.
    mean: Floats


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
    known, both = information[None, :, None, None], np.array([slot, slot])
    raw = field.build(tape, "raw_bias", guess, known, both, dynamics)
    effect = tape.node("bias", np.zeros(len(slot)))
    families = Families(members, 1 / sizes, np.zeros(len(sizes)))
    tape.forward.append((_centre, families, raw.value[0, 0], effect[0]))
    tape.backward.insert(0, (_centre, families, effect[1], raw.value[1, 0]))
    projected = projection.build(tape, effect, sets, items)
    tape.link(links, effect, tape.nodes["cell_effects"])
    return Bias(raw, members, projected)


def _centre(families: Families, given: Floats, out: Floats) -> None:
    family, mean = families.of_effect, families.mean
    mean[:] = 0.0
    for i in range(len(given)):
        mean[family[i]] += families.share[family[i]] * given[i]
    for i in range(len(given)):
        out[i] = given[i] - mean[family[i]]
