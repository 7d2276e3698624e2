"""Find the rows of a user's table among a fit's groups, periods and items."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, unknown
from modgirt.record import metadata
from modgirt.survey.frames import numbers_of, plain
from modgirt.survey.periods import locate


def keys(values: Iterable[Any]) -> NDArray[np.object_]:
    """Labels as text, such that 1, 1.0 and "1" agree whatever the column's type."""
    codes, labels = pd.factorize(pd.Series(list(values), dtype=object), use_na_sentinel=False)
    return np.array([str(plain(label)) for label in labels], dtype=object)[codes]


def row_keys(table: pd.DataFrame, columns: Sequence[str]) -> pd.MultiIndex:
    """One key for each row. With no columns, all rows agree."""
    return pd.MultiIndex.from_arrays([np.zeros(len(table)), *(keys(table[c]) for c in columns)])


def row_names(table: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """Rows as they are named in messages."""
    return [", ".join(key[1:]) for key in row_keys(table, columns)]


def require_columns(table: pd.DataFrame, columns: Iterable[str], what: str) -> None:
    """Refuse a table in which a needed column is absent or has missing values."""
    if table.empty:
        raise ModgirtError(f"The {what} has no rows.")
    for column in columns:
        if column not in table:
            raise unknown(f"column in the {what} named", column, table.columns)
        if (missing := table[column].isna()).any():
            raise ModgirtError(
                f"The column {column!r} of the {what} is missing in {missing.sum()} row(s), the "
                f"first of which is {table.index[missing][0]}. Fill or drop them. If 'NA' is a "
                "label, read the file with keep_default_na=False."
            )


def sizes(table: pd.DataFrame, column: str, what: str) -> NDArray[np.float64]:
    """A column of finite numbers that are not negative."""
    require_columns(table, [column], what)
    values = numbers_of(table[column], f"of the {what}")
    if (bad := ~(np.isfinite(values) & (values >= 0))).any():
        raise ModgirtError(
            f"The column {column!r} of the {what} must hold numbers that are not negative, but "
            f"row {table.index[bad][0]} has '{table[column][bad].iloc[0]}'."
        )
    return values


def period_positions(idata: xr.DataTree, values: pd.Series) -> NDArray[np.intp]:
    """The fit's period for each value, or -1. Values may be as in the data, before pooling."""
    periods = idata["posterior"].to_dataset().get_index("period")
    rule = metadata(idata)["period_rule"]
    codes, distinct = pd.factorize(values)
    positions = pd.Index(keys(periods)).get_indexer(keys(distinct))
    raw = np.flatnonzero(positions < 0)
    # Values are placed together if they can be, since together they show how dates are written.
    for batch in (raw, *raw[:, None]):
        if (positions[batch] < 0).any():
            with suppress(ModgirtError):
                positions[batch] = locate(rule, periods, pd.Series(distinct[batch]))
    return positions[codes]
