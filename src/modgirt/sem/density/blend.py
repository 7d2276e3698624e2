"""A normal variable, centred and scaled by its prior and a stand-in for its likelihood.

With much information this is the centred form, and with none it is the non-centred form, so
neither long scales nor short ones leave a funnel.
"""

import math

from modgirt.kernel.compiling import inline
from modgirt.kernel.special import log


@inline
def blend(
    u: float, mean: float, sd: float, information: float, evidence: float, weight: float
) -> tuple[float, float, float, float]:
    """The variable, its standardised residual, d variable / du, and the log density of u.

    The density is the weighted log prior plus the Jacobian, log(d variable / du).
    """
    inverse = 1 / sd
    spread = 1 / math.sqrt(inverse * inverse + information)
    value = (mean * inverse * inverse + evidence) * spread * spread + u * spread
    residual = (value - mean) * inverse
    return value, residual, spread, log(spread) - weight * (log(sd) + 0.5 * residual * residual)


@inline
def unblend(
    u: float,
    mean: float,
    sd: float,
    spread: float,
    value: float,
    weight: float,
    by_value: float,
    by_residual: float,
) -> tuple[float, float, float, float, float]:
    """The derivatives in u, the mean, log sd, the information and the evidence."""
    inverse, variance = 1 / sd, spread * spread
    residual = (value - mean) * inverse
    by_residual -= weight * residual
    by_value += by_residual * inverse
    by_evidence = by_value * variance
    by_information = -by_evidence * (value - 0.5 * u * spread) - 0.5 * variance
    by_mean = (by_evidence * inverse - by_residual) * inverse
    by_precision = by_information + by_evidence * mean
    by_log_sd = -weight - by_residual * residual - 2 * inverse * inverse * by_precision
    return by_value * spread, by_mean, by_log_sd, by_information, by_evidence
