"""Exchangeable effects on the cells' locations or log scales.

The data see only what an effect adds up to with the ideal points, the item's parameters and the
earlier effects. So each effect is a field whose mean offsets any move in those, and they are
sampled as if it had been integrated out.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modgirt.density import field
from modgirt.density.field import Dynamics
from modgirt.density.guess import Guess
from modgirt.density.tape import Links, Node, Tape, positions
from modgirt.kernel.compiling import Floats, Ints
from modgirt.survey.table import Survey

SHIFT, SCALE = 0, 1
# Added to an effect's information, which may be nothing. Its prior's is ten or more.
_LEAST_INFORMATION = 0.1


class Effect(NamedTuple):
    name: str
    kind: int
    slot: int
    item: Ints
    of_cell: Ints
    at_guess: Floats
    # The row of the guess's information for this kind, with the later effects integrated out.
    information: Floats

    @property
    def total(self) -> Floats:
        """The information about each of the effects."""
        return np.bincount(self.of_cell, self.information[self.kind]).clip(0) + _LEAST_INFORMATION


def plan(
    tape: Tape, guess: Guess, name: str, slots: tuple[int, int], item: Ints, of_cell: Ints
) -> tuple[list[Effect], Guess]:
    """Log scales and then shifts, and a guess with the information that they leave to the rest.

    ``name`` has a place for the kind, and ``slots`` are those of the shifts and the scales.
    """
    information = guess.information
    effects: list[Effect] = []
    for kind, word in [(SHIFT, "shift"), (SCALE, "log_scale")]:
        own, row = name.format(word), information[kind]
        at_guess = guess.value(f"raw {own}", len(item))
        effect = Effect(own, kind, slots[kind], item, of_cell, at_guess, row)
        precision = effect.total + np.exp(-2 * tape.nodes["log_sd"][0, effect.slot])
        shares = np.array([np.bincount(of_cell, cross) for cross in information[:, kind]])
        information = information - (shares / precision)[:, None, of_cell] * row
        effects.insert(0, effect)
    return effects, replace(guess, information=information)


def build(tape: Tape, survey: Survey, guess: Guess, effect: Effect, dynamics: Dynamics) -> Node:
    """Returns the effects, which the caller may still change, and then passes to `add`."""
    of_cell, name, total = effect.of_cell, effect.name, effect.total
    weight, entry = effect.information / total[of_cell], np.arange(len(total))
    rest, cells = tape.node(f"rest {name}", 0 * total), tape.nodes["cell_effects"]
    tape.link(Links.of((of_cell, positions(cells), weight[:2])), cells, rest)
    n_cuts, rank = survey.n_answers - 1, np.arange(len(weight) - 2)[:, None]
    first_cut = (n_cuts.cumsum() - n_cuts)[effect.item]
    cut = np.where(rank < n_cuts[effect.item], first_cut + rank, -1)
    by_cut = [np.bincount(of_cell, row) for row in weight[2:]]
    tape.link(Links.of((entry, cut, by_cut)), tape.nodes["cutpoint"], rest)
    tape.offset(rest, 0.0)

    same, sums = Links.of((entry, entry, 1.0)), tape.node(f"sum {name}", [0 * total])
    tape.link(same, rest, sums)
    start = replace(guess, values={f"sum {name}": effect.at_guess[None]})
    known, slots = total[None, :, None, None], np.full((2, len(total)), effect.slot)
    field.build(tape, f"sum {name}", start, known, slots, dynamics, np.zeros((1, len(total), 1)))
    raw, value = tape.node(f"raw {name}", 0 * total), tape.node(name, 0 * total)
    tape.link(same, sums, raw)
    tape.link(same._replace(weight=-same.weight), rest, raw)
    tape.link(same, raw, value)
    return value


def add(tape: Tape, effect: Effect, value: Node) -> None:
    cells = tape.nodes["cell_effects"]
    tape.link(Links.of((positions(cells)[effect.kind], effect.of_cell, 1.0)), value, cells)
