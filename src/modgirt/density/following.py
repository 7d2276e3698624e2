"""Let the ideal points follow the items, which item bias leaves loosely measured.

A group that was asked few items has only b'theta measured, which makes a curved ridge with b. So
the field's information and score are summed afresh from the current loadings: J = sum of w b b'
and h = sum of w b m, over cells of information w whose data put b'theta at m.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from modgirt.density import projection
from modgirt.density.bias import Bias
from modgirt.density.field import Field, Inform, by_period
from modgirt.density.guess import Guess
from modgirt.density.tape import Links, Node, Tape, positions
from modgirt.kernel.compiling import Floats, Ints
from modgirt.specification import Specification


class Following(NamedTuple):
    start: Ints  # Of each item's cells.
    point: Ints
    weight: Floats
    measured: Node  # m.
    loading: Node
    sums: Floats  # For each period and group: J, flat, and then h.
    outer: Floats


def build(tape: Tape, spec: Specification, guess: Guess, bias: Bias) -> Inform:
    """What `field.build` takes as ``inform``.

    m moves with the item's location, less what the finest of the item shifts would take up.
    """
    survey, n_dims, weight = spec.survey, spec.n_dims, guess.information[0, 0]
    item, n_items, n_groups = survey.cell_item, len(survey.items), len(survey.groups)
    points = by_period(guess.values["ideal_point"], n_dims)[survey.cell_period, survey.cell_group]
    of_cut = np.repeat(np.arange(n_items), survey.n_answers - 1)
    location = tape.node("item_location", np.zeros(n_items))
    links = Links.of((of_cut, np.arange(len(of_cut)), guess.cut_weight))
    tape.link(links, tape.nodes["cutpoint"], location)
    measured = tape.node("measured", 0 * weight)
    tape.link(Links.of((positions(measured), item, 1.0)), location, measured)
    expected = _expected_shifts(tape, guess, bias, points)
    tape.link(Links.of((positions(measured), bias.shifts.of_cell, -1.0)), expected, measured)
    tape.offset(measured, np.sum(guess.values["loading"][item] * points, axis=1))
    following = Following(
        np.searchsorted(item, np.arange(n_items + 1)),
        (survey.cell_period * n_groups + survey.cell_group).astype(np.uint32),
        np.ascontiguousarray(weight),
        measured,
        tape.nodes["loading"],
        np.zeros((survey.n_periods * n_groups, n_dims * (n_dims + 1))),
        np.zeros(n_dims**2),
    )
    return partial(tape.record, forward, backward, following)


def _expected_shifts(tape: Tape, guess: Guess, bias: Bias, points: Floats) -> Node:
    """The shifts that the current items would have if the ideal points stayed at the guess."""
    shifts, weight, loading = bias.shifts, guess.information[0, 0], tape.nodes["loading"]
    total = shifts.total
    precision = total + np.exp(-2 * tape.nodes["log_sd"][0, shifts.slot])
    by_loading = np.array([-np.bincount(shifts.of_cell, weight * column) for column in points.T])
    expected = tape.node("expected_shift", 0 * total)
    pair = positions(expected)
    links = Links.of((pair, shifts.item, total / precision))
    tape.link(links, tape.nodes["item_location"], expected)
    links = Links.of((pair, positions(loading)[shifts.item].T, by_loading / precision))
    tape.link(links, loading, expected)
    tape.offset(expected, shifts.at_guess)
    projection.build(tape, expected, bias.level, shifts.item)
    return expected


def forward(following: Following, field: Field, prior_score: Floats) -> None:
    sums, outer = following.sums, following.outer
    n_dims, n_groups = following.loading.shape[2], field.known.shape[2]
    sums[:] = 0.0
    for q in range(len(following.start) - 1):
        b = following.loading[0, q]
        for d in range(n_dims):
            for e in range(n_dims):
                outer[d * n_dims + e] = b[d] * b[e]
        for i in range(following.start[q], following.start[q + 1]):
            total, weight = sums[following.point[i]], following.weight[i]
            for k in range(len(outer)):
                total[k] += weight * outer[k]
            for d in range(n_dims):
                total[len(outer) + d] += weight * following.measured[0, i] * b[d]
    for i in range(len(field.known)):
        period, d = sums[i // n_dims * n_groups :], i % n_dims
        for g in range(n_groups):
            for e in range(n_dims):
                field.known[i, e, g] = period[g, d * n_dims + e]
            field.known[i, n_dims, g] = period[g, len(outer) + d] + prior_score[i, g]


def backward(following: Following, field: Field, prior_score: Floats) -> None:
    sums, by_outer = following.sums, following.outer
    n_dims, n_groups = following.loading.shape[2], field.known.shape[2]
    for i in range(len(field.known)):
        period, d = sums[i // n_dims * n_groups :], i % n_dims
        for g in range(n_groups):
            for e in range(n_dims):
                period[g, d * n_dims + e] = field.by_known[i, e, g]
            period[g, len(by_outer) + d] = field.by_known[i, n_dims, g]
    for q in range(len(following.start) - 1):
        b, by_b = following.loading[0, q], following.loading[1, q]
        by_outer[:] = 0.0
        for i in range(following.start[q], following.start[q + 1]):
            slope, weight = sums[following.point[i]], following.weight[i]
            for k in range(len(by_outer)):
                by_outer[k] += weight * slope[k]
            for d in range(n_dims):
                by_b[d] += weight * slope[len(by_outer) + d] * following.measured[0, i]
                following.measured[1, i] += weight * slope[len(by_outer) + d] * b[d]
        for d in range(n_dims):
            for e in range(n_dims):
                by_b[d] += by_outer[d * n_dims + e] * b[e]
                by_b[e] += by_outer[d * n_dims + e] * b[d]
