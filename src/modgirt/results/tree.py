"""Label a sampler's draws and put beside them all that later steps need."""

import platform
import sys
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from modgirt.record import SAMPLE, label_digest, metadata, with_metadata
from modgirt.specification import Specification
from modgirt.survey.table import Survey

__all__ = ["DIMS", "assemble", "group_table", "library_versions", "metadata", "with_metadata"]

_SQUARE = ("dimension", "dimension_2")
DIMS: dict[str, tuple[str, ...]] = {
    "ideal_point": ("period", "group", "dimension"),
    "loading": ("item", "dimension"),
    "cutpoint": ("cut",),
    "discrimination": ("item", "dimension"),
    "threshold": ("cut",),
    "within_cov": _SQUARE,
    "innovation_cov": _SQUARE,
    "concentration": (),
    "sample_offset": ("period", "group", "dimension"),
    "item_shift": ("bias",),
    "item_log_scale": ("bias",),
    "item_shift_sd": ("bias_by",),
    "item_scale_sd": ("bias_by",),
    "item_drift": ("period", "item"),
    "item_drift_sd": (),
    "log_spread": ("spread",),
    "spread_sd": ("spread_by",),
    "cell_shift": ("noise",),
    "cell_log_scale": ("noise",),
    "cell_shift_sd": (),
    "cell_scale_sd": (),
    "period_effect": ("period", "dimension"),
    "coefficient": ("period", "predictor", "dimension"),
    "residual_cov": _SQUARE,
    "lag": (),
    "effect_sd": ("effect",),
    "trend_sd": (),
    "coefficient_step_sd": (),
}
# A grouping variable with one of these names has the coordinate "group_<name>" instead.
_TAKEN = {
    *SAMPLE,
    *DIMS,
    *(dim for dims in DIMS.values() for dim in dims),
    *("interpolated", "item_label", "item_domain", "cut_item", "cut_answer", "domain", "row"),
    *("bias_variable", "bias_level", "bias_item", "spread_variable", "spread_level", "answer"),
    *("cell", "count", "respondents", "surveyed", "population", "overlap", "communality"),
    *("noise_item", "noise_group", "noise_period"),
    *("response", "n", "observed", "p_value"),
    *("free", "sign", "probability", "mean", "sd", "lower", "upper", "r_hat", "ess_bulk"),
}


def assemble(
    specification: Specification,
    draws: Mapping[str, NDArray[Any]],
    stats: Mapping[str, NDArray[Any]],
    run: Mapping[str, Any],
) -> xr.DataTree:
    """The labelled tree of a fit, not yet identified. Arrays are shared, not copied."""
    survey = specification.survey
    n_chains, n_draws = draws["ideal_point"].shape[:2]
    labels = _labels(specification).assign_coords(
        chain=np.arange(n_chains), draw=np.arange(n_draws)
    )
    posterior = {
        name: ((*SAMPLE, *dims), draws[name]) for name, dims in DIMS.items() if name in draws
    }
    predictors = specification.predictors
    if "coefficient" in draws and predictors is not None and not predictors.evolving:
        values = draws["coefficient"]
        posterior["coefficient"] = (
            (*SAMPLE, "predictor", "dimension"),
            values if values.ndim == 4 else values[:, :, 0],
        )
    offered = np.arange(survey.counts.shape[1]) < survey.n_answers[survey.cell_item, None]
    groups: dict[str, Mapping[str, Any]] = {
        "posterior": posterior,
        "sample_stats": {name: (SAMPLE, values) for name, values in stats.items()},
        "observed_data": {"count": ("row", survey.counts[offered])},
        "constant_data": _constants(specification, np.nonzero(offered), draws.get("communality")),
    }
    tree = xr.DataTree.from_dict(
        {name: _labelled(variables, labels) for name, variables in groups.items() if variables}
    )
    positional = [dim for dim in ("period", "group", "item", "cut") if dim in labels.dims]
    digests = {dim: label_digest(labels[dim]) for dim in positional}
    return with_metadata(tree, _record(specification, run) | {"labels": digests})


def group_table(idata: xr.DataTree) -> pd.DataFrame:
    """The groups of a fit, with a column for each grouping variable."""
    posterior = idata["posterior"]
    names = metadata(idata)["coordinates"]
    columns = {variable: posterior[name].values for variable, name in names.items()}
    return pd.DataFrame(columns, index=pd.Index(posterior["group"].values, name="group"))


def coordinate_name(variable: str) -> str:
    """The name under which a user's variable labels results, which is its own if that can be."""
    return f"group_{variable}" if variable in _TAKEN else variable.replace("/", "_")


def library_versions() -> dict[str, str]:
    """Versions of Python and of the numerical libraries that this process has loaded."""
    names = ("modgirt", "numpy", "scipy", "pandas", "xarray", "numba", "pymc", "pytensor", "nutpie")
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    return {"python": platform.python_version()} | {n: v for n, v in found.items() if v}


def _labelled(variables: Mapping[str, Any], labels: xr.Dataset) -> xr.Dataset:
    dataset = xr.Dataset(variables)
    if "period" in dataset.dims and "period" not in labels.dims:
        dataset = dataset.squeeze("period")
    used = {name: c for name, c in labels.coords.items() if set(c.dims) <= set(dataset.dims)}
    return dataset.assign_coords({name: c.variable for name, c in used.items()})


