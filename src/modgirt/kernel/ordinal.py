"""The log-likelihood of ordered answers, with its gradient, as a few vectorised passes.

An answer's probability is F(upper) - F(lower). It is taken as a difference of signed tails
(F(z) below zero, F(z) - 1 above), which keeps its accuracy where a difference of F loses it.
"""

import math

import numpy as np

from modgirt.kernel.compiling import Floats, inline, kernel
from modgirt.kernel.special import MILLS_RANGE, NORMAL_PEAK, exp, log, log_rising, mills

# A bound this far out stands for infinity.
ENDLESS = 1e30
# Rows of the scratch array that `intervals` needs.
WORK_ROWS = 3

_LOGISTIC_RANGE = 500.0
_EMPTY_TAIL = 1e-230
# Smaller probabilities are worked out one at a time, in log space.
_FAR = 1e-180


@inline
def _normal_tails(z: Floats, tail: Floats, density: Floats) -> None:
    for i in range(len(z)):
        x = min(abs(z[i]), MILLS_RANGE)
        height = NORMAL_PEAK * exp(-0.5 * x * x)
        density[i] = height
        tail[i] = math.copysign(height * mills(x), -z[i])


@inline
def _logistic_tails(z: Floats, tail: Floats, density: Floats) -> None:
    for i in range(len(z)):
        odds = exp(-min(abs(z[i]), _LOGISTIC_RANGE))
        share = 1 / (1 + odds)
        density[i] = odds * share * share
        tail[i] = math.copysign(odds * share, -z[i])


@inline
def _probability(lower: float, upper: float) -> float:
    return (upper - lower) + (1.0 if (lower > 0) & (upper < 0) else 0.0)


@inline
def _multinomial(lower: Floats, upper: Floats, counts: Floats, slope: Floats) -> tuple[float, int]:
    value, far = 0.0, 0
    for i in range(len(counts)):
        p = _probability(lower[i], upper[i])
        near = p > _FAR
        far += not near
        p, n = (p if near else 1.0), (counts[i] if near else 0.0)
        value += n * log(p)
        slope[i] = n / p
    return value, far


@inline
def _dirichlet(
    lower: Floats, upper: Floats, counts: Floats, slope: Floats, concentration: float
) -> tuple[float, int, float]:
    value, far, pull = 0.0, 0, 0.0
    for i in range(len(counts)):
        p = _probability(lower[i], upper[i])
        near = p > _FAR
        far += not near
        p, n = (p if near else 1.0), (counts[i] if near else 0.0)
        term, change = log_rising(concentration * p, n)
        value += term
        pull += p * change
        slope[i] = concentration * change
    return value, far, pull


@inline
def _log_tail(x: float, logit: bool) -> tuple[float, float]:
    """log F(-x) and the hazard f(x) / F(-x), for any x from zero up."""
    if logit:
        return -x - math.log1p(math.exp(-x)), 1 / (1 + math.exp(-x))
    hazard = 1 / mills(x) if x < MILLS_RANGE else x + 1 / (x + 2 / (x + 3 / (x + 4 / (x + 5 / x))))
    return math.log(NORMAL_PEAK / hazard) - 0.5 * x * x, hazard


@kernel
def _far_interval(lower: float, upper: float, logit: bool) -> tuple[float, float, float]:
    """The log probability of an interval in one tail, and its derivatives in both bounds."""
    mirrored = upper < 0
    inner, outer = (-upper, -lower) if mirrored else (lower, upper)
    log_inner, inner_hazard = _log_tail(inner, logit)
    log_outer, outer_hazard = _log_tail(outer, logit)
    kept = -math.expm1(log_outer - log_inner)
    value = log_inner + math.log(kept)
    inward, outward = -inner_hazard / kept, outer_hazard * (1 - kept) / kept
    return (value, -outward, -inward) if mirrored else (value, inward, outward)


@kernel
def intervals(
    z: Floats, counts: Floats, edge: int, concentration: float, logit: bool, work: Floats
) -> tuple[float, float]:
    """Sum the log-likelihood of counts in intervals, and leave its gradient in ``work[0]``.

    With ``n = len(z) - len(counts)``, count j falls between ``z[j]`` and ``z[j + n]``. So n cells
    of K answers are K + 1 rows of n bounds, and n single answers are two rows. The first and last
    ``edge`` bounds are -ENDLESS and ENDLESS, and cost nothing. ``work`` is (WORK_ROWS, len(z) or
    more).

    A concentration of zero gives the multinomial's sum of count * log(p). Otherwise the terms are
    the Dirichlet-multinomial's, without those of the cells' totals, and the second result is
    their derivative in the concentration.
    """
    size, m = len(z), len(counts)
    n = size - m
    gradient, tail, slope = work[0, :size], work[1, :size], work[2, :m]
    for i in range(edge):
        tail[i], tail[size - 1 - i] = _EMPTY_TAIL, -_EMPTY_TAIL
        gradient[i] = gradient[size - 1 - i] = 0.0
    inner = slice(edge, size - edge)
    if logit:
        _logistic_tails(z[inner], tail[inner], gradient[inner])
    else:
        _normal_tails(z[inner], tail[inner], gradient[inner])

    if concentration > 0:
        value, far, pull = _dirichlet(tail[:m], tail[n:], counts, slope, concentration)
    else:
        (value, far), pull = _multinomial(tail[:m], tail[n:], counts, slope), 0.0

    between, above, last, top = gradient[n:m], slope[n:], gradient[m:], slope[m - n :]
    for i in range(len(between)):
        between[i] *= slope[i] - above[i]
    for i in range(n - edge):
        gradient[i] *= -slope[i]
        last[i] *= top[i]

    for j in range(m if far else 0):
        if counts[j] > 0 and not _probability(tail[j], tail[j + n]) > _FAR:
            log_p, by_lower, by_upper = _far_interval(z[j], z[j + n], logit)
            weight = counts[j]
            if concentration > 0:  # Gamma(a + n) / Gamma(a) tends to a Gamma(n).
                value += np.log(concentration) + math.lgamma(weight)
                pull += 1 / concentration
                weight = 1.0
            value += weight * log_p
            gradient[j] += weight * by_lower
            gradient[j + n] += weight * by_upper
    return value, pull
