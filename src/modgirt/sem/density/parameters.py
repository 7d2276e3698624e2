"""Coefficients, thresholds and correlations from the working vector, and the way back.

Each ``build_`` function returns a log prior with its Jacobian. Each ``pull_back_`` function adds
their derivatives to those of the rest of the density.
"""

import math

from modgirt.kernel.compiling import Floats, inline, kernel
from modgirt.sem.density.blend import blend, unblend
from modgirt.sem.density.layout import Frame, Parameters, State


@inline
def _exponent(frame: Frame, log_scale: Floats, j: int) -> float:
    total = 0.0
    for d in range(frame.power.shape[1]):
        total += frame.power[j, d] * log_scale[d]
    return total


@kernel
def build_coefficients(
    working: Floats, hyper: Floats, log_scale: Floats, model: Parameters, frame: Frame, state: State
) -> float:
    """Loadings, paths and effects on variances. Scaling one by exp(x) has the Jacobian x."""
    total, pooled = 0.0, len(frame.loading_information)
    for k in range(len(hyper)):
        total += hyper[k] - 0.5 * (math.exp(hyper[k]) / model.hyper_scale[k]) ** 2
    for j in range(len(working)):
        if j < pooled:
            information, evidence = frame.loading_information[j], frame.loading_evidence[j]
            state.free[j], _, _, density = blend(
                working[j], math.exp(hyper[0]), math.exp(hyper[1]), information, evidence, 1.0
            )
        else:
            exponent = _exponent(frame, log_scale, j)
            state.free[j] = working[j] * math.exp(exponent)
            density = exponent - 0.5 * (state.free[j] / model.sd[j]) ** 2
        total += density
    for j in range(len(model.slot)):
        state.coefficient[j] = model.fixed[j] if model.slot[j] < 0 else state.free[model.slot[j]]
    return total


@kernel
def pull_back_coefficients(
    working: Floats,
    hyper: Floats,
    log_scale: Floats,
    gradient: Floats,
    by_hyper: Floats,
    by_log_scale: Floats,
    model: Parameters,
    frame: Frame,
    state: State,
) -> None:
    for j in range(len(working)):
        state.by_free[j] = 0.0
    for j in range(len(model.slot)):
        if model.slot[j] >= 0:
            state.by_free[model.slot[j]] += state.by_coefficient[j]
    for k in range(len(hyper)):
        by_hyper[k] = 1 - (math.exp(hyper[k]) / model.hyper_scale[k]) ** 2
    for j in range(len(working)):
        if j < len(frame.loading_information):
            mean, sd = math.exp(hyper[0]), math.exp(hyper[1])
            spread = 1 / math.sqrt(1 / (sd * sd) + frame.loading_information[j])
            gradient[j], by_mean, by_log_sd, _, _ = unblend(
                working[j], mean, sd, spread, state.free[j], 1.0, state.by_free[j], 0.0
            )
            by_hyper[0] += by_mean * mean
            by_hyper[1] += by_log_sd
        else:
            by_free = state.by_free[j] - state.free[j] / model.sd[j] ** 2
            gradient[j] = by_free * math.exp(_exponent(frame, log_scale, j))
            for d in range(frame.power.shape[1]):
                by_log_scale[d] += frame.power[j, d] * (1 + by_free * state.free[j])


@kernel
def build_thresholds(
    working: Floats, shift: Floats, model: Parameters, frame: Frame, state: State
) -> float:
    """Each item's thresholds from a location and log gaps, whose sum is the Jacobian.

    A factor's shift moves the locations of its items against the scores.
    """
    total, threshold = 0.0, state.threshold
    for item in range(len(model.first_cut) - 1):
        first, last = model.first_cut[item], model.first_cut[item + 1]
        location, threshold[first] = working[first], 0.0
        for d in range(frame.loadings.shape[1]):
            location -= frame.loadings[item, d] * shift[d]
        for k in range(first + 1, last):
            threshold[k] = threshold[k - 1] + math.exp(working[k])
            location -= model.cut_share[k] * threshold[k]
            total += working[k]
        for k in range(first, last):
            threshold[k] += location
            total -= 0.5 * (threshold[k] / model.threshold_sd) ** 2
    return total


@kernel
def pull_back_thresholds(
    working: Floats,
    gradient: Floats,
    by_shift: Floats,
    model: Parameters,
    frame: Frame,
    state: State,
) -> None:
    by_threshold = state.by_threshold
    for item in range(len(model.first_cut) - 1):
        first, last = model.first_cut[item], model.first_cut[item + 1]
        by_location = above = 0.0
        for k in range(first, last):
            by_threshold[k] -= state.threshold[k] / model.threshold_sd**2
            by_location += by_threshold[k]
        for k in range(last - 1, first, -1):
            above += by_threshold[k] - model.cut_share[k] * by_location
            gradient[k] = 1 + above * math.exp(working[k])
        gradient[first] = by_location
        for d in range(frame.loadings.shape[1]):
            by_shift[d] -= frame.loadings[item, d] * by_location


@kernel
def build_root(working: Floats, model: Parameters, state: State) -> float:
    """The correlations' Cholesky factor, as in ``Structure.correlations_from``.

    A Beta(b, b) partial correlation r = tanh(x) has, with its Jacobian, b log(1 - r^2).
    """
    total, root = 0.0, state.root
    for i in range(len(root)):
        left = 1.0
        for j in range(i):
            slot = model.pair_slot[i, j]
            if slot >= 0:
                partial = math.tanh(working[slot])
                root[i, j] = partial * math.sqrt(left)
                total += model.shape[slot] * math.log(1 - partial * partial)
            else:
                rest = model.pair_fixed[i, j]
                for k in range(j):
                    rest -= root[i, k] * root[j, k]
                root[i, j] = rest / root[j, j]
            left -= root[i, j] * root[i, j]
        root[i, i] = math.sqrt(left)
    return total


@kernel
def pull_back_root(working: Floats, gradient: Floats, model: Parameters, state: State) -> None:
    root, by_root = state.root, state.by_root
    for i in range(len(root) - 1, 0, -1):
        left, by_left = root[i, i] * root[i, i], 0.5 * by_root[i, i] / root[i, i]
        for j in range(i - 1, -1, -1):
            left += root[i, j] * root[i, j]
            by_entry = by_root[i, j] - 2 * root[i, j] * by_left
            slot = model.pair_slot[i, j]
            if slot >= 0:
                partial = math.tanh(working[slot])
                gradient[slot] = by_entry * math.sqrt(left) * (1 - partial * partial)
                gradient[slot] -= 2 * model.shape[slot] * partial
                by_left += 0.5 * by_entry * root[i, j] / left
            else:
                by_rest = by_entry / root[j, j]
                by_root[j, j] -= by_rest * root[i, j]
                for k in range(j):
                    by_root[i, k] -= by_rest * root[j, k]
                    by_root[j, k] -= by_rest * root[i, k]
