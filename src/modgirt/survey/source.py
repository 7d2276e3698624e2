"""One table of survey data, what its columns mean, and its usable rows."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, unknown
from modgirt.formula import Formula, parse_items
from modgirt.survey.codebook import Entry
from modgirt.survey.frames import (
    Levels,
    as_code,
    as_frame,
    file_labels,
    is_number,
    levels_of,
    numbers_of,
    spelt_as,
)
from modgirt.survey.shapes import RawAnswers, amounts, long_answers, topline_answers, wide_answers

type Shape = Literal["wide", "long", "counts", "successes", "percent"]

ROLES = ("respondent", "weights", "survey", "counts", "successes", "trials", "percent")
_TAKES: dict[Shape, set[str]] = {
    "wide": {"respondent", "weights", "survey"},
    "long": {"respondent", "weights", "survey", "response"},
    "counts": {"counts", "survey", "response"},
    "successes": {"successes", "trials", "survey"},
    "percent": {"percent", "trials", "survey"},
}


@dataclass(frozen=True, eq=False)
class Source:
    """One of several tables that a model combines, each in its own shape.

    Every table has the formula's grouping variables. Items with the same name are one item.

    Parameters
    ----------
    data : DataFrame
        A pandas, Polars or Arrow table.
    items : str, optional
        The formula's left side for this table, if it differs: ``"q1 + q2"`` or ``"item"``.
    period : str, optional
        This table's period column, if it is not the formula's.
    response, respondent, weights, survey, counts, successes, trials, percent : str, optional
        Columns of this table, as for `Model`.

    Examples
    --------
    >>> import modgirt, pandas as pd
    >>> people = modgirt.load_dataset("gss_abortion")
    >>> polls = pd.DataFrame({"item": "abrape", "year": [1969, 1970], "yes": [70, 74], "n": 900})
    >>> old = modgirt.Source(polls, items="item", percent="yes", trials="n")
    >>> model = modgirt.Model("abany + abrape ~ 1 | year", [modgirt.Source(people), old])
    """

    data: Any = field(repr=False)
    _: KW_ONLY
    items: str | None = None
    period: str | None = None
    response: str = "response"
    respondent: str | None = None
    weights: str | None = None
    survey: str | None = None
    counts: str | None = None
    successes: str | None = None
    trials: str | None = None
    percent: str | None = None

    @property
    def roles(self) -> dict[str, str]:
        """The options that were given, and the column that each names."""
        given = {role: getattr(self, role) for role in ROLES if getattr(self, role) is not None}
        return given | ({} if self.response == "response" else {"response": self.response})


@dataclass(frozen=True)
class Rows:
    """A source's answers, and the columns that place them.

    ``usable`` rows have a group, a period, an item and some weight; ``dropped`` counts the
    others by the first thing that they lack.
    """

    source: Source
    shape: Shape
    frame: pd.DataFrame
    answers: RawAnswers
    variables: list[Levels]
    period: Levels | None
    weight: NDArray[np.float64] | None
    usable: NDArray[np.bool_]
    dropped: dict[str, int]


def read_source(source: Source, formula: Formula, entries: Mapping[str, Entry]) -> Rows:
    """Check a source's columns against the formula, and list its answers."""
    frame = as_frame(source.data)
    left = formula if source.items is None else parse_items(source.items)
    if left.items == (source.response,) and not left.rest:
        # The one item's own column holds the answers.
        source, wide = replace(source, response="response"), True
    else:
        wide = left.wide
    shape = _shape(source, wide=wide)
    if source.period is not None and formula.period is None:
        raise ModgirtError("A Source has period=, but the formula has no '| period'.")
    period = source.period or formula.period
    placing = [*formula.variables, *([] if period is None else [period])]
    named = [*left.items, *left.excluded, *placing, *source.roles.values()]
    frame = spelt_as(frame, named + [source.response] * ("response" in _TAKES[shape]))
    left.require([*left.items, *left.excluded], frame.columns)
    formula.require(placing, frame.columns)
    taken = _check_roles(source, shape, frame, [*left.items, *placing])

    usable, dropped = np.ones(len(frame), dtype=bool), {}

    def drop(reason: str, lacking: NDArray[np.bool_]) -> None:
        dropped[reason] = int((usable & lacking).sum())
        usable[lacking] = False

    labels = file_labels(frame)

    def missing(name: str) -> set[Any]:
        return {*entries.get(name, Entry()).missing, *labels.get(name, {}).get("dropped", ())}

    levels = {}
    for name in placing + ([] if shape == "wide" else [left.items[0]]):
        levels[name] = _without(levels_of(frame[name]), missing(name))
        drop(f"no {name}", levels[name].codes < 0)
    weight = None
    if source.weights is not None:
        weight = numbers_of(frame[source.weights], "weights")
        blank = [code for code in missing(source.weights) if is_number(code)]
        weight = np.where(np.isin(weight, blank), np.nan, weight)
        drop("zero weight", weight == 0)

    if shape == "wide":
        rest = [name for name in frame.columns if name not in taken and name not in left.excluded]
        columns = [*left.items, *(rest if left.rest else [])]
        if not columns:
            raise ModgirtError("No column is left for '.' to stand for.")
        answers = wide_answers(frame, columns, np.flatnonzero(usable), labels)
    elif shape in ("long", "counts"):
        response = levels_of(frame[source.response], numeric=True)
        count = None
        if shape == "counts":
            count = amounts(frame[source.counts], "counts", usable & (response.codes >= 0))
            drop("zero count", count == 0)
        item, rows = left.items[0], np.flatnonzero(usable)
        answers = long_answers(
            levels[item], response, rows, labels.get(item), labels.get(source.response)
        )
        answers = replace(answers, count=None if count is None else count[answers.row])
    else:
        column = frame[source.successes or source.percent]
        drop(f"no {column.name}", np.isnan(numbers_of(column, shape)))
        trials = amounts(frame[source.trials], "trials", usable)
        drop("zero count", trials == 0)
        yes = amounts(column, shape, usable, trials if shape == "successes" else 100)
        if shape == "percent":
            _check_percent(str(column.name), yes[usable])
            yes = yes / 100 * trials
        item, rows = left.items[0], np.flatnonzero(usable)
        answers = topline_answers(levels[item], rows, yes, trials, labels.get(item))
    variables = [levels[name] for name in formula.variables]
    periods = None if period is None else levels[period]
    return Rows(source, shape, frame, answers, variables, periods, weight, usable, dropped)


