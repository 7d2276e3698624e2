"""True parameters of groups and items, in the frame that a fit reports."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from modgirt.errors import ModgirtError
from modgirt.simulation.scenario import Scenario

Parameters = dict[str, Any]


def group_parameters(
    scenario: Scenario, surveyed: NDArray[np.bool_], rng: np.random.Generator
) -> tuple[Parameters, NDArray[np.float64]]:
    """Ideal points with their hierarchical parts, and the groups' attribute ``x``.

    Over the surveyed group-periods the ideal points have mean zero and covariance exactly the
    identity, or exactly the confirmatory correlation matrix.
    """
    n_periods, n_groups, _ = scenario.shape
    n_dims = scenario.n_dims
    if surveyed.sum() <= n_dims:
        raise ModgirtError("Too few group-periods are surveyed: lower empty= or add groups=.")

    def walk(sd: float) -> NDArray[np.float64]:
        steps = rng.normal(0, sd, (n_periods, n_dims))
        return steps.cumsum(axis=0) - steps[0]

    residual = rng.standard_normal((n_periods, n_groups, n_dims))
    for t in range(1, n_periods):
        residual[t] = scenario.lag * residual[t - 1] + scenario.innovation_sd * residual[t]
    x = rng.standard_normal(n_groups)
    x -= x.mean()
    trend = walk(scenario.trend_sd)
    coefficient = (scenario.coefficient or 0.0) + walk(scenario.coefficient_step_sd)
    raw = residual + trend[:, None] + x[:, None] * coefficient[:, None]
    for level in scenario.levels.values():
        raw += rng.normal(0, scenario.effect_sd, (level.max() + 1, n_dims))[level]

    origin = raw[surveyed].mean(axis=0)
    target = np.where(np.eye(n_dims, dtype=bool), 1.0, scenario.correlation)
    frame = _power(np.atleast_2d(np.cov(raw[surveyed].T)), -0.5) @ _power(target, 0.5)
    truth: Parameters = {"ideal_point": (raw - origin) @ frame}
    if scenario.periods:
        truth["innovation_cov"] = scenario.innovation_sd**2 * frame.T @ frame
    if scenario.hierarchical:
        truth |= {"period_effect": (trend - origin) @ frame, "residual_cov": frame.T @ frame}
    if scenario.hierarchical and scenario.periods:
        truth |= {"lag": scenario.lag, "trend_sd": scenario.trend_sd}
    if scenario.coefficient is not None:
        by_period = (coefficient @ frame)[:, None]
        truth["coefficient"] = by_period if scenario.coefficient_step_sd else by_period[0]
    return truth, x


def item_parameters(scenario: Scenario, rng: np.random.Generator) -> Parameters:
    """Slopes and thresholds, both raw and standardised."""
    main = np.eye(scenario.n_dims)[scenario.home]
    beta = scenario.discrimination * main + rng.normal(0, scenario.discrimination_sd, main.shape)
    if scenario.confirmatory:
        beta = np.where(main == 1, np.abs(beta), 0.0)
    total_sd = np.sqrt(1 + scenario.within_sd**2 * (beta**2).sum(axis=1))
    # Equal shares for the average person keep every answer in use, however many there are.
    spacing = np.concatenate([ndtri(np.arange(1, k) / k) for k in scenario.n_answers])
    item = np.repeat(np.arange(len(beta)), scenario.n_answers - 1)
    alpha = spacing * total_sd[item] + rng.normal(0, scenario.threshold_sd, len(beta))[item]
    return {
        "discrimination": beta,
        "threshold": alpha,
        "loading": beta / total_sd[:, None],
        "cutpoint": alpha / total_sd[item],
        "within_cov": scenario.within_sd**2 * np.eye(scenario.n_dims),
    }


def _power(matrix: NDArray[np.float64], exponent: float) -> NDArray[np.float64]:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values**exponent) @ vectors.T
