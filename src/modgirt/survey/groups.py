"""The groups: the observed cells of the grouping variables, and any that a population adds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.survey.frames import (
    Levels,
    as_frame,
    combine,
    is_number,
    levels_of,
    natural_order,
    refuse_look_alikes,
    spelt_as,
)
from modgirt.survey.limits import MOST_FRACTIONAL_LEVELS, MOST_GROUP_PERIODS


def population_levels(population: Any, variables: Sequence[str]) -> list[Levels]:
    """The grouping variables of a table of the population's groups."""
    frame = spelt_as(as_frame(population, "population="), variables)
    if not variables:
        raise ModgirtError("population= lists groups, but the formula has no grouping variable.")
    columns = []
    for name in variables:
        if name not in frame.columns:
            raise ModgirtError(f"In population=: {unknown('column', name, frame.columns)}")
        columns.append(levels_of(frame[name]))
        if blank := int((columns[-1].codes < 0).sum()):
            raise ModgirtError(f"In population=, {name!r} is blank in {blank:,} rows. Drop them.")
    return columns


def find_groups(
    variables: Sequence[str],
    tables: Sequence[Sequence[Levels]],
    sizes: Sequence[int],
    labels: Mapping[str, Mapping[Any, str]],
    n_periods: int,
) -> tuple[pd.DataFrame, list[NDArray[np.int64]]]:
    """The groups in some tables of the given sizes, and the group of each of their rows.

    Order and labels follow the variables' names alphabetically, so ``a*b`` equals ``b*a``.
    """
    merged = {
        name: _merge(name, [table[i] for table in tables]) for i, name in enumerate(variables)
    }
    names = sorted(variables)
    group, example = combine([merged[name].codes for name in names], sum(sizes))
    if len(example) * n_periods > MOST_GROUP_PERIODS:
        levels = ", ".join(f"{name!r} has {len(merged[name].values):,}" for name in variables)
        raise ModgirtError(
            f"{len(example):,} groups in {n_periods:,} periods pass the limit of "
            f"{MOST_GROUP_PERIODS:,} group-periods. Of levels, {levels}. Is one continuous, or an "
            "identifier? Cut it into bands, or pool periods with periods=."
        )
    order = np.lexsort([example, *(merged[name].codes[example] for name in reversed(names))])
    columns = {
        name: [merged[name].values[code] for code in merged[name].codes[example[order]]]
        for name in variables
    }
    index = _labels([[labels[name].get(v, v) for v in columns[name]] for name in names])
    if index.has_duplicates:
        index = _labels([[f"{name}={value!r}" for value in columns[name]] for name in names])
    of_row = np.split(np.argsort(order)[group], np.cumsum(sizes)[:-1])
    return pd.DataFrame(columns, index=index), of_row


def _labels(columns: list[list[Any]]) -> pd.Index:
    labels = [", ".join(map(str, values)) for values in zip(*columns, strict=True)]
    return pd.Index(labels or ["all"], name="group")


def _merge(name: str, columns: Sequence[Levels]) -> Levels:
    """One variable across tables, with only the levels that occur, in order."""
    present = [
        [column.values[i] for i in np.flatnonzero(np.bincount(column.codes))] for column in columns
    ]
    if len({all(map(is_number, values)) for values in present if values}) > 1:
        raise ModgirtError(
            f"Grouping variable {name!r} has numbers in one table and text in another: "
            f"{' against '.join(listing(values, 3) for values in present)}. Code it alike in all."
        )
    found = {value for values in present for value in values}
    if len(found) > MOST_FRACTIONAL_LEVELS and any(isinstance(v, float) for v in found):
        raise ModgirtError(
            f"Grouping variable {name!r} looks continuous: it has {len(found):,} levels, with "
            "fractions among them. Cut it into bands."
        )
    refuse_look_alikes(f"levels of {name!r}", sorted(found, key=natural_order))
    declared = [v for column in columns if column.ordered for v in column.values if v in found]
    values = list(dict.fromkeys([*declared, *sorted(found, key=natural_order)]))
    shown = values if all(map(is_number, values)) else [str(value) for value in values]
    distinct = {value: i for i, value in enumerate(dict.fromkeys(shown))}
    position = {value: distinct[text] for value, text in zip(values, shown, strict=True)}
    codes = [np.array([position.get(v, -1) for v in c.values], dtype=int)[c.codes] for c in columns]
    return Levels(np.concatenate(codes), list(distinct), bool(declared))


def doubtful_levels(groups: pd.DataFrame) -> list[str]:
    """Notes on levels that may not be meant as groups of their own."""
    notes = []
    for name in groups.columns:
        levels = pd.Series(groups[name].unique()).astype(str)
        if (levels == "NA").any():
            notes.append(
                f"'NA' counts as a level of {name!r}. If it means missing, say so in the "
                f"codebook: {{{name!r}: {{'missing': ['NA']}}}}."
            )
    return notes
