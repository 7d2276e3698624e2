"""The value of each predictor's variable in every period and group."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.survey import lookup
from modgirt.survey.frames import as_frame, is_number, levels_of, natural_order, spelt_as
from modgirt.survey.source import Source
from modgirt.survey.table import Survey


def variable_table(
    survey: Survey, names: Sequence[str], data: Any, attributes: Any
) -> pd.DataFrame:
    """A row for each period and group, and a column for each name: floats, or ordered categories.

    A name is a grouping variable or the period, else a column of ``attributes``, else one of
    ``data``.
    """
    grid, keys = lookup.place_grid(survey), lookup.key_columns(survey)
    tables = _attribute_tables(attributes, keys, names)
    for table in tables:
        if not set(names) & (set(table.columns) - set(keys)):
            raise ModgirtError(
                f"predictors= uses no column of the attributes= table with "
                f"{listing(table.columns)}. Name one in predictors=, or leave the table out."
            )
    columns = {}
    for name in names:
        holders = [table for table in tables if name in table]
        if name in keys:
            levels = lookup.key_values(survey, name)
            values = pd.Series(pd.Categorical.from_codes(grid[name], levels, ordered=True))
        elif len(holders) > 1:
            raise ModgirtError(f"Two attributes= tables have a column {name!r}. Keep one.")
        elif holders:
            values = _from_attributes(survey, grid, holders[0], name)
        else:
            values = _from_data(
                survey, grid, _data_tables(survey, data, [*keys, *names]), name, tables
            )
        columns[name] = _typed(values)
    return pd.DataFrame(columns, index=grid.index)


def _attribute_tables(attributes: Any, keys: list[str], names: Sequence[str]) -> list[pd.DataFrame]:
    if attributes is None:
        return []
    tables = []
    for given in attributes if isinstance(attributes, list | tuple) else [attributes]:
        table = spelt_as(as_frame(given, "attributes="), [*keys, *names])
        if in_index := [name for name in table.index.names if name in keys and name not in table]:
            table = table.reset_index(in_index)
        if not set(keys) & set(table.columns):
            raise ModgirtError(
                f"A table in attributes= needs one of the columns {listing(keys)} to match its "
                f"rows to groups, but has {listing(table.columns)}. Rename the unit's column."
            )
        tables.append(table)
    return tables


def _data_tables(survey: Survey, data: Any, names: list[str]) -> list[pd.DataFrame]:
    """Each source's table, with the formula's name for its period."""
    given = data if isinstance(data, list | tuple) else [data]
    tables = []
    for source in (part if isinstance(part, Source) else Source(part) for part in given):
        table = spelt_as(as_frame(source.data), [*names, source.period])
        if source.period is not None:
            table = table.assign(**{str(survey.columns["period"]): table[source.period]})
        tables.append(table)
    return tables


def _from_attributes(
    survey: Survey, grid: pd.DataFrame, table: pd.DataFrame, name: str
) -> pd.Series:
    keys = [key for key in grid if key in table]
    rows = lookup.distinct(lookup.coded(survey, table, keys), _cleaned(table[name]))
    advice = f"Give attributes= one row for each {' and '.join(keys)}, averaging if need be."
    values = lookup.spread_over(survey, grid, rows, keys, advice)
    _refuse_blanks(survey, grid[keys], values, "attributes=")
    return values


def _from_data(
    survey: Survey,
    grid: pd.DataFrame,
    tables: list[pd.DataFrame],
    name: str,
    attributes: list[pd.DataFrame],
) -> pd.Series:
    holders, keys = [table for table in tables if name in table], list(grid.columns)
    if not holders:
        valid = [*keys, *(column for table in attributes + tables for column in table.columns)]
        raise ModgirtError(f"In predictors=: {unknown('variable', name, valid)}")
    table = pd.concat([holder[[*keys, name]] for holder in holders])
    rows = lookup.distinct(lookup.coded(survey, table, keys), _cleaned(table[name]))
    # A state's region is known for all its groups and periods, the unsampled ones included.
    for key in reversed(keys):
        fewer = [other for other in keys if other != key]
        if not lookup.varies_within(rows, fewer).any():
            keys = fewer
    advice = (
        "A predictor describes a group, not a person. Make it a grouping variable, or pass "
        "its average by group in attributes=."
    )
    values = lookup.spread_over(survey, grid, rows, keys, advice)
    _refuse_blanks(survey, grid[keys], values, "the data")
    return values


def _cleaned(column: pd.Series) -> pd.Series:
    """A column as categories, in their declared order or else the natural one."""
    levels = levels_of(column)
    values = pd.Categorical.from_codes(levels.codes, pd.Index(levels.values, dtype=object))
    order = levels.values if levels.ordered else sorted(levels.values, key=natural_order)
    return pd.Series(values.reorder_categories(pd.Index(order, dtype=object)), name=column.name)


def _refuse_blanks(survey: Survey, codes: pd.DataFrame, values: pd.Series, where: str) -> None:
    if values.isna().any():
        raise ModgirtError(
            f"In {where}, the predictor {values.name!r} has no value for "
            f"{lookup.places(survey, codes[values.isna()])}. Every group needs one in every "
            "period, unsurveyed ones included: fill them in, in attributes=, or drop the predictor."
        )


def _typed(values: pd.Series) -> pd.Series:
    values = values.cat.remove_unused_categories()
    levels = values.cat.categories.tolist()
    numbers = [is_number(level) for level in levels_of(pd.Series(levels), numeric=True).values]
    if all(map(is_number, levels)):
        return (
            pd.Series([float(level) for level in levels])
            .iloc[values.cat.codes]
            .set_axis(values.index)
        )
    if values.name is not None and 2 * sum(numbers) > len(numbers) > 10:
        raise ModgirtError(
            f"The predictor {values.name!r} holds text, most of which spells numbers "
            f"({listing(levels, 3)}), so each value would get an effect of its own. Convert it to "
            "numbers, and write C(name) if they are categories."
        )
    return values.cat.rename_categories([str(level) for level in levels]).cat.as_ordered()
