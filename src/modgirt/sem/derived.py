"""Standardised and defined quantities, from the draws of a model's parameters."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from modgirt.sem import definitions
from modgirt.sem.moments import factor_moments
from modgirt.sem.priors import Link
from modgirt.sem.structure import Structure

type Arrays = dict[str, NDArray[Any]]

DIMS: dict[str, tuple[str, ...]] = {
    "path": ("term",),
    "path_std": ("term",),
    "loading": ("indicator",),
    "loading_std": ("indicator",),
    "threshold": ("cut",),
    "correlation": ("pair",),
    "log_variance": ("variance_term",),
    "r_squared": ("outcome",),
    "factor_mean": ("factor",),
    "factor_sd": ("factor",),
    "loading_mean": (),
    "loading_sd": (),
    "defined": ("definition",),
    "score": ("person", "factor"),
}
_RESIDUAL_VARIANCE = {"probit": 1.0, "logit": np.pi**2 / 3}


def column_moments(structure: Structure, weights: NDArray[Any]) -> dict[str, dict[str, float]]:
    """The weighted mean and standard deviation of each covariate's column."""
    moments = {}
    for name in structure.columns:
        values = structure.columns[name].to_numpy()
        mean = np.average(values, weights=weights)
        sd = np.sqrt(np.average((values - mean) ** 2, weights=weights))
        moments[name] = {"mean": float(mean), "sd": float(sd)}
    return moments


def derive(structure: Structure, link: Link, weights: NDArray[Any], draws: Arrays) -> Arrays:
    """The quantities that follow from each draw's parameters, all as (draw, ...).

    A product is standardised by its variables' standard deviations, not by its own.
    """
    mean, covariance, residual = factor_moments(
        structure, draws["path"], draws["log_variance"], draws["correlation"], weights
    )
    variance = covariance.diagonal(axis1=1, axis2=2)
    factor_sd = np.sqrt(variance)
    sd: dict[str, Any] = {name: m["sd"] for name, m in column_moments(structure, weights).items()}
    sd |= dict(zip(structure.factors, factor_sd.T, strict=True))
    path_std = np.array(draws["path"])
    for term, statement in enumerate(structure.paths.statements):
        path_std[:, term] /= sd[statement.left]
        for name in statement.right:
            path_std[:, term] *= sd[name]

    loading, factor = draws["loading"], structure.loadings.factor
    loading_std = loading * factor_sd[:, factor]
    for item in range(len(structure.diagram.items)):
        own = np.flatnonzero(structure.loading_item == item)
        block = covariance[:, factor[own][:, None], factor[own]]
        explained = np.einsum("si,sij,sj->s", loading[:, own], block, loading[:, own])
        loading_std[:, own] /= np.sqrt(explained + _RESIDUAL_VARIANCE[link])[:, None]

    labelled = {
        # A label on `f ~~ f` means the variance, which is stored as its logarithm.
        s.label: np.exp(value) if s.right == (s.left,) else value
        for name, table in structure.tables.items()
        for s, value in zip(table.statements, draws[name].T, strict=True)
        if s.label
    }
    defined = definitions.evaluate(structure.diagram.definitions, labelled).values()
    return {
        "path_std": path_std,
        "loading_std": loading_std,
        "r_squared": (1 - residual / variance)[:, np.unique(structure.paths.factor)],
        "factor_mean": mean,
        "factor_sd": factor_sd,
        "defined": np.array([np.broadcast_to(value, len(mean)) for value in defined]).T,
    }


def labels(structure: Structure, answers: dict[str, Any], people: Any) -> dict[str, Any]:
    """The coordinates of an SEM's variables. ``answers`` has each item's, lowest first."""
    loadings = structure.loadings.statements
    cuts = [(item, str(answer)) for item, scale in answers.items() for answer in scale[:-1]]
    return {
        "term": structure.paths.names,
        "indicator": structure.loadings.names,
        "indicator_factor": ("indicator", [loading.left for loading in loadings]),
        "indicator_item": ("indicator", [loading.right[0] for loading in loadings]),
        "cut": [f"{item} > {answer}" for item, answer in cuts],
        "cut_item": ("cut", [item for item, _ in cuts]),
        "cut_answer": ("cut", [answer for _, answer in cuts]),
        "pair": structure.correlations.names,
        "variance_term": [
            f"log_var({s.left})" if s.right == (s.left,) else s.name
            for s in structure.variances.statements
        ],
        "outcome": [structure.factors[d] for d in np.unique(structure.paths.factor)],
        "factor": list(structure.factors),
        "definition": list(structure.diagram.definitions),
        "person": people,
    }


def labelled(values: Arrays, coordinates: dict[str, Any], leading: tuple[str, ...]) -> xr.Dataset:
    """The variables that the model has, with their labels."""
    dataset = xr.Dataset(
        {
            name: ((*leading, *dims), values[name])
            for name, dims in DIMS.items()
            if name in values and values[name].size
        }
    )
    along = {name: c[0] if isinstance(c, tuple) else name for name, c in coordinates.items()}
    return dataset.assign_coords({n: c for n, c in coordinates.items() if along[n] in dataset.dims})
