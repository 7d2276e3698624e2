"""Match the rows of a user's table to a survey's groups, periods and items."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing
from modgirt.survey.frames import levels_of
from modgirt.survey.periods import locate
from modgirt.survey.table import Survey


def key_columns(survey: Survey) -> list[str]:
    """The user's names for the columns that place a row: grouping variables, then the period."""
    period = survey.columns["period"]
    return sorted(survey.groups.columns) + ([] if period is None else [period])


def key_values(survey: Survey, key: str) -> pd.Index:
    """The values that the codes of a key stand for."""
    if key in survey.groups:
        return pd.Index(survey.groups[key].unique())
    if key == survey.columns["period"]:
        return survey.periods
    return pd.Index([item.name for item in survey.items])


def place_grid(survey: Survey) -> pd.DataFrame:
    """The codes of every period and group, with the group running fastest."""
    period, group = np.indices((survey.n_periods, len(survey.groups))).reshape(2, -1)
    return _grid(survey, period, group)


def cell_grid(survey: Survey) -> pd.DataFrame:
    """The codes of every observed cell."""
    grid = _grid(survey, survey.cell_period, survey.cell_group)
    grid[survey.columns["item"]] = survey.cell_item
    return grid


def _grid(survey: Survey, period: NDArray[np.int64], group: NDArray[np.int64]) -> pd.DataFrame:
    codes = {
        key: pd.factorize(survey.groups[key])[0][group] if key in survey.groups else period
        for key in key_columns(survey)
    }
    return pd.DataFrame(codes, index=range(len(group)))


def coded(survey: Survey, table: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """The codes of a table's rows, with -1 for a value that the survey does not have."""
    codes = {}
    for key in keys:
        levels = levels_of(table[key])
        if key == survey.columns["period"]:
            found = [_period_position(survey, value) for value in levels.values]
        else:
            position = {str(value): i for i, value in enumerate(key_values(survey, key).tolist())}
            found = [position.get(str(value), -1) for value in levels.values]
        codes[key] = np.array([*found, -1])[levels.codes]
    return pd.DataFrame(codes, index=range(len(table)))


def _period_position(survey: Survey, value: Any) -> int:
    try:
        return int(locate(survey.period_rule, survey.periods, [value])[0])
    except ModgirtError:
        # A table of attributes often covers more years than the survey does.
        return -1


def distinct(codes: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """The distinct matched rows that have a value, with it in a last column."""
    table = codes.assign(**{str(values.name): values.array})
    return table[(codes >= 0).all(axis=1) & table[values.name].notna()].drop_duplicates()


def varies_within(table: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """Which distinct rows have the keys of another row, and a different value."""
    rows = table[[*keys, table.columns[-1]]].drop_duplicates()
    return rows.duplicated(list(keys), keep=False) if keys else pd.Series(len(rows) > 1, rows.index)


def spread_over(
    survey: Survey, grid: pd.DataFrame, table: pd.DataFrame, keys: Sequence[str], advice: str
) -> pd.Series:
    """The value in a table of ``distinct`` rows for each row of the grid, or a blank."""
    name = table.columns[-1]
    if (clash := varies_within(table, keys)).any():
        first = table.loc[[clash.idxmax()], list(keys)]
        values = table.loc[(table[list(keys)] == first.iloc[0]).all(axis=1), name]
        raise ModgirtError(
            f"{name!r} has several values ({listing(values.unique(), 3)}) for "
            f"{places(survey, first)}. {advice}"
        )
    rows = table[[*keys, name]].drop_duplicates()
    if not keys:
        return rows[name].reset_index(drop=True).reindex([0] * len(grid)).set_axis(grid.index)
    return grid[list(keys)].merge(rows, how="left", on=list(keys))[name]


def places(survey: Survey, codes: pd.DataFrame) -> str:
    """Rows of codes in the user's words, for a message."""
    codes = codes.drop_duplicates()
    columns = [
        [f"{key} = {value}" for value in key_values(survey, key)[codes[key].to_numpy()]]
        for key in codes
    ]
    return listing(map(", ".join, zip(*columns, strict=True)), 5) or "the single group"
