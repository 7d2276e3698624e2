"""Read the posterior's named variables off the tape, in the working frame."""

import numpy as np

from modgirt.density.field import by_period
from modgirt.density.tape import Tape
from modgirt.kernel.compiling import Floats
from modgirt.specification import LEAST_DISPERSION, MOST_SHARE, Specification

_SINGLE_SDS = {"item_drift_sd", "cell_shift_sd", "cell_scale_sd", "trend_sd", "coefficient_step_sd"}


def read_variables(spec: Specification, tape: Tape, slots: dict[str, int]) -> dict[str, Floats]:
    """One draw of each variable that the options call for, but for beta and alpha."""
    nodes, n_dims = tape.nodes, spec.n_dims
    drawn = {name: nodes[name][0] for name in nodes.keys() & {"loading", "cutpoint", "within_cov"}}
    drawn["ideal_point"] = by_period(nodes["ideal_point"][0], n_dims)
    if spec.survey.n_periods > 1:
        drawn["innovation_cov"] = nodes["innovation_cov"][0]
    sds: dict[str, list[float]] = {}
    for name, sd in zip(slots, np.exp(nodes["log_sd"][0]).tolist(), strict=True):
        sds.setdefault(name.partition(" ")[0], []).append(sd)
    for name in sds.keys() & {"item_shift_sd", "item_scale_sd", "spread_sd", "effect_sd"}:
        drawn[name] = np.array(sds[name])
    for name in sds.keys() & _SINGLE_SDS:
        drawn[name] = np.array(sds[name][0])
    if spec.overdispersion:
        drawn["concentration"] = np.array(1 / (sds["dispersion"][0] ** 2 + LEAST_DISPERSION))
    if spec.layered:
        root, offset = nodes["within_root"][0], nodes["sample_mean"][0] - nodes["ideal_point"][0]
        largest = np.square(drawn["loading"] @ root).sum(axis=1).max()
        drawn["within_cov"] = root @ root.T * (MOST_SHARE / max(largest, MOST_SHARE))
        drawn["sample_offset"] = by_period(offset, n_dims)
    by = {"item_shift": spec.item_bias, "item_log_scale": spec.item_bias, "log_spread": spec.spread}
    for name, variables in by.items():
        if variables:
            drawn[name] = np.concatenate([nodes[f"{name} {k}"][0] for k in range(len(variables))])
    for name in nodes.keys() & {"item_drift", "cell_shift", "cell_log_scale"}:
        drawn[name] = nodes[name][0]
    if spec.predictors is not None:
        evolving, constant = (by_period(nodes[n][0], n_dims) for n in ("evolving", "constant"))
        drawn["period_effect"] = (evolving if evolving.size else constant)[:, 0]
        drawn["residual_cov"] = nodes["residual_cov"][0]
        if spec.survey.n_periods > 1:
            drawn["lag"] = nodes["lag"][0, 0]
        if n_predictors := len(spec.predictors.names):
            effects = evolving if "coefficient_step_sd" in slots else constant[0]
            drawn["coefficient"] = effects[..., -n_predictors:, :] / spec.predictors.scale[:, None]
    return drawn


def unstandardised(spec: Specification, draws: dict[str, Floats]) -> dict[str, Floats]:
    """The paper's beta and alpha, for all draws at once."""
    loading = draws["loading"]
    slack = 1 - np.sum(loading @ draws["within_cov"] * loading, axis=-1)
    scale = np.maximum(slack, np.finfo(slack.dtype).eps) ** -0.5
    by_cut = np.repeat(scale, spec.survey.n_answers - 1, axis=-1)
    return {"discrimination": loading * scale[..., None], "threshold": draws["cutpoint"] * by_cut}