def _array(values: Any) -> NDArray[Any]:
    """Labels as a plain array: netCDF refuses pandas' own types."""
    array = np.asarray(values)
    return np.array(array.tolist()) if array.dtype == object else array


def _coordinates(survey: Survey) -> dict[str, str]:
    return {name: coordinate_name(name) for name in survey.groups.columns}


def _labels(specification: Specification) -> xr.Dataset:
    survey = specification.survey
    names = [item.name for item in survey.items]
    cuts = [(item.name, str(answer)) for item in survey.items for answer in item.answers[:-1]]
    along: dict[str, dict[str, Any]] = {
        "group": {
            "group": [str(label) for label in survey.groups.index],
            **{name: survey.groups[column] for column, name in _coordinates(survey).items()},
        },
        "item": {
            "item": names,
            "item_label": [item.label for item in survey.items],
            "item_domain": [item.domain or "" for item in survey.items],
        },
        "cut": {
            "cut": [f"{name} > {answer}" for name, answer in cuts],
            "cut_item": [name for name, _ in cuts],
            "cut_answer": [answer for _, answer in cuts],
        },
        **{dim: {dim: specification.dimensions} for dim in _SQUARE},
    }
    if survey.periods is not None:
        along["period"] = {"period": survey.periods, "interpolated": ~survey.surveyed.any(axis=1)}
    levels = {name: specification.levels(name)[1] for name in survey.groups.columns}
    if specification.item_bias:
        by = specification.item_bias
        pairs = [
            (by[variable], str(levels[by[variable]][level]), names[item])
            for variable, level, item in specification.bias_pairs[0].to_numpy()
        ]
        along["bias_by"] = {"bias_by": by}
        along["bias"] = {
            "bias": [f"{item}, {variable} = {level}" for variable, level, item in pairs],
            **dict(
                zip(
                    ("bias_variable", "bias_level", "bias_item"),
                    zip(*pairs, strict=True),
                    strict=True,
                )
            ),
        }
    if specification.spread:
        spreads = [(name, str(level)) for name in specification.spread for level in levels[name]]
        along["spread_by"] = {"spread_by": specification.spread}
        along["spread"] = {
            "spread": [f"{name} = {level}" for name, level in spreads],
            "spread_variable": [name for name, _ in spreads],
            "spread_level": [level for _, level in spreads],
        }
    if specification.cell_noise:
        at = {"item": survey.cell_item, "group": survey.cell_group, "period": survey.cell_period}
        cells = {dim: _array(along[dim][dim])[at[dim]] for dim in at if dim in along}
        along["noise"] = {
            "noise": [", ".join(map(str, cell)) for cell in zip(*cells.values(), strict=True)],
            **{f"noise_{dim}": labels for dim, labels in cells.items()},
        }
    if specification.predictors is not None:
        along["predictor"] = {"predictor": specification.predictors.names}
        along["effect"] = {"effect": specification.predictors.batches}
    return xr.Dataset(
        coords={name: (dim, _array(v)) for dim, table in along.items() for name, v in table.items()}
    )


def _constants(
    specification: Specification, rows: tuple[NDArray[Any], ...], communality: NDArray[Any] | None
) -> dict[str, Any]:
    survey, constraints = specification.survey, specification.constraints
    overlap = survey.pairs.overlap if survey.pairs and specification.layered else None
    constants = {
        "row_cell": ("row", rows[0]),
        "row_answer": ("row", rows[1]),
        "cell_item": ("cell", survey.cell_item),
        "cell_period": ("cell", survey.cell_period),
        "cell_group": ("cell", survey.cell_group),
        "respondents": ("cell", survey.respondents),
        "surveyed": (("period", "group"), survey.surveyed),
        "population": (("period", "group"), survey.population),
        "overlap": (("period", "group"), overlap),
        "communality": ("item", communality),
        "free": (("item", "dimension"), constraints and constraints.free),
        "sign": (("item", "dimension"), constraints and constraints.sign),
    }
    return {name: entry for name, entry in constants.items() if entry[1] is not None}


def _record(specification: Specification, run: Mapping[str, Any]) -> dict[str, Any]:
    survey, predictors = specification.survey, specification.predictors
    return {
        "kind": "modgirt",
        "formula": survey.formula.text,
        "columns": survey.columns,
        "coordinates": _coordinates(survey),
        "period_rule": survey.period_rule,
        "items": [asdict(item) for item in survey.items],
        "dimensions": specification.dimensions,
        "options": {
            "overdispersion": specification.overdispersion,
            "independent_answers": specification.independent_answers,
            "layered": specification.layered,
            "item_bias": specification.item_bias,
            "item_drift": specification.item_drift,
            "spread": specification.spread,
            "cell_noise": specification.cell_noise,
            "hierarchical": predictors is not None,
            "predictors": predictors.names if predictors else (),
            "evolving": bool(predictors and predictors.evolving),
            "confirmatory": specification.constraints is not None,
        },
        "priors": asdict(specification.priors),
        "account": survey.account,
        "run": dict(run),
        "versions": library_versions(),
        "identification": None,
    }
