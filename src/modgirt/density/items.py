"""Standardised loadings b and cutpoints c, with the paper's priors on beta and alpha.

The likelihood sees only b and c, so Sigma meets only the priors. With r = b' Sigma b, the price is
a wall at r = 1, which two changes of variable put out of reach:

- Sigma = raw / (1 + M), where M = log(1 + sum of exp(b' raw b)) over the well-measured items. It
  is smooth, and tends to the largest term, so every Sigma inside the wall can be reached.
- A loosely measured ("squashed") item has b = u / (1 + (u' Sigma u)^2)^(1/4). Like beta, u has no
  wall, and such items would otherwise crowd into a thin shell against it.

With so few answers that the priors dominate, the paper's own beta and alpha are sampled instead.
"""

import math
from typing import NamedTuple

import numpy as np

from modgirt.density.frame import Frame
from modgirt.density.guess import Guess
from modgirt.density.tape import Node, Tape
from modgirt.kernel.compiling import Floats, Ints, kernel
from modgirt.kernel.matrices import invert, quadratic
from modgirt.specification import Specification


class Items(NamedTuple):
    raw_loading: Node
    loading: Node
    sign: Floats  # A signed loading is sign * |raw|.
    raw_cuts: Node  # For each item, a weighted location and then log gaps.
    cuts: Node
    cut_start: Ints
    cut_weight: Floats
    slack: Node  # 1 - r.
    n_free: Floats
    pin: Floats  # (item, pinned dimension): the weights of the constraints that fix the frame.
    loading_sd: float
    learnt_sd: bool
    cut_sd: float


class Within(NamedTuple):
    raw: Node
    value: Node
    squashed: Floats
    unsquashed: Floats  # u.
    reach: Floats  # u' raw u.


def build(tape: Tape, spec: Specification, guess: Guess) -> Items:
    survey, loading = spec.survey, guess.values.get("raw_loading", guess.values["loading"])
    free, sign = np.ones(loading.shape, bool), np.zeros(loading.shape)
    if spec.constraints is not None:
        free, sign = spec.constraints.free, spec.constraints.sign.astype(float)
        loading = np.where(sign == 0, loading, sign * abs(loading))
    start, cuts = np.cumsum([0, *(survey.n_answers - 1)]), guess.values["cutpoint"]
    if guess.scant and "raw_cuts" in guess.values:
        cuts = cuts / np.repeat(np.sqrt(guess.values["slack"]), survey.n_answers - 1)
    raw_cuts = np.log(np.maximum(np.diff(cuts, prepend=0), 1e-12))
    raw_cuts[start[:-1]] = np.add.reduceat(guess.cut_weight * cuts, start[:-1])
    weight = np.bincount(survey.cell_item, guess.information[0, 0], len(survey.items))
    learnt = spec.predictors is not None
    items = Items(
        tape.parameter("raw_loading", loading * free, free),
        tape.node("loading", np.zeros(loading.shape)),
        sign,
        tape.parameter("raw_cuts", raw_cuts),
        tape.node("cutpoint", np.zeros(len(cuts))),
        start,
        guess.cut_weight,
        tape.node("slack", 1 - guess.communality),
        free.sum(axis=1).astype(float),
        np.ascontiguousarray((weight[:, None] * loading)[:, : guess.strong]),
        float(spec.priors.discrimination) * (0.1 if learnt else 1),
        learnt,
        float(spec.priors.threshold),
    )
    tape.record(forward, backward, items)
    return items


def build_within(tape: Tape, guess: Guess, items: Items, raw: Node) -> Node:
    """Returns Sigma."""
    if guess.scant:
        tape.nodes["within_cov"] = raw
        tape.record(forward_standardise, backward_standardise, items, raw)
        return raw
    value, shape = tape.node("within_cov", np.zeros(raw.shape[1:])), items.sign.shape
    within = Within(raw, value, guess.squashed.astype(float), np.zeros(shape), np.zeros(shape[0]))
    tape.record(forward_within, backward_within, within, items)
    return value


