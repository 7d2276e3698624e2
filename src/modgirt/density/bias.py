"""Item bias: a shift and a log scale for each pair of an item and a level of a grouping variable.

The data see only what an effect adds up to with the ideal points, the item's parameters and the
earlier effects. So each effect is a field whose mean offsets any move in those, and they are
sampled as if it had been integrated out.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modgirt.density import field, projection
from modgirt.density.field import Dynamics, Field
from modgirt.density.guess import Guess
from modgirt.density.projection import Projection
from modgirt.density.tape import Links, Node, Tape, positions
from modgirt.kernel.compiling import Floats, Ints
from modgirt.specification import Specification

SHIFT, SCALE = 0, 1
# Added to an effect's information, which may be nothing. Its prior's is ten or more.
_LEAST_INFORMATION = 0.1


class Effect(NamedTuple):
    """One variable's shifts or log scales."""

    name: str
    kind: int
    slot: int
    level: Ints
    item: Ints
    of_cell: Ints
    at_guess: Floats  # Before any projection.
    # The row of the guess's information for this kind, with the later effects integrated out.
    information: Floats


class Shifts(NamedTuple):
    """What the pilot needs to know of a variable's shifts."""

    name: str
    field: Field
    projection: Projection


def plan(
    spec: Specification, guess: Guess, slots: dict[str, int], log_sd: Floats
) -> tuple[list[Effect], Floats]:
    """The effects, coarsest variable first, and the cells' information with all integrated out."""
    information, effects = guess.information.copy(), []
    sizes = [len(spec.levels(name)[1]) for name in spec.item_bias]
    for k in np.argsort(sizes, kind="stable")[::-1]:
        pairs, pair_of_cell = spec.bias_pairs
        own = pairs[pairs["variable"] == k]
        level, item = own[["level", "item"]].to_numpy().T
        of_cell = pair_of_cell[k] - own.index[0]
        for kind, name, sd in [(SHIFT, "item_shift", "shift"), (SCALE, "item_log_scale", "scale")]:
            slot, row = slots[f"item_{sd}_sd {k}"], information[kind].copy()
            raw = guess.value(f"raw {name} {k}", len(own))
            effects.append(Effect(f"{name} {k}", kind, slot, level, item, of_cell, raw, row))
            totals = np.array([np.bincount(of_cell, cross) for cross in information[:, kind]])
            share = totals / (np.maximum(totals[kind], 0) + np.exp(-2 * log_sd[slot]))
            information -= share[:, None, of_cell] * row
    return effects[::-1], information


def build(
    tape: Tape, spec: Specification, guess: Guess, effects: list[Effect], dynamics: Dynamics
) -> list[Shifts]:
    cells, shifts = tape.nodes["cell_effects"], []
    for effect in effects:
        raw, value = _conditional(tape, spec, guess, effect, dynamics)
        if effect.kind == SHIFT:
            projected = projection.build(tape, value, effect.level, effect.item)
            shifts.append(Shifts(effect.name, raw, projected))
        tape.link(Links.of((positions(cells)[effect.kind], effect.of_cell, 1.0)), value, cells)
    return shifts


def _conditional(
    tape: Tape, spec: Specification, guess: Guess, effect: Effect, dynamics: Dynamics
) -> tuple[Field, Node]:
    """The field of the sums that the data see, and the effects: those sums less the rest."""
    survey, of_cell, name = spec.survey, effect.of_cell, effect.name
    total = np.bincount(of_cell, effect.information[effect.kind]).clip(0) + _LEAST_INFORMATION
    weight, entry = effect.information / total[of_cell], np.arange(len(total))
    rest, cells = tape.node(f"rest {name}", 0 * total), tape.nodes["cell_effects"]
    tape.link(Links.of((of_cell, positions(cells), weight[:2])), cells, rest)
    n_cuts, rank = survey.n_answers - 1, np.arange(len(weight) - 2)[:, None]
    first_cut = (n_cuts.cumsum() - n_cuts)[effect.item]
    cut = np.where(rank < n_cuts[effect.item], first_cut + rank, -1)
    by_cut = [np.bincount(of_cell, row) for row in weight[2:]]
    tape.link(Links.of((entry, cut, by_cut)), tape.nodes["cutpoint"], rest)

    tape.offset(rest, 0.0)
    same = Links.of((entry, entry, 1.0))
    tape.link(same, rest, tape.node(f"sum {name}", np.zeros((1, len(total)))))
    sums = field.build(
        tape,
        f"sum {name}",
        replace(guess, values={f"sum {name}": effect.at_guess[None]}),
        total[None, :, None, None],
        np.full((2, len(total)), effect.slot),
        dynamics,
        np.zeros((1, len(total), 1)),
    )
    raw, value = tape.node(f"raw {name}", 0 * total), tape.node(name, 0 * total)
    tape.link(same, sums.value, raw)
    tape.link(same._replace(weight=-same.weight), rest, raw)
    tape.link(same, raw, value)
    return sums, value
