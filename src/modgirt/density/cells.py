"""The likelihood of the counts, from each cell's location and scale."""

import math
from typing import NamedTuple

import numpy as np

from modgirt.density.tape import Node, Tape
from modgirt.kernel.compiling import Floats, Ints, inline
from modgirt.kernel.ordinal import ENDLESS, WORK_ROWS, intervals
from modgirt.kernel.special import exp, log_rising
from modgirt.specification import LEAST_DISPERSION, Specification

# Cells of one item that are worked on together, few enough to stay in the fastest cache.
_CHUNK = 128


class Cells(NamedTuple):
    chunks: Ints  # Item, first cell, number of cells, first count and first cutpoint, answers.
    counts: Floats  # Within a chunk, answer by answer.
    totals: Floats
    place: Ints  # Of the cell's first dimension in the flat ideal points.
    n_groups: int
    points: Node
    loading: Node
    cuts: Node
    effects: Node  # (2, cell): the location and the log scale. Empty without item effects.
    narrowing: Floats  # The layer's 1 / sqrt(1 - c r).
    state: Floats  # (2, cell): the location and the inverse scale.
    work: Floats
    log_sd: Node
    dispersion: int  # Its place in log_sd, or -1.
    least_dispersion: float


def build(
    tape: Tape, spec: Specification, points: Node, communality: Floats, dispersion: int
) -> Cells:
    survey, n_cells = spec.survey, len(spec.survey.cell_item)
    bounds = np.searchsorted(survey.cell_item, np.arange(len(survey.items) + 1))
    chunks, counts, n_counts, first_cut = [], [], 0, 0
    for item, n_answers in enumerate(survey.n_answers):
        for start in range(bounds[item], bounds[item + 1], _CHUNK):
            n = min(_CHUNK, bounds[item + 1] - start)
            chunks.append((item, start, n, n_counts, first_cut, n_answers))
            counts.append(survey.counts[start : start + n, :n_answers].T.ravel())
            n_counts += n * n_answers
        first_cut += n_answers - 1
    narrowing = np.ones(n_cells)
    if spec.layered and survey.pairs is not None:
        overlap = survey.pairs.overlap[survey.cell_period, survey.cell_group]
        narrowing = (1 - overlap * communality[survey.cell_item]) ** -0.5
    n_groups = len(survey.groups)
    n_effects = n_cells if spec.has_item_effects else 0
    cells = Cells(
        np.array(chunks, dtype=np.int64),
        np.concatenate(counts, dtype=float),
        survey.counts.sum(axis=1, dtype=float),
        (survey.cell_period * spec.n_dims * n_groups + survey.cell_group).astype(np.uint32),
        n_groups,
        points.reshape(2, -1),
        tape.nodes["loading"],
        tape.nodes["cutpoint"],
        tape.node("cell_effects", np.zeros((2, n_effects))),
        narrowing,
        np.array([np.zeros(n_cells), narrowing]),
        np.zeros((WORK_ROWS + 2, _CHUNK * (survey.n_answers.max() + 1))),
        tape.nodes["log_sd"],
        dispersion,
        LEAST_DISPERSION,
    )
    if spec.has_item_effects:
        tape.record(forward_locate, backward_locate, cells)
    return cells


@inline
def _locate(cells: Cells, item: int, start: int, location: Floats) -> None:
    """Add the item's loadings times the ideal points, for a run of its cells."""
    place = cells.place[start:]
    for d in range(cells.loading.shape[2]):
        loading, points = cells.loading[0, item, d], cells.points[0, d * cells.n_groups :]
        for i in range(len(location)):
            location[i] += loading * points[place[i]]


@inline
def _unlocate(cells: Cells, item: int, start: int, by_location: Floats) -> None:
    place = cells.place[start:]
    for d in range(cells.loading.shape[2]):
        loading, total = cells.loading[0, item, d], 0.0
        points = cells.points[0, d * cells.n_groups :]
        by_points = cells.points[1, d * cells.n_groups :]
        for i in range(len(by_location)):
            total += by_location[i] * points[place[i]]
            by_points[place[i]] += loading * by_location[i]
        cells.loading[1, item, d] += total


def forward_locate(cells: Cells) -> None:
    """Item effects need the locations before the likelihood does."""
    for chunk in cells.chunks:
        _locate(cells, chunk[0], chunk[1], cells.effects[0, 0, chunk[1] : chunk[1] + chunk[2]])


def backward_locate(cells: Cells) -> None:
    for chunk in cells.chunks:
        _unlocate(cells, chunk[0], chunk[1], cells.effects[1, 0, chunk[1] : chunk[1] + chunk[2]])


def likelihood(cells: Cells) -> float:
    """The log-likelihood, without the multinomial coefficients, and all its derivatives."""
    variance = concentration = value = pull = 0.0
    if cells.dispersion >= 0:
        variance = math.exp(2 * cells.log_sd[0, cells.dispersion])
        concentration = 1 / (variance + cells.least_dispersion)
        for i in range(len(cells.totals)):
            term, slope = log_rising(concentration, cells.totals[i])
            value -= term
            pull -= slope
    has_effects = cells.effects.shape[2] > 0
    for chunk in cells.chunks:
        item, start, n, first_count = chunk[0], chunk[1], chunk[2], chunk[3]
        first_cut, n_answers, stop = chunk[4], chunk[5], chunk[1] + chunk[2]
        location, sharpness = cells.state[0, start:stop], cells.state[1, start:stop]
        z = cells.work[WORK_ROWS, : (n_answers + 1) * n]

        top = z[n_answers * n :]
        for i in range(n):
            location[i], z[i], top[i] = 0.0, -ENDLESS, ENDLESS
        if has_effects:
            shifted, log_scale = cells.effects[0, 0, start:stop], cells.effects[0, 1, start:stop]
            narrowing = cells.narrowing[start:stop]
            for i in range(n):
                location[i] = shifted[i]
                sharpness[i] = narrowing[i] * exp(-max(-300.0, min(log_scale[i], 300.0)))
        else:
            _locate(cells, item, start, location)
        for k in range(1, n_answers):
            cut, bound = cells.cuts[0, first_cut + k - 1], z[k * n :]
            for i in range(n):
                bound[i] = (cut - location[i]) * sharpness[i]

        counts = cells.counts[first_count : first_count + n_answers * n]
        term, slope = intervals(z, counts, n, concentration, False, cells.work)
        value += term
        pull += slope

        by_location = cells.work[WORK_ROWS + 1, :n]
        by_location[:] = 0.0
        for k in range(1, n_answers):
            by_bound, bound, total = cells.work[0, k * n :], z[k * n :], 0.0
            for i in range(n):
                total += by_bound[i] * sharpness[i]
                by_location[i] -= by_bound[i] * sharpness[i]
            cells.cuts[1, first_cut + k - 1] += total
            if has_effects:
                by_shift, by_scale = cells.effects[1, 0, start:], cells.effects[1, 1, start:]
                for i in range(n):
                    by_shift[i] = by_location[i]
                    by_scale[i] -= by_bound[i] * bound[i]
        if not has_effects:
            _unlocate(cells, item, start, by_location)
    if cells.dispersion >= 0:
        cells.log_sd[1, cells.dispersion] -= 2 * pull * variance * concentration**2
    return value
