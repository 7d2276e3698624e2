"""The size of each group in each stratum and period, from a table or from the survey."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.record import constant, metadata
from modgirt.results import matching
from modgirt.results.response import Array, Positions, fitted_cells
from modgirt.results.tree import group_table

Periods = Literal["exact", "interpolate", "average"]


@dataclass(frozen=True)
class Strata:
    """Each stratum's mixture of groups (period, stratum, group), which sums to one or is NaN.

    The strata are all combinations of ``levels``, with the last variable changing fastest.
    """

    shares: Array
    levels: dict[str, pd.Index]


def survey_strata(idata: xr.DataTree, by: list[str], periods: Periods) -> Strata:
    """Strata in which each group counts as its respondents' summed weights."""
    constants, groups = idata["constant_data"].to_dataset(), group_table(idata)
    for name in by:
        if name not in groups:
            raise unknown("grouping variable", name, groups.columns)
    stratum, levels = _strata(groups, by)
    n_strata = int(np.prod([len(values) for values in levels.values()]))
    if "population" in constants:
        weights = constants["population"].sel(group=groups.index.values).values
        weights = np.nan_to_num(np.atleast_2d(weights))
    elif len(set(stratum)) == len(groups):
        weights = np.ones((constants.sizes.get("period", 1), len(groups)))
    else:
        raise ModgirtError(
            "This fit was made from counts, which do not say how large the groups are. "
            "Pass a table of the population, and name its column of sizes with size=."
        )
    size = np.zeros((len(weights), n_strata, len(groups)))
    size[:, stratum, np.arange(len(groups))] = weights
    if periods != "average":
        _warn_of_gaps(idata, size)
    return Strata(_shares(idata, size, np.arange(len(size), dtype=float), periods, levels), levels)


def table_strata(
    idata: xr.DataTree,
    table: pd.DataFrame,
    by: list[str],
    size: str,
    periods: Periods,
    drop: bool,
) -> Strata:
    """Strata from a table of the population, whose rows may be finer than the groups."""
    groups, period_name = group_table(idata), metadata(idata)["columns"].get("period")
    variables = list(groups.columns)
    if period_name and period_name not in table:
        period_name = "period" if "period" in table else None
    timing = [period_name] if period_name else []
    matching.require_columns(table, [*variables, *by, *timing], "population")
    people = matching.sizes(table, size, "population")
    time = _times(idata, table[period_name], periods) if period_name else np.zeros(len(table))
    if not (used := ~np.isnan(time)).any():
        raise ModgirtError(
            f"No value of {period_name!r} in the population is a period of the fit. "
            "Pass periods='interpolate', or drop the column."
        )
    table, people = table[used], people[used]
    times, moment = np.unique(time[used], return_inverse=True)
    _refuse_repeats(table, size, [*variables, *by, *timing])
    group = matching.row_keys(groups, variables).get_indexer(matching.row_keys(table, variables))
    _account_for_cells(idata, table, people, group, moment, timing, drop)
    stratum, levels = _strata(table[group >= 0], by)
    n_strata = int(np.prod([len(values) for values in levels.values()]))
    totals = np.zeros((len(times), n_strata, len(groups)))
    np.add.at(totals, (moment[group >= 0], stratum, group[group >= 0]), people[group >= 0])
    return Strata(_shares(idata, totals, times, periods if timing else "average", levels), levels)


def _strata(table: pd.DataFrame, by: list[str]) -> tuple[Positions, dict[str, pd.Index]]:
    stratum, levels = np.zeros(len(table), np.intp), {}
    for name in by:
        # A table's categories, or else the order of first appearance, order the levels.
        ordered = not pd.api.types.is_string_dtype(table[name]) or table[name].dtype == "category"
        codes, values = pd.factorize(table[name], sort=ordered and table[name].dtype != object)
        stratum, levels[name] = stratum * len(values) + codes, pd.Index(list(values))
    if np.prod([len(values) for values in levels.values()], dtype=float) > max(1e4, len(table)):
        raise ModgirtError(
            f"Crossing {listing(by)} makes more than 10,000 strata, most of them empty. "
            "Leave out variables that are nested in others."
        )
    return stratum, levels


def _times(idata: xr.DataTree, values: pd.Series, periods: Periods) -> Array:
    """Positions on the fit's grid. NaN is outside it, unless it is needed to interpolate."""
    time = matching.period_positions(idata, values).astype(float)
    outside, grid = time < 0, constant(idata, "period")
    time[outside] = np.nan
    if periods == "interpolate" and outside.any() and grid.dtype.kind in "iufM":
        try:
            given = (
                values[outside].to_numpy().astype(grid.dtype if grid.dtype.kind == "M" else float)
            )
        except (TypeError, ValueError) as error:
            raise unknown("period", values[outside].iloc[0], grid) from error
        x, known = given.astype(float), grid.astype(float)
        step = np.diff(known).mean() if len(known) > 1 else 1.0
        beyond = (x - x.clip(known[0], known[-1])) / step
        time[outside] = np.interp(x, known, np.arange(len(known))) + beyond
    return time