def _shape(source: Source, *, wide: bool) -> Shape:
    roles = source.roles
    shape: Shape = "wide" if wide else "long"
    if not wide:
        counted: tuple[Shape, ...] = ("counts", "successes", "percent")
        shape = next((name for name in counted if name in roles), shape)
    for role in roles:
        if role not in _TAKES[shape]:
            reason = {
                "wide": "several items left of '~', which mean one row a person",
                "long": "one row an answer: it needs successes= or percent= beside it",
            }.get(shape, f"{shape}=, whose numbers are taken as given")
            raise ModgirtError(f"{role}= cannot be used with {reason}.")
    if "trials" in _TAKES[shape] and source.trials is None:
        raise ModgirtError(f"{shape}= needs trials=, the column with each poll's sample size.")
    return shape


def _check_roles(source: Source, shape: Shape, frame: pd.DataFrame, named: list[str]) -> set[str]:
    """Every column that has a role, once each is known to exist and to have only one."""
    roles = source.roles
    if "response" in _TAKES[shape]:
        roles["response"] = source.response
    taken = set(named)
    for role, name in roles.items():
        if not isinstance(name, str):
            raise ModgirtError(f"{role}= takes a column's name, not a {type(name).__name__}.")
        if name not in frame.columns:
            advice = (
                " One name left of '~' is the column of item names, and response= the column of "
                "answers. For one row a person, name the items, as in 'q1 + q2 ~ ...'; if there is "
                f"only one, give response={named[0]!r} too."
            )
            error = unknown("column", name, frame.columns)
            raise ModgirtError(f"{role}=: {error}{advice if role == 'response' else ''}")
        # A survey is often one country or one year, so that column may serve twice.
        if name in taken and role != "survey":
            raise ModgirtError(f"Column {name!r} is given as {role}= and has another role too.")
        taken.add(name)
    return taken


def _without(levels: Levels, missing: set[Any]) -> Levels:
    if not missing:
        return levels
    blank = np.array([*(as_code(value) in missing for value in levels.values), True])
    return replace(levels, codes=np.where(blank[levels.codes], -1, levels.codes))


def _check_percent(name: str, percent: NDArray[np.float64]) -> None:
    if 0 < percent.max(initial=0) <= 1:
        raise ModgirtError(
            f"Column {name!r} (percent) never exceeds 1, so it seems to hold proportions. "
            "Multiply it by 100, or give successes=."
        )
