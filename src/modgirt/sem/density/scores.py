"""People's scores from their innovations, one factor after another, and the way back."""

import math

from modgirt.kernel.compiling import Floats, inline, kernel
from modgirt.kernel.special import exp
from modgirt.sem.density.blend import blend, unblend
from modgirt.sem.density.layout import Frame, Regressions, State

# Keeps `exp` in its range. The prior has no mass this far out.
_WIDEST_LOG_SD = 100.0


@kernel
def _add_product(total: Floats, factor: float, a: Floats, b: Floats, c: Floats) -> None:
    for i in range(len(total)):
        total[i] += factor * a[i] * b[i] * c[i]


@kernel
def _inner(a: Floats, b: Floats, c: Floats, d: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i] * c[i] * d[i]
    return total


@inline
def _units(frame: Frame, working: Floats, d: int) -> tuple[float, float]:
    """A factor's scale and shift. ``working`` starts at the log scales."""
    n_factors = len(frame.information)
    return math.exp(working[d] * frame.active[0, d]), working[n_factors + d] * frame.active[1, d]


@kernel
def build_scores(working: Floats, model: Regressions, frame: Frame, state: State) -> float:
    """Set the scores, and return their log prior with the Jacobian.

    Given the earlier factors, a score is normal around its regression plus what their
    standardised residuals (``innovation``) carry through the correlations' Cholesky factor.
    """
    n_factors, n = frame.information.shape
    one, weight, total = state.score[n_factors], model.weight, 0.0
    for d in range(n_factors):
        mean, sd, carried = state.mean[d], state.sd[d], state.carried[d]
        for i in range(n):
            mean[i] = sd[i] = carried[i] = 0.0
        for t in range(len(model.outcome)):
            if model.outcome[t] == d:
                a, b = state.score[model.factors[t, 0]], state.score[model.factors[t, 1]]
                coefficient = state.coefficient[model.n_loadings + t]
                _add_product(mean if t < model.n_paths else sd, coefficient, model.design[t], a, b)
        for k in range(d):
            if state.root[d, k] != 0:
                _add_product(carried, state.root[d, k], state.innovation[k], one, one)
        own = state.root[d, d]
        for i in range(n):
            whole = exp(max(min(0.5 * sd[i], _WIDEST_LOG_SD), -_WIDEST_LOG_SD))
            carried[i] *= whole
            mean[i] += carried[i]
            sd[i] = whole * own

        scale, shift = _units(frame, working, d)
        u = working[2 * n_factors + d * n : 2 * n_factors + (d + 1) * n]
        information, evidence = frame.information[d], frame.evidence[d]
        score, innovation, spread = state.score[d], state.innovation[d], state.spread[d]
        for i in range(n):
            shifted = evidence[i] - information[i] * shift
            score[i], innovation[i], spread[i], density = blend(
                u[i], mean[i], sd[i], information[i] * scale * scale, shifted * scale, weight[i]
            )
            total += density
    return total


@kernel
def pull_back_scores(
    working: Floats, gradient: Floats, model: Regressions, frame: Frame, state: State
) -> None:
    """Carry ``pull`` back to the innovations, scales, shifts, regressions and Cholesky factor."""
    n_factors, n = frame.information.shape
    one, weight = state.score[n_factors], model.weight
    for d in range(n_factors):
        by_score, by_innovation, pull = state.by_score[d], state.by_innovation[d], state.pull[d]
        for i in range(n):
            by_score[i], by_innovation[i] = pull[i], 0.0
    by_mean, by_log_sd = state.rows[0], state.rows[1]
    for d in range(n_factors - 1, -1, -1):
        scale, shift = _units(frame, working, d)
        at = 2 * n_factors + d * n
        u, by_u = working[at : at + n], gradient[at : at + n]
        information, evidence = frame.information[d], frame.evidence[d]
        mean, sd, spread, score = state.mean[d], state.sd[d], state.spread[d], state.score[d]
        by_score, by_innovation = state.by_score[d], state.by_innovation[d]
        by_log_scale = by_shift = by_log_own = 0.0
        for i in range(n):
            by_u[i], by_mean[i], by_log_sd[i], by_information, by_evidence = unblend(
                u[i], mean[i], sd[i], spread[i], score[i], weight[i], by_score[i], by_innovation[i]
            )
            shifted = evidence[i] - information[i] * shift
            by_log_scale += (
                2 * by_information * information[i] * scale + by_evidence * shifted
            ) * scale
            by_shift -= by_evidence * information[i] * scale
            by_log_own += by_log_sd[i]
        gradient[d] = by_log_scale * frame.active[0, d]
        gradient[n_factors + d] = by_shift * frame.active[1, d]

        own = state.root[d, d]
        state.by_root[d, d] = by_log_own / own
        for k in range(d):
            state.by_root[d, k] = _inner(by_mean, sd, state.innovation[k], one) / own
            if state.root[d, k] != 0:
                _add_product(state.by_innovation[k], state.root[d, k] / own, by_mean, sd, one)
        _add_product(by_log_sd, 1.0, by_mean, state.carried[d], one)
        for t in range(len(model.outcome)):
            if model.outcome[t] != d:
                continue
            j, first, second = model.n_loadings + t, model.factors[t, 0], model.factors[t, 1]
            design, a, b = model.design[t], state.score[first], state.score[second]
            if t >= model.n_paths:
                state.by_coefficient[j] = 0.5 * _inner(by_log_sd, design, one, one)
                continue
            state.by_coefficient[j] = _inner(by_mean, design, a, b)
            if first < n_factors:
                _add_product(state.by_score[first], state.coefficient[j], by_mean, design, b)
            if second < n_factors:
                _add_product(state.by_score[second], state.coefficient[j], by_mean, design, a)
