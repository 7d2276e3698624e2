"""Item drift: each item's random walk, less the steps that a common trend would explain."""

from typing import NamedTuple

import numpy as np

from modgirt.density import field, projection
from modgirt.density.field import Dynamics, Field
from modgirt.density.guess import Guess
from modgirt.density.projection import Projection
from modgirt.density.tape import Links, Node, Tape, add_linked, flat
from modgirt.kernel.compiling import Floats, kernel
from modgirt.specification import Specification


class Drift(NamedTuple):
    field: Field
    flat_walk: Node
    differences: Links  # From the walk to the steps of live items.
    projection: Projection
    placement: Links  # From those steps to (period, item).
    drift: Node
    flat_drift: Node
    asked: Floats  # (period, item): equal shares over the periods in which an item was asked.
    links: Links
    cell_effects: Node


def build(
    tape: Tape, spec: Specification, guess: Guess, slots: dict[str, int], dynamics: Dynamics
) -> Drift:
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
    drift = tape.node("item_drift", np.zeros(shape))
    return Drift(
        walk,
        flat(walk.value),
        Links.of((entry, before + n_items, 1.0), (entry, before, -1.0)),
        projection.build(tape.node("drift_steps", 0.0 * step), step, item, tape.nodes["loading"]),
        Links.of((before + n_items, entry, 1.0)),
        drift,
        flat(drift),
        asked / np.maximum(asked.sum(axis=0), 1),
        Links.of((np.arange(len(of_cell)), of_cell, 1.0)),
        flat(tape.nodes["cell_effects"]),
    )


@kernel
def forward(drift: Drift, dynamics: Dynamics) -> float:
    value = field.forward(drift.field, dynamics)
    add_linked(drift.differences, drift.flat_walk[0], drift.projection.values[0], False)
    projection.forward(drift.projection)
    add_linked(drift.placement, drift.projection.values[0], drift.flat_drift[0], False)
    total, walk, information = drift.drift[0], drift.field.value, drift.field.known
    n_periods, n_items = total.shape
    for q in range(n_items):
        mean = level = precision = 0.0
        for t in range(n_periods):
            total[t, q] += total[t - 1, q] if t else 0.0
            mean += drift.asked[t, q] * total[t, q]
            level += information[t, 0, q] * walk[0, t, q]
            precision += information[t, 0, q]
        # Only the walk's steps matter, so its level is given a normal density of a handy width.
        value -= 0.5 * level * level / precision
        for t in range(n_periods):
            total[t, q] -= mean
            walk[1, t, q] -= information[t, 0, q] * level / precision
    add_linked(drift.links, drift.flat_drift[0], drift.cell_effects[0], False)
    return value


@kernel
def backward(drift: Drift, dynamics: Dynamics) -> None:
    add_linked(drift.links, drift.flat_drift[1], drift.cell_effects[1], True)
    slope = drift.drift[1]
    n_periods, n_items = slope.shape
    for q in range(n_items):
        total = later = 0.0
        for t in range(n_periods):
            total += slope[t, q]
        for t in range(n_periods - 1, -1, -1):
            later += slope[t, q] - drift.asked[t, q] * total
            slope[t, q] = later
    add_linked(drift.placement, drift.projection.values[1], drift.flat_drift[1], True)
    projection.backward(drift.projection)
    add_linked(drift.differences, drift.flat_walk[1], drift.projection.values[1], True)
    field.backward(drift.field, dynamics)