def _refuse_repeats(table: pd.DataFrame, size: str, known: list[str]) -> None:
    """Rows that nothing but their size tells apart would be counted twice."""
    if table.duplicated(known).any() and (repeated := table.drop(columns=size).duplicated()).any():
        raise ModgirtError(
            f"The population repeats {listing(matching.row_names(table[repeated], known), 5)}. "
            "Give each cell one row, or keep the column that tells the rows apart."
        )


def _account_for_cells(
    idata: xr.DataTree,
    table: pd.DataFrame,
    people: Array,
    group: Positions,
    moment: Positions,
    timing: list[str],
    drop: bool,
) -> None:
    """Name every cell that only one side has, with its share."""
    groups = group_table(idata)
    if not people[group >= 0].any():
        raise ModgirtError(
            f"No row of the population that has people is a group of the fit. It has "
            f"{listing(matching.row_names(table[:3], list(groups)))}, and the fit has "
            f"{listing(groups.index, 3)}."
        )

    def named(rows: np.ndarray) -> str:
        names = matching.row_names(table[rows], list(groups))
        shares = pd.Series(people[rows] / people.sum()).groupby(np.array(names)).sum()
        return _with_shares(shares) + " of the population"

    faults = []
    if (foreign := (group < 0) & (people > 0)).any():
        faults.append(
            f"The fit has no estimate for {named(foreign)}. To estimate groups that were not "
            "sampled, give Model population= and predictors=."
        )
    listed = np.zeros((moment.max() + 1, len(groups)), bool)
    listed[moment[group >= 0], group[group >= 0]] = True
    cells, counts = fitted_cells(idata)
    answers = np.bincount(cells.group, counts.sum(axis=1), len(groups))
    if not listed.all():
        lacking = pd.Series(answers / answers.sum(), groups.index)[~listed.all(axis=0)]
        when = ""
        if (sometimes := ~listed & listed.any(axis=0)).any():
            when = f" (in {listing(table[timing[0]][sometimes.any(axis=1)[moment]].unique())})"
        faults.append(
            f"The population{when} lacks {_with_shares(lacking)} of the survey's answers. "
            "Add the rows, with size 0 if nobody is in them."
        )
    if faults and not drop:
        raise ModgirtError(
            " ".join(faults) + " Or pass unmatched='drop' to average over the cells that match."
        )
    if faults:
        _warn(" ".join(faults) + " The result describes only the cells that match.")
    if (unsampled := (group >= 0) & (answers[group] == 0) & (people > 0)).any():
        _warn(f"Nobody was surveyed in {named(unsampled)}. The model alone supplies their values.")


def _with_shares(shares: pd.Series) -> str:
    largest = shares.sort_values(ascending=False, kind="stable")
    text = ", ".join(f"{name!r} ({100 * share:.3g}%)" for name, share in largest[:10].items())
    more = f" and {len(shares) - 10} more" if len(shares) > 10 else ""
    return f"{text}{more}: in all {100 * shares.sum():.3g}%"


def _warn_of_gaps(idata: xr.DataTree, size: Array) -> None:
    """A large group that a survey skipped changes the stratum's mixture, not its opinion."""
    usual = size.sum(axis=0) / np.maximum(size.sum(axis=(0, 2)), 1e-300)[:, None]
    lost = (size == 0) * usual * size.any(axis=2, keepdims=True)
    large = lost * (lost.sum(axis=2, keepdims=True) > 0.1)
    if large.any():
        worst = pd.Series(large.max(axis=(0, 1)), group_table(idata).index).sort_values()
        _warn(
            f"In some periods nobody was surveyed in {listing(worst[worst > 0].index[::-1], 5)}, "
            f"so up to {large.sum(axis=2).max():.0%} of a stratum has no weight there and trends "
            "mix opinion with coverage. Pass periods='average', or a table of the population."
        )


def _shares(
    idata: xr.DataTree, size: Array, times: Array, periods: Periods, levels: dict[str, pd.Index]
) -> Array:
    """Mixtures in each of the fit's periods, from sizes (time, stratum, group)."""
    posterior = idata["posterior"].to_dataset()
    grid = np.arange(posterior.sizes.get("period", 1))
    totals = size.sum(axis=2)
    shares = np.full((len(grid), *size.shape[1:]), np.nan)
    for stratum in np.flatnonzero(totals.any(axis=0)):
        known = totals[:, stratum] > 0
        mixtures = size[known, stratum] / totals[known, stratum, None]
        if periods == "average":
            shares[:, stratum] = mixtures.mean(axis=0)
            continue
        if periods == "exact" and (lacking := ~np.isin(grid, times[known])).any():
            where = pd.MultiIndex.from_product([[""], *levels.values()])[stratum][1:]
            raise ModgirtError(
                f"The population has nobody{' in ' + listing(where) if where else ''} in the "
                f"period(s) {listing(posterior.get_index('period')[lacking].astype(str))}. "
                "Add them, or pass periods='interpolate' or periods='average'."
            )
        between = [np.interp(grid, times[known], one) for one in np.eye(known.sum())]
        shares[:, stratum] = np.transpose(between) @ mixtures
    return shares


def _warn(message: str) -> None:
    warnings.warn(message, ModgirtWarning, stacklevel=5)
