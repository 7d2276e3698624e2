"""Item drift: each item's random walk, less the steps that a common trend would explain."""

from typing import NamedTuple

import numpy as np

from modgirt.density import field, projection
from modgirt.density.field import Dynamics
from modgirt.density.guess import Guess
from modgirt.density.tape import Links, Node, Tape
from modgirt.kernel.compiling import Floats
from modgirt.specification import Specification


class Drift(NamedTuple):
    value: Node  # (period, item): the steps, and then the drift.
    asked: Floats  # Equal shares over the periods in which an item was asked.
    walk: Node
    information: Floats


def build(
    tape: Tape, spec: Specification, guess: Guess, slots: dict[str, int], dynamics: Dynamics
) -> None:
    survey, n_items = spec.survey, len(spec.survey.items)
    of_cell, shape = survey.cell_period * n_items + survey.cell_item, (survey.n_periods, n_items)
    information = np.bincount(of_cell, guess.information[0, 0], np.prod(shape)).reshape(shape)
    asked = np.bincount(of_cell, minlength=np.prod(shape)).reshape(shape) > 0
    begun, unfinished = asked.cumsum(axis=0) > 0, asked[::-1].cumsum(axis=0)[::-1] > 0
    step, item = np.nonzero(begun[:-1] & unfinished[1:])
    before, entry = step * n_items + item, np.arange(len(step))
    information[0] += ~asked.any(axis=0)
    slot = np.repeat([[slots["flat"]], [slots["item_drift_sd"]]], n_items, axis=1)
    walk = field.build(tape, "raw_drift", guess, information[..., None, None], slot, dynamics)
    steps, drift = tape.node("drift_steps", 0.0 * step), tape.node("item_drift", np.zeros(shape))
    tape.link(Links.of((entry, before + n_items, 1.0), (entry, before, -1.0)), walk, steps)
    projection.build(tape, steps, step, item)
    tape.link(Links.of((before + n_items, entry, 1.0)), steps, drift)
    shares = asked / np.maximum(asked.sum(axis=0), 1)
    tape.record(forward, backward, Drift(drift, shares, walk, information))
    tape.link(Links.of((np.arange(len(of_cell)), of_cell, 1.0)), drift, tape.nodes["cell_effects"])


def forward(drift: Drift) -> float:
    """Sum the steps, and centre each item."""
    total, walk, information, value = drift.value[0], drift.walk, drift.information, 0.0
    n_periods, n_items = total.shape
    for q in range(n_items):
        mean = level = precision = 0.0
        for t in range(n_periods):
            total[t, q] += total[t - 1, q] if t else 0.0
            mean += drift.asked[t, q] * total[t, q]
            level += information[t, q] * walk[0, t, q]
            precision += information[t, q]
        # Only the walk's steps matter, so its level is given a normal density of a handy width.
        value -= 0.5 * level * level / precision
        for t in range(n_periods):
            total[t, q] -= mean
            walk[1, t, q] -= information[t, q] * level / precision
    return value


def backward(drift: Drift) -> None:
    slope = drift.value[1]
    n_periods, n_items = slope.shape
    for q in range(n_items):
        total = later = 0.0
        for t in range(n_periods):
            total += slope[t, q]
        for t in range(n_periods - 1, -1, -1):
            later += slope[t, q] - drift.asked[t, q] * total
            slope[t, q] = later
