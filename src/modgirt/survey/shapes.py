"""Each shape of data as one list of answers: long rows, wide rows, counts and toplines."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing
from modgirt.survey.coding import Found
from modgirt.survey.frames import Levels, combine, levels_of, natural_order, numbers_of
from modgirt.survey.limits import MOST_ITEMS


@dataclass(frozen=True)
class RawAnswers:
    """Answers before coding. Each has its ``row`` of the table, and its ``value``: a position in
    the values of ``found``, laid end to end. ``count`` is None where each is one person's."""

    found: dict[str, Found]
    row: NDArray[np.int64]
    value: NDArray[np.int64]
    count: NDArray[np.float64] | None = None


def wide_answers(
    frame: pd.DataFrame, columns: Sequence[str], rows: NDArray, labels: Mapping[str, Any]
) -> RawAnswers:
    """The answers in the given rows, where each item has a column."""
    _check_items(columns, "Does '.' take in columns that are not items?")
    found, answered, values, start = {}, [], [], 0
    for name in columns:
        levels = levels_of(frame[name], numeric=True)
        given = rows[levels.codes[rows] >= 0]
        value, present = pd.factorize(levels.codes[given])
        order = levels.values if levels.ordered else None
        found[name] = Found([levels.values[i] for i in present], order, labels.get(name))
        answered.append(given)
        values.append(value + start)
        start += len(present)
    return RawAnswers(found, np.concatenate(answered), np.concatenate(values))


def long_answers(
    items: Levels,
    response: Levels,
    rows: NDArray,
    item_labels: Mapping[str, Any] | None = None,
    response_labels: Mapping[str, Any] | None = None,
) -> RawAnswers:
    """The answers in the given rows, where one column names the item and one has the answer.

    Where a file codes the items as labelled numbers, the labels are their names.
    """
    present = np.flatnonzero(np.bincount(items.codes[rows], minlength=len(items.values)))
    coded = (item_labels or {}).get("values", {})
    names = {int(i): str(coded.get(items.values[i], items.values[i])) for i in present}
    if len(set(names.values())) < len(names):
        names = {i: str(items.values[i]) for i in names}
    shared = None if response_labels is None else {**response_labels, "label": None}
    _check_items(names.values(), "One name left of '~' must be the column of item names.")
    if not items.ordered:
        names = dict(sorted(names.items(), key=lambda pair: natural_order(pair[1])))
    rows = rows[response.codes[rows] >= 0]
    pair, example = combine([items.codes[rows], response.codes[rows]], len(rows))
    pair_item, pair_value = items.codes[rows[example]], response.codes[rows[example]]
    members: dict[str, list[int]] = {name: [] for name in names.values()}
    for i in np.argsort(pair_value):
        members[names[pair_item[i]]].append(i)
    found = {}
    for name, pairs in members.items():
        values = [response.values[i] for i in pair_value[pairs]]
        # The column's categories serve all items, so an item takes only their order.
        found[name] = Found(values, values if response.ordered else None, shared)
    laid_out = np.array([i for pairs in members.values() for i in pairs], dtype=int)
    return RawAnswers(found, rows, np.argsort(laid_out)[pair])


def topline_answers(
    items: Levels,
    rows: NDArray,
    yes: NDArray,
    trials: NDArray,
    item_labels: Mapping[str, Any] | None,
) -> RawAnswers:
    """Successes and failures in the given rows, as the answers 1 and 0."""
    twice = np.tile(rows, 2)
    count = np.concatenate([trials[rows] - yes[rows], yes[rows]])
    given = np.flatnonzero(count > 0)
    response = Levels(np.repeat([0, 1], len(rows)), [0, 1], ordered=False)
    raw = long_answers(replace(items, codes=items.codes[twice]), response, given, item_labels)
    found = {name: replace(part, topline=True) for name, part in raw.found.items()}
    return RawAnswers(found, twice[given], raw.value, count[given])


def amounts(
    column: pd.Series, role: str, used: NDArray[np.bool_], most: float | NDArray = np.inf
) -> NDArray[np.float64]:
    """A column of counts or percents, which in the used rows lie between 0 and ``most``."""
    values = numbers_of(column, role)
    bad = np.flatnonzero(used & ~(np.isfinite(values) & (values >= 0) & (values <= most)))
    if len(bad):
        top = np.broadcast_to(most, values.shape)[bad[0]]
        valid = "0 or more" if top == np.inf else f"from 0 to {top:g}"
        found = "is blank" if np.isnan(values[bad[0]]) else f"has {values[bad[0]]:g}"
        raise ModgirtError(
            f"Column {column.name!r} ({role}) {found} in row {bad[0] + 1:,} of the data, where it "
            f"must be {valid}. Correct or drop such rows ({len(bad):,} in all)."
        )
    return values


def _check_items(names: Collection[str], advice: str) -> None:
    if len(names) > MOST_ITEMS:
        raise ModgirtError(
            f"There are {len(names):,} items ({listing(names, 3)}), and the limit is "
            f"{MOST_ITEMS:,}. {advice}"
        )
