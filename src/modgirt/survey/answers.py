"""A source's coded answers, placed in groups and periods and weighted as effective counts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError
from modgirt.survey.frames import combine, levels_of
from modgirt.survey.source import Rows
from modgirt.survey.weights import check_weights, effective


@dataclass(frozen=True)
class Coded:
    """The answers that count. ``used`` are the source's rows that have any, and ``row`` is a
    position among those. ``missing`` counts the answers lost to missing codes, by item."""

    rows: Rows
    used: NDArray[np.int64]
    row: NDArray[np.int64]
    item: NDArray[np.int64]
    answer: NDArray[np.int8]
    count: NDArray[np.float64] | None
    missing: dict[str, int]


@dataclass(frozen=True)
class Weighted:
    """Each answer's effective count and, where rows identify people, its ``person``.

    ``share`` is each answer's part of its person's weight, scaled to a mean of one a person in
    each original survey.
    """

    weight: NDArray[np.float64]
    person: NDArray[np.int64] | None = None
    share: NDArray[np.float64] | None = None


def apply_codes(rows: Rows, positions: Mapping[str, NDArray], items: Mapping[str, int]) -> Coded:
    """Turn raw values into answers, given each item's ``positions`` and its place in ``items``."""
    raw = rows.answers
    names = list(raw.found)
    owner = np.repeat(np.arange(len(names)), [len(raw.found[name].values) for name in names])
    answer = np.concatenate([np.zeros(0, int), *(positions[name] for name in names)])
    frequency = np.bincount(raw.value, raw.count, len(owner))
    lost = np.bincount(owner, frequency * (answer < 0), len(names))
    missing = {name: round(n) for name, n in zip(names, lost, strict=True) if n and name in items}
    kept = (answer >= 0)[raw.value]
    row, value = raw.row[kept], raw.value[kept]
    is_used = np.zeros(len(rows.frame), dtype=bool)
    is_used[row] = True
    item = np.array([items.get(name, -1) for name in names], dtype=int)[owner]
    return Coded(
        rows,
        np.flatnonzero(is_used),
        (np.cumsum(is_used) - 1)[row],
        item[value],
        answer.astype(np.int8)[value],
        None if raw.count is None else raw.count[kept],
        missing,
    )


def weigh(coded: Coded, group: NDArray, wave: NDArray, names: list[str]) -> Weighted:
    """Effective counts within each item, group, original period (``wave``) and survey."""
    if coded.count is not None:
        return Weighted(coded.count)
    rows, used, row = coded.rows, coded.used, coded.row
    survey = _identifiers(coded, "survey")
    stratum, _ = combine([wave] if survey is None else [wave, survey], len(used))
    sample, _ = combine([stratum, group], len(used))
    raw, weight = np.ones(len(used)), np.ones(len(row))
    if rows.weight is not None:
        raw, period = rows.weight[used], rows.period
        check_weights(
            raw,
            str(rows.source.weights),
            None
            if period is None
            else lambda bad: pd.Series(period.values, dtype=object)[period.codes[used[bad]]],
        )
        weight = effective(raw[row], combine([sample[row], coded.item], len(row))[0])

    respondent = _identifiers(coded, "respondent")
    if respondent is None and rows.shape != "wide":
        return Weighted(weight)
    if respondent is None:
        person, example = row, np.arange(len(used))
    else:
        of_row, example = combine([sample, respondent], len(used))
        person = of_row[row]
        _check_once(coded, person, names)
    share = raw[row] / np.bincount(person)[person]
    scale = np.bincount(stratum[example]) / np.bincount(stratum[row], share)
    return Weighted(weight, person, share * scale[stratum][row])


def _identifiers(coded: Coded, role: str) -> NDArray[np.int64] | None:
    name = coded.rows.source.roles.get(role)
    if name is None:
        return None
    column = coded.rows.frame[name]
    numeric = pd.api.types.is_numeric_dtype(column)
    codes = (pd.factorize(column)[0] if numeric else levels_of(column).codes)[coded.used]
    if blank := int((codes < 0).sum()):
        raise ModgirtError(
            f"Column {name!r} ({role}) is blank in {blank:,} rows that have answers. Fill it in, "
            "or drop those rows."
        )
    return codes


def _check_once(coded: Coded, person: NDArray[np.int64], names: list[str]) -> None:
    key = person * len(names) + coded.item
    in_order = np.sort(key)
    repeats = in_order[1:][np.diff(in_order) == 0]
    if len(repeats):
        first, second = np.flatnonzero(key == repeats[0])[:2]
        one, other = coded.used[coded.row[[first, second]]]
        who = coded.rows.frame[coded.rows.source.respondent].iloc[one]
        raise ModgirtError(
            f"Respondent {str(who)!r} answers item {names[coded.item[first]]!r} twice in one group "
            f"and period, in rows {one + 1:,} and {other + 1:,} of the data ({len(repeats):,} "
            "repeats in all). Drop duplicates, or give survey= if surveys reuse identifiers."
        )
