"""Differences between groups or periods, within each draw."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.record import SAMPLE, metadata, period_position, stacked
from modgirt.results.matching import keys, row_keys, row_names
from modgirt.results.summary import select, tabulated


def contrast(
    source: xr.DataTree | xr.DataArray,
    first: Mapping[str, Any],
    second: Mapping[str, Any],
    *,
    variable: str | None = None,
    ci_prob: float = 0.9,
) -> pd.DataFrame:
    """The difference ``first - second``, and the posterior probability that it is positive.

    Parameters
    ----------
    source
        A fit, or draws such as :func:`poststratify` returns.
    first, second
        The same names, each with one value: ``{"sex": "male"}`` and ``{"sex": "female"}``, or
        ``{"period": 2010}`` and ``{"period": 1990}``. Whatever is not named is held equal, and
        gets its own rows. To average over it, poststratify first.
    variable
        The variable of a fit to compare; by default the ideal points.
    ci_prob
        The probability of the equal-tailed interval.

    Returns
    -------
    pandas.DataFrame
        As :func:`summary`, with ``probability``.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> a, b = idata.posterior["region"].values[:2]
    >>> list(modgirt.contrast(idata, {"region": a}, {"region": b}))[:5]
    ['dimension', 'mean', 'sd', 'lower', 'upper']
    """
    draws = select(source, variable)
    if not (isinstance(first, Mapping) and isinstance(second, Mapping) and first):
        raise ModgirtError("Name both sides, like {'sex': 'male'} and {'sex': 'female'}.")
    if set(first) != set(second):
        raise ModgirtError(
            f"The two sides must name the same things, not {listing(first)} and {listing(second)}."
        )
    aliases = {draws.attrs.get("period"): "period"}
    if isinstance(source, xr.DataTree):
        aliases |= metadata(source).get("coordinates", {})
    valid = [str(name) for name, c in draws.coords.items() if c.ndim == 1 and name not in SAMPLE]
    chosen: dict[str, dict[str, tuple[Any, Any]]] = {}
    for given in first:
        name = given if given in valid else aliases.get(given, given)
        if name not in valid:
            raise unknown("label", given, valid)
        chosen.setdefault(str(draws[name].dims[0]), {})[name] = (first[given], second[given])
    left = right = draws
    for dim, values in chosen.items():
        left, right = _paired(left, right, dim, values)
    difference = left.copy(deep=False, data=left.values - right.values)
    table = tabulated(difference, ci_prob, diagnostics=False)
    positive = pd.Series((stacked(difference) > 0).mean(axis=0).ravel())
    return table.assign(probability=positive.where(table["mean"].notna()))


def _paired(
    left: xr.DataArray, right: xr.DataArray, dim: str, values: Mapping[str, tuple[Any, Any]]
) -> tuple[xr.DataArray, xr.DataArray]:
    """Select each side along one dimension, and pair what remains by its other labels."""
    labels = pd.DataFrame({n: c.values for n, c in left.coords.items() if c.dims == (dim,)})
    sides = []
    for side in (0, 1):
        rows = np.logical_and.reduce([_is(labels[name], v[side]) for name, v in values.items()])
        if not rows.any():
            wanted = ", ".join(f"{name} = {v[side]!r}" for name, v in values.items())
            raise ModgirtError(f"No {dim} has {wanted}.")
        sides.append(labels[rows])
    rest = [name for name in labels if name != dim and name not in values]
    if dim in values or not rest or (dim != "group" and len(sides[0]) == len(sides[1]) == 1):
        return tuple(  # type: ignore[return-value]
            draws.isel({dim: side.index[0]}, drop=True)
            for draws, side in zip((left, right), sides, strict=True)
        )
    ours, theirs = (row_keys(side, rest) for side in sides)
    if not (ours.is_unique and theirs.is_unique and ours.isin(theirs).any()):
        raise ModgirtError(
            f"The two sides cannot be paired by {listing(rest)}. Name those too, or poststratify "
            f"by {listing(values)} first."
        )
    alone = [*sides[0][dim][~ours.isin(theirs)], *sides[1][dim][~theirs.isin(ours)]]
    if alone:
        message = f"These have no counterpart and are left out: {listing(alone)}."
        warnings.warn(message, ModgirtWarning, stacklevel=3)
    kept = sides[0][ours.isin(theirs)]
    partners = sides[1].index[theirs.get_indexer(ours[ours.isin(theirs)])]
    left = left.isel({dim: kept.index}).drop_vars(list(values))
    return left.assign_coords({dim: row_names(kept, rest)}), right.isel({dim: partners})


def _is(labels: pd.Series, value: Any) -> np.ndarray:
    if labels.name == "period":
        return np.arange(len(labels)) == period_position(pd.Index(labels), value)
    if not (same := keys(labels) == keys([value])[0]).any():
        raise unknown(str(labels.name), value, labels.unique())
    return same
