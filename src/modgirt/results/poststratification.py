"""Average groups into larger populations, within each draw."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np
import xarray as xr

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.record import SAMPLE, chunks, group_model, identified_draws, stacked
from modgirt.results.domains import Domains, by_answer, by_domain, over_groups
from modgirt.results.population import Periods, survey_strata, table_strata
from modgirt.results.response import Array, empty_draws, thinned
from modgirt.results.summary import annotated
from modgirt.results.tree import coordinate_name
from modgirt.survey.frames import as_frame

QuantityName = Literal["ideal_point", "probability", "domain"]


def poststratify(
    idata: xr.DataTree,
    population: Any = None,
    *,
    by: str | Sequence[str] | None = None,
    size: str | None = None,
    quantity: QuantityName = "ideal_point",
    items: str | Sequence[str] | None = None,
    domains: Domains | None = None,
    periods: Periods | None = None,
    unmatched: Literal["error", "drop"] = "error",
    draws: int | None = None,
    seed: int | None = 0,
) -> xr.DataArray:
    """Average the groups of each stratum by their sizes, within each draw.

    Parameters
    ----------
    idata
        A fit of :class:`Model`.
    population
        A table with the grouping variables, the sizes and, if these change, the period. Rows may
        be finer than the groups. By default sizes are the respondents' summed weights.
    by
        The variables that define strata: grouping variables, or any columns of the table.
        By default there is one stratum, of everyone.
    size
        The table's column of counts or shares.
    quantity
        ``"ideal_point"``; ``"probability"``, of each answer to ``items`` (by default all); or
        ``"domain"``, as :func:`domain_probabilities` defines it for ``domains``.
    items, domains
        See ``quantity``.
    periods
        ``"exact"``, the default for a table, needs sizes for every period. ``"interpolate"``, the
        default for the survey's weights, fills gaps linearly and holds the ends. ``"average"``
        gives every period the mean composition.
    unmatched
        Cells that only the table or only the fit has are named with their shares: in an error, or
        with ``"drop"`` in a warning, and the result then describes the remaining cells.
    draws, seed
        As in :func:`predict`.

    Returns
    -------
    xarray.DataArray
        (chain, draw, period, the ``by`` variables, dimension), or with ``answer`` or ``domain``
        last. A combination of levels that has nobody in it is NaN.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> census = pd.DataFrame({"region": idata.posterior["region"].values, "people": 1000})
    >>> modgirt.poststratify(idata, census, size="people").dims
    ('chain', 'draw', 'dimension')
    """
    record = group_model(idata, "poststratify")
    for kind, value, valid in (
        ("quantity", quantity, get_args(QuantityName)),
        ("choice for periods=", periods or "exact", get_args(Periods)),
        ("choice for unmatched=", unmatched, ("error", "drop")),
    ):
        if value not in valid:
            raise unknown(kind, value, valid)
    if (items is not None and quantity != "probability") or (domains and quantity != "domain"):
        raise ModgirtError("items= needs quantity='probability', and domains= quantity='domain'.")
    names = list(dict.fromkeys([by] if isinstance(by, str) else by or []))
    if period := record["columns"].get("period"):
        # The result is by period in any case.
        names = [name for name in names if name not in (period, "period")]
    if population is None:
        if size is not None:
            raise ModgirtError(f"size={size!r} names a column, so pass the population's table.")
        strata = survey_strata(idata, names, periods or "interpolate")
    else:
        table = as_frame(population, "population")
        if size is None:
            raise ModgirtError(f"Name the column of sizes with size=: {listing(table.columns)}.")
        strata = table_strata(idata, table, names, size, periods or "exact", unmatched == "drop")
    if quantity == "ideal_point":
        result = _ideal_points(idata, strata.shares, draws)
    else:
        function = by_domain(idata, domains) if quantity == "domain" else by_answer(idata, items)
        result = over_groups(idata, function, strata.shares, draws, seed)
    levels = {coordinate_name(name): np.array(list(v)) for name, v in strata.levels.items()}
    crossed = (
        result.variable.unstack(group={name: len(v) for name, v in levels.items()})
        if levels
        else result.variable.squeeze("group")
    )
    order = (*SAMPLE, "period", *levels, result.dims[-1])
    labelled = xr.DataArray(crossed, {**result.coords, **levels}, name=result.name)
    return annotated(labelled.transpose(*order, missing_dims="ignore"), idata)


def _ideal_points(idata: xr.DataTree, shares: Array, draws: int | None) -> xr.DataArray:
    identified_draws(idata)
    ideal_point = thinned(idata, draws)["ideal_point"]
    theta = stacked(ideal_point, "period", "group", "dimension")
    sizes = {"period": len(shares), "group": shares.shape[1], "dimension": theta.shape[-1]}
    result = empty_draws(idata, draws, **sizes).rename("ideal_point")
    values = stacked(result)
    for part in chunks(len(theta), theta[0].size):
        values[part] = shares @ theta[part]
    result = result if "period" in ideal_point.dims else result.squeeze("period")
    return result.assign_coords(ideal_point.isel(group=0, drop=True).coords)