def forward(items: Items) -> float:
    """The Jacobian is the product of the gaps."""
    raw, cuts, value = items.raw_cuts[0], items.cuts[0], 0.0
    for q in range(len(items.sign)):
        for d in range(items.sign.shape[1]):
            entry, sign = items.raw_loading[0, q, d], items.sign[q, d]
            items.loading[0, q, d] = sign * abs(entry) if sign else entry
        first, stop = items.cut_start[q], items.cut_start[q + 1]
        shift = raw[first]
        for k in range(first + 1, stop):
            cuts[k] = cuts[k - 1] + math.exp(raw[k])
            shift -= items.cut_weight[k] * cuts[k]
            value += raw[k]
        for k in range(first, stop):
            cuts[k] += shift
    return value


def backward(items: Items) -> None:
    for q in range(len(items.sign)):
        for d in range(items.sign.shape[1]):
            flipped = items.sign[q, d] * items.raw_loading[0, q, d] < 0
            items.raw_loading[1, q, d] = (-1 if flipped else 1) * items.loading[1, q, d]
        first, stop = items.cut_start[q], items.cut_start[q + 1]
        total = above = 0.0
        for k in range(first, stop):
            total += items.cuts[1, k]
        items.raw_cuts[1, first] = total
        for k in range(stop - 1, first, -1):
            above += items.cuts[1, k] - items.cut_weight[k] * total
            items.raw_cuts[1, k] = 1 + above * math.exp(items.raw_cuts[0, k])


@kernel
def _quadratic_backward(matrix: Node, vector: Floats, slope: float, by_vector: Floats) -> None:
    for d in range(len(vector)):
        for e in range(len(vector)):
            matrix[1, d, e] += slope * vector[d] * vector[e]
            by_vector[d] += 2 * slope * matrix[0, d, e] * vector[e]


def prior(items: Items, frame: Frame) -> float:
    """Normal priors on beta = b / sqrt(1 - r) and on alpha, in the priors' frame.

    An item with D free loadings and K answers has the Jacobian (1 - r)^(-(D + K + 1) / 2).
    Pinning the items' locations has the Jacobian det(pin' b).
    """
    loading, slack, n_dims = items.loading, items.slack, items.sign.shape[1]
    squares = n_free = 0.0
    for q in range(len(items.sign)):
        squares += quadratic(frame.metric[0], loading[0, q]) / slack[0, q]
        n_free += items.n_free[q]
    precision = items.loading_sd**-2
    value = -0.5 * precision * squares
    if items.learnt_sd:  # An InverseGamma(1, sd^2) variance, integrated out.
        rate = items.loading_sd**2 + squares / 2
        precision, value = (n_free / 2 + 1) / rate, -(n_free / 2 + 1) * math.log(rate)

    for q in range(len(items.sign)):
        b, first, stop = loading[0, q], items.cut_start[q], items.cut_start[q + 1]
        centre = pull = cut_squares = 0.0
        for d in range(n_dims):
            centre += b[d] * frame.origin[0, d]
        for k in range(first, stop):
            slope = (items.cuts[0, k] - centre) / (slack[0, q] * items.cut_sd**2)
            cut_squares += slope * (items.cuts[0, k] - centre)
            items.cuts[1, k] -= slope
            pull += slope
        for d in range(n_dims):
            loading[1, q, d] += pull * frame.origin[0, d]
            frame.origin[1, d] += pull * b[d]
        _quadratic_backward(frame.metric, b, -0.5 * precision / slack[0, q], loading[1, q])
        power = (items.n_free[q] + stop - first + 2) / 2
        value -= 0.5 * cut_squares + power * math.log(slack[0, q])
        own_squares = cut_squares + precision * quadratic(frame.metric[0], b) / slack[0, q]
        slack[1, q] = (0.5 * own_squares - power) / slack[0, q]

    product, inverse, strong = frame.work[0], frame.work[1], frame.strong
    for d in range(strong):
        for e in range(strong):
            product[d, e] = 0.0
            for q in range(len(items.sign)):
                product[d, e] += items.pin[q, d] * loading[0, q, e]
    value += invert(product, strong, inverse)
    for q in range(len(items.sign)):
        for d in range(strong):
            for e in range(strong):
                loading[1, q, e] += items.pin[q, d] * inverse[e, d]
    return value


def forward_standardise(items: Items, within: Node) -> float:
    """From beta and alpha to b and c. The Jacobian undoes the one in `prior`."""
    value = 0.0
    for q in range(len(items.sign)):
        b, cuts = items.loading[0, q], items.cuts[0, items.cut_start[q] : items.cut_start[q + 1]]
        slack = items.slack[0, q] = 1 / (1 + quadratic(within[0], b))
        for values in (b, cuts):
            for k in range(len(values)):
                values[k] *= math.sqrt(slack)
        value += (items.n_free[q] + len(cuts) + 2) / 2 * math.log(slack)
    return value


