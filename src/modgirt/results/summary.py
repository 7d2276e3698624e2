"""Tidy tables of posterior means and intervals."""

import warnings
from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError, ModgirtWarning, unknown
from modgirt.identification.frame import moments
from modgirt.identification.scale import standard_points
from modgirt.record import (
    SAMPLE,
    chunks,
    constant,
    group_model,
    identified_draws,
    metadata,
    stacked,
)
from modgirt.results.convergence import APPROXIMATE, is_approximate
from modgirt.results.mixing import rhat_and_ess

SIGMA_FROM_COUNTS = (
    "Counts do not identify the within-group covariance: in this fit within_cov, and the size of "
    "discrimination and threshold, come from the priors. Report loading and cutpoint instead."
)
_BY_ITEM = ("item_shift", "item_log_scale", "item_drift", "cell_shift", "cell_log_scale")
_PAIRED = {"item_bias": ", such as 'country'", "cell_noise": "True"}


def summary(
    source: xr.DataTree | xr.DataArray,
    variable: str | None = None,
    *,
    ci_prob: float = 0.9,
    diagnostics: bool = True,
) -> pd.DataFrame:
    """A table with a row for each parameter: its labels, mean, SD and interval.

    Parameters
    ----------
    source
        A fit, or an array of draws such as :func:`poststratify` and :func:`predict` return.
    variable
        A variable of the posterior: by default ``"ideal_point"``, or an SEM's ``"path"``. The
        group model also has ``"correlation"``, that of the ideal points between dimensions, and
        ``"item_bias"`` and ``"cell_noise"``, their shifts and log scales with the clearest first.
    ci_prob
        The probability of the equal-tailed interval from ``lower`` to ``upper``.
    diagnostics
        Add ``r_hat`` and ``ess_bulk``. An approximate fit has neither.

    Returns
    -------
    pandas.DataFrame
        With a column ``approximate`` if the draws come from an approximation.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> list(modgirt.summary(idata))[:7]
    ['group', 'region', 'dimension', 'mean', 'sd', 'lower', 'upper']
    """
    if variable in _PAIRED and isinstance(source, xr.DataTree):
        return _clearest(source, str(variable), ci_prob, diagnostics)
    draws = select(source, variable)
    table = tabulated(draws, ci_prob, diagnostics)
    if isinstance(source, xr.DataTree):
        posterior = source["posterior"].to_dataset()
        if draws.name == "loading" and "discrimination" in posterior:
            table["discrimination"] = stacked(posterior["discrimination"]).mean(0, float).ravel()
        if draws.name in _BY_ITEM:
            table["excludes_zero"] = (table["lower"] > 0) | (table["upper"] < 0)
        if draws.name == "item_drift":
            group_model(source, "The table of drift")
            asked = np.zeros(draws.shape[2:], bool)
            asked[constant(source, "cell_period"), constant(source, "cell_item")] = True
            table["asked"] = asked.ravel()
    return table


def select(source: xr.DataTree | xr.DataArray, variable: str | None) -> xr.DataArray:
    """The identified draws that a fit and a variable's name, or an array, stand for."""
    if isinstance(source, xr.DataArray):
        if variable not in (None, source.name):
            raise ModgirtError(f"These are draws of {source.name!r} alone. Leave out {variable!r}.")
        if not set(SAMPLE) <= set(source.dims):
            raise ModgirtError(f"Draws have the dimensions chain and draw, not {source.dims}.")
        return source.transpose(*SAMPLE, ...)
    posterior, record = identified_draws(source), metadata(source)
    grouped = record["kind"] == "modgirt"
    if variable is None:
        variable = next(name for name in ("ideal_point", "path", "loading") if name in posterior)
    valid = [*map(str, posterior.data_vars), *(["correlation"] if grouped else [])]
    if variable not in valid:
        raise unknown("variable", variable, valid)
    if grouped and variable == "within_cov" and not record["options"]["layered"]:
        warnings.warn(SIGMA_FROM_COUNTS, ModgirtWarning, stacklevel=3)
    draws = posterior[variable] if variable in posterior else _correlation(source)
    return annotated(draws.transpose(*SAMPLE, ...), source)


def annotated(draws: xr.DataArray, idata: xr.DataTree) -> xr.DataArray:
    """Draws that remember what tables made from them need to know of their fit."""
    period = (metadata(idata).get("columns") or {}).get("period")
    notes = {"approximate": APPROXIMATE if is_approximate(idata) else None, "period": period}
    return draws.assign_attrs({name: note for name, note in notes.items() if note})


