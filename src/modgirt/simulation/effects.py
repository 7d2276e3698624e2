"""True item bias, drift, spread and cell noise, constrained as they are in a fit."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from modgirt.priors import Priors
from modgirt.simulation.scenario import Scenario, numbered

Floats = NDArray[np.float64]


def effects(
    scenario: Scenario, asked: NDArray[np.bool_], loading: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, xr.Dataset]:
    """Each (period, group, item) cell's shift and log scale, and the labelled effects."""
    shift, log_scale = np.zeros(scenario.shape), np.zeros(scenario.shape)
    bias, spread, parts = [], [], []
    for variable in scenario.item_bias:
        level = scenario.levels[variable]
        seen = np.zeros((scenario.groups[variable], len(loading)), dtype=bool)
        np.logical_or.at(seen, level, asked.any(axis=0))
        shifts, scales = (
            rng.normal(0, sd, seen.shape) * seen
            for sd in (scenario.item_shift_sd, scenario.item_scale_sd)
        )
        shifts = _off_loadings(shifts, seen, loading)
        shift += shifts[level]
        log_scale += scales[level]
        rows, columns = np.nonzero(seen)
        names = numbered(variable, len(seen))[rows]
        labels = {
            "bias": scenario.item_names[columns] + f", {variable} = " + names,
            "bias_variable": ("bias", np.full(len(rows), variable)),
            "bias_level": ("bias", names),
            "bias_item": ("bias", scenario.item_names[columns]),
        }
        values = {"item_shift": ("bias", shifts[seen]), "item_log_scale": ("bias", scales[seen])}
        bias.append(xr.Dataset(values, labels))
    for variable in scenario.spread:
        by_level = rng.normal(0, scenario.spread_sd, scenario.groups[variable])
        by_level -= by_level.mean()
        log_scale += by_level[scenario.levels[variable], None]
        names = numbered(variable, len(by_level))
        labels = {
            "spread": f"{variable} = " + names,
            "spread_variable": ("spread", np.full(len(by_level), variable)),
            "spread_level": ("spread", names),
        }
        spread.append(xr.Dataset({"log_spread": ("spread", by_level)}, labels))
    if scenario.item_drift_sd:
        drift = _drift(scenario.item_drift_sd, asked.any(axis=1), loading, rng)
        shift += drift[:, None]
        parts.append(xr.Dataset({"item_drift": (("period", "item"), drift)}))
    if scenario.cell_shift_sd or scenario.cell_scale_sd:
        parts.append(noise := _noise(scenario, asked, rng))
        shift[asked] += noise["cell_shift"].values
        log_scale[asked] += noise["cell_log_scale"].values
    parts += [xr.concat(part, dim) for dim, part in [("bias", bias), ("spread", spread)] if part]
    return shift, log_scale, xr.merge(parts)


def _noise(scenario: Scenario, asked: NDArray[np.bool_], rng: np.random.Generator) -> xr.Dataset:
    period, group, item = np.nonzero(asked)
    labels = scenario.item_names[item] + ", " + np.array(scenario.group_names)[group]
    if scenario.periods:
        labels = labels + ", " + scenario.years[period].astype(str)
    sds = {"cell_shift": scenario.cell_shift_sd, "cell_log_scale": scenario.cell_scale_sd}
    values = {name: sd * rng.standard_t(Priors().tails, len(item)) for name, sd in sds.items()}
    return xr.Dataset({name: ("noise", v) for name, v in values.items()}, {"noise": labels})


def _drift(
    sd: float, asked: NDArray[np.bool_], loading: Floats, rng: np.random.Generator
) -> Floats:
    so_far = asked.cumsum(axis=0)
    live = (so_far[:-1] > 0) & (so_far[:-1] < so_far[-1])
    steps = _off_loadings(rng.normal(0, sd, live.shape) * live, live, loading)
    path = np.vstack([np.zeros(len(loading)), steps.cumsum(axis=0)])
    return path - path.mean(axis=0, where=asked)


def _off_loadings(values: Floats, seen: NDArray[np.bool_], loading: Floats) -> Floats:
    """Take from each row what a change of ideal point could do to its seen items."""
    ridge = loading.T @ loading / len(loading)
    result = np.zeros_like(values)
    for row, items in enumerate(seen):
        b, x = loading[items], values[row, items]
        result[row, items] = x - b @ np.linalg.pinv(b.T @ b + ridge) @ (b.T @ x)
    return result