def backward_standardise(items: Items, within: Node) -> None:
    for q in range(len(items.sign)):
        first, stop, slack = items.cut_start[q], items.cut_start[q + 1], items.slack[0, q]
        by_log_slack = slack * items.slack[1, q] + (items.n_free[q] + stop - first + 2) / 2
        for node in (items.loading[:, q], items.cuts[:, first:stop]):
            for k in range(node.shape[1]):
                by_log_slack += node[0, k] * node[1, k] / 2
        _quadratic_backward(within, items.loading[0, q], -by_log_slack, items.loading[1, q])
        for node in (items.loading[:, q], items.cuts[:, first:stop]):
            for k in range(node.shape[1]):
                node[1, k] *= math.sqrt(slack)


@kernel
def _soft_maximum(within: Within) -> tuple[float, float]:
    """M, and the mean of the terms under it, each weighted by exp(term - M)."""
    largest = 0.0
    for q in range(len(within.reach)):
        within.reach[q] = quadratic(within.raw[0], within.unsquashed[q])
        largest = max(largest, within.reach[q] * (1 - within.squashed[q]))
    total, mean = math.exp(-largest), 0.0
    for q in range(len(within.reach)):
        weight = 0.0 if within.squashed[q] else math.exp(within.reach[q] - largest)
        total += weight
        mean += weight * within.reach[q]
    return largest + math.log(total), mean / total


def forward_within(within: Within, items: Items) -> float:
    """Set Sigma and 1 - r, and squash the loose items' loadings.

    Shrinking Sigma's n entries has the Jacobian (1 + M)^-(n + 1) (1 + M - mean). With
    h^2 = 1 + (u' Sigma u)^2, squashing an item's D loadings has the Jacobian h^-(D / 2 + 2).
    """
    n_items, n_dims = within.unsquashed.shape
    for q in range(n_items):
        for d in range(n_dims):
            within.unsquashed[q, d] = items.loading[0, q, d]
    largest, mean = _soft_maximum(within)
    for d in range(n_dims):
        for e in range(n_dims):
            within.value[0, d, e] = within.raw[0, d, e] / (1 + largest)
    value = -(n_dims * (n_dims + 1) / 2 + 1) * math.log1p(largest) + math.log1p(largest - mean)
    for q in range(n_items):
        reach = quadratic(within.value[0], within.unsquashed[q])
        items.slack[0, q] = 1 - reach
        if within.squashed[q]:
            h = math.sqrt(1 + reach * reach)
            items.slack[0, q] = 1 / (h * (h + reach))
            value -= (items.n_free[q] / 2 + 2) * math.log(h)
            for d in range(n_dims):
                items.loading[0, q, d] /= math.sqrt(h)
    return value


def backward_within(within: Within, items: Items) -> None:
    n_items, n_dims = within.unsquashed.shape
    for q in range(n_items):
        u, slope, by_reach = within.unsquashed[q], items.loading[1, q], -items.slack[1, q]
        if within.squashed[q]:
            reach = quadratic(within.value[0], u)
            h = math.sqrt(1 + reach * reach)
            by_log_h = -(items.n_free[q] / 2 + 2)
            for d in range(n_dims):
                slope[d] /= math.sqrt(h)
                by_log_h -= 0.5 * slope[d] * u[d]
            by_reach = (by_reach / h + by_log_h * reach) / (h * h)
        _quadratic_backward(within.value, u, by_reach, slope)
    largest, mean = _soft_maximum(within)
    by_largest = -(n_dims * (n_dims + 1) / 2 + 1)
    for d in range(n_dims):
        for e in range(n_dims):
            by_largest -= within.value[1, d, e] * within.value[0, d, e]
            within.raw[1, d, e] += within.value[1, d, e] / (1 + largest)
    for q in range(n_items):
        if not within.squashed[q]:
            by_reach = by_largest / (1 + largest) - (within.reach[q] - mean) / (1 + largest - mean)
            by_reach *= math.exp(within.reach[q] - largest)
            _quadratic_backward(within.raw, within.unsquashed[q], by_reach, items.loading[1, q])