def intervals(draws: xr.DataArray, ci_prob: float = 0.9) -> xr.Dataset:
    """The ``mean``, ``sd``, ``lower`` and ``upper`` of draws, computed in chunks."""
    if not isinstance(ci_prob, Real) or not 0 < float(ci_prob) < 1:
        raise ModgirtError(f"ci_prob= is a probability such as 0.9, not {ci_prob!r}.")
    template = draws.isel(chain=0, draw=0, drop=True)
    values = stacked(draws)
    n = len(values)
    values = values.reshape(n, template.size)
    rank = (n - 1) * np.array([1 - ci_prob, 1 + ci_prob]) / 2
    below, above, weight = np.floor(rank).astype(int), np.ceil(rank).astype(int), rank % 1
    result = np.empty((4, template.size))
    for part in chunks(template.size, n):
        ordered = np.array(values[:, part].T, dtype=float, order="C")
        ordered.sort(axis=1)
        result[0, part] = ordered.mean(axis=1)
        result[1, part] = ordered.std(axis=1, ddof=min(1, n - 1))
        result[2:, part] = (ordered[:, below] * (1 - weight) + ordered[:, above] * weight).T
    result[:, np.isnan(result[0])] = np.nan
    columns = zip(("mean", "sd", "lower", "upper"), result, strict=True)
    return xr.Dataset(
        {name: (template.dims, column.reshape(template.shape)) for name, column in columns},
        template.coords,
    )


def label_table(draws: xr.DataArray) -> pd.DataFrame:
    """The labels of each parameter, in the order of the flattened array."""
    template = draws.isel(chain=0, draw=0, drop=True)
    columns = {
        name: np.repeat(c.values, template.size)
        for name, c in template.coords.items()
        if not c.dims
    }
    positions = np.indices(template.shape).reshape(template.ndim, template.size)
    for dim, at in zip(template.dims, positions, strict=True):
        along = [name for name, c in template.coords.items() if c.dims == (dim,) and name != dim]
        for name in (dim, *along):
            columns[name] = template[name].values[at]
    table = pd.DataFrame(columns, index=pd.RangeIndex(template.size))
    # Without a codebook these two say nothing.
    if "item_domain" in table and not table["item_domain"].astype(bool).any():
        del table["item_domain"]
    if {"item", "item_label"} <= set(table) and table["item_label"].equals(table["item"]):
        del table["item_label"]
    return table


def tabulated(draws: xr.DataArray, ci_prob: float, diagnostics: bool) -> pd.DataFrame:
    """Labels, intervals and diagnostics of draws (chain, draw, ...)."""
    table = label_table(draws)
    for name, values in intervals(draws, ci_prob).items():
        table[name] = values.values.ravel()
    if "approximate" in draws.attrs:
        table["approximate"] = True
    elif diagnostics:
        rhat, ess = (values.ravel() for values in rhat_and_ess(draws.values))
        known = table["mean"].notna()
        table["r_hat"], table["ess_bulk"] = (np.where(known, v, np.nan) for v in (rhat, ess))
    return table


def _correlation(idata: xr.DataTree) -> xr.DataArray:
    posterior = idata["posterior"].to_dataset()
    standardize = group_model(idata, "The correlation")["identification"]["standardize"]
    points = standard_points(idata, standardize)
    covariance = moments(posterior["ideal_point"], points)[1]
    sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    # Rounding makes constants of the exact ones and zeros, which then get no R-hat.
    digits = 4 if posterior["ideal_point"].dtype == np.float32 else 10
    correlation = (covariance / sd[:, :, None] / sd[:, None]).round(digits) + 0.0
    coords = {dim: posterior[dim].values for dim in SAMPLE}
    coords |= dict.fromkeys(("dimension", "dimension_2"), posterior["dimension"].values)
    shape = [len(labels) for labels in coords.values()]
    return xr.DataArray(correlation.reshape(shape), coords, list(coords), name="correlation")


def _clearest(idata: xr.DataTree, option: str, ci_prob: float, diagnostics: bool) -> pd.DataFrame:
    """An option's shifts and log scales in one table."""
    (owner, dim), setting = option.split("_"), _PAIRED[option]
    if f"{owner}_shift" not in identified_draws(idata):
        raise ModgirtError(f"This fit has no {owner} {dim}. Fit with {option}={setting}.")
    tables = {
        effect: summary(idata, f"{owner}_{effect}", ci_prob=ci_prob, diagnostics=diagnostics)
        for effect in ("shift", "log_scale")
    }
    table = pd.concat(tables, names=["effect"]).reset_index(level="effect").drop(columns=dim)
    table = table.rename(columns=lambda name: name.removeprefix(f"{dim}_"))
    labels = ["item", "variable", "level", "group", "period", "effect"]
    first = [name for name in labels if name in table]
    clearest = np.argsort(-(table["mean"].abs() / table["sd"]).fillna(0).to_numpy(), kind="stable")
    return table.iloc[clearest][[*first, *table.columns.drop(first)]].reset_index(drop=True)
