"""From a formula and data to the effective counts of every item, period and group."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing
from modgirt.formula import Formula, parse, parse_items
from modgirt.survey.answers import Coded, Weighted, apply_codes, weigh
from modgirt.survey.codebook import Entry, read_codebook, unused_entries
from modgirt.survey.coding import code_item, warn_of
from modgirt.survey.frames import Levels, file_labels, is_number, refuse_look_alikes
from modgirt.survey.groups import doubtful_levels, find_groups, population_levels
from modgirt.survey.periods import Rule, build_grid, locate
from modgirt.survey.source import Rows, Source, read_source
from modgirt.survey.table import Item, Responses, Survey

_SMALLEST_POLL = 200


def tabulate(
    formula: str,
    data: Any,
    *,
    response: str = "response",
    respondent: str | None = None,
    weights: str | None = None,
    survey: str | None = None,
    counts: str | None = None,
    successes: str | None = None,
    trials: str | None = None,
    percent: str | None = None,
    codebook: Any = None,
    periods: Any = None,
    population: Any = None,
) -> Survey:
    """Tabulate one table, or a list of `Source`. The options are those of `Model`."""
    parsed = parse(formula)
    only = Source(
        data,
        response=response,
        respondent=respondent,
        weights=weights,
        survey=survey,
        counts=counts,
        successes=successes,
        trials=trials,
        percent=percent,
    )
    entries = read_codebook(codebook)
    tables = [read_source(source, parsed, entries) for source in _sources(only)]
    items, coded, notes = _code(tables, entries)
    rule, grid, period = _place_in_time(parsed, coded, periods)
    n_periods = 1 if grid is None else len(grid)
    groups, group = _place_in_groups(parsed, coded, entries, population, n_periods)
    notes += doubtful_levels(groups)
    refuse_look_alikes("items", (item.name for item in items))
    refuse_look_alikes("domains", (item.domain for item in items if item.domain))
    weighted = [
        weigh(part, g, _waves(part, t, notes), [item.name for item in items])
        for part, g, t in zip(coded, group, period, strict=True)
    ]
    place = [(t * len(groups) + g)[c.row] for c, t, g in zip(coded, period, group, strict=True)]
    table = _count(items, groups, grid, coded, weighted, place)
    warn_of(notes)
    first = coded[0].rows
    left = parsed if first.source.items is None else parse_items(first.source.items)
    columns = {
        "item": "item" if first.shape == "wide" else left.items[0],
        "response": first.source.response,
        "period": parsed.period,
    }
    account = _account(tables, coded, table, notes)
    return replace(table, formula=parsed, columns=columns, period_rule=rule, account=account)


def _sources(only: Source) -> list[Source]:
    given = [only.data] if isinstance(only.data, Source) else only.data
    if not isinstance(given, list | tuple):
        return [only]
    if not given or not all(isinstance(source, Source) for source in given):
        raise ModgirtError("To combine tables, give a list of modgirt.Source(table, ...).")
    if only.roles:
        raise ModgirtError(f"With a list of sources, give {listing(only.roles)} to each Source.")
    return list(given)


def _code(
    tables: Sequence[Rows], entries: Mapping[str, Entry]
) -> tuple[tuple[Item, ...], list[Coded], list[str]]:
    """The items, each table's coded answers, and notes on items set aside or incomplete."""
    names = list(dict.fromkeys(name for table in tables for name in table.answers.found))
    if names:
        unused_entries(entries, names, (c for table in tables for c in table.frame.columns))
    items, notes = [], []
    positions: list[dict[str, NDArray]] = [{} for _ in tables]
    for name in names:
        holders = [i for i, table in enumerate(tables) if name in table.answers.found]
        found = [tables[i].answers.found[name] for i in holders]
        coding = code_item(name, found, entries.get(name))
        for i, position in zip(holders, coding.positions, strict=True):
            positions[i][name] = position
        items += [coding.item] if coding.item else []
        notes += [coding.note] if coding.note else []
    index = {item.name: i for i, item in enumerate(items)}
    coded = [apply_codes(table, of, index) for table, of in zip(tables, positions, strict=True)]
    for number, part in enumerate(coded, start=1):
        if not len(part.used):
            lost = ", ".join(f"{n:,} have {why}" for why, n in _dropped(part).items())
            detail = " ".join(["", *notes[:5]]) if part.rows.usable.any() else ""
            raise ModgirtError(
                f"No row of {f'source {number}' if len(coded) > 1 else 'the data'} can be used. "
                f"{lost or 'There are no rows'}.{detail}"
            )
    return tuple(items), coded, notes


def _place_in_time(
    formula: Formula, coded: Sequence[Coded], option: Any
) -> tuple[Rule, pd.Index | None, list[NDArray[np.int64]]]:
    if formula.period is None:
        if option is not None:
            raise ModgirtError("periods= needs a period in the formula, as in 'item ~ a | year'.")
        return {"unit": "label"}, None, [np.zeros(len(part.used), dtype=int) for part in coded]
    columns = [_in_rows(p.rows.period, p.used) for p in coded if p.rows.period is not None]
    present = [np.flatnonzero(np.bincount(column.codes)) for column in columns]
    found = [[c.values[i] for i in codes] for c, codes in zip(columns, present, strict=True)]
    values = list(dict.fromkeys(value for part in found for value in part))
    # Labels in a declared order keep the unsurveyed ones that lie between the surveyed.
    declared = columns[0].values[present[0][0] : present[0][-1] + 1]
    ordered = columns[0].ordered and set(values) <= set(declared)
    try:
        rule, grid = build_grid(declared if ordered else values, option, ordered=ordered)
        positions = []
        for column, codes, part in zip(columns, present, found, strict=True):
            position = np.zeros(len(column.values), dtype=int)
            position[codes] = locate(rule, grid, pd.Series(part, dtype=object))
            positions.append(position[column.codes])
    except ModgirtError as error:
        raise ModgirtError(f"Column {formula.period!r}: {error}") from None
    return rule, grid.rename("period"), positions


def _in_rows(levels: Levels, rows: NDArray[np.int64]) -> Levels:
    return replace(levels, codes=levels.codes[rows])


def _place_in_groups(
    formula: Formula,
    coded: Sequence[Coded],
    entries: Mapping[str, Entry],
    population: Any,
    n_periods: int,
) -> tuple[pd.DataFrame, list[NDArray[np.int64]]]:
    tables = [[_in_rows(levels, part.used) for levels in part.rows.variables] for part in coded]
    sizes = [len(part.used) for part in coded]
    if population is not None:
        tables.append(population_levels(population, formula.variables))
        sizes.append(len(tables[-1][0].codes))
    kept = file_labels(coded[0].rows.frame)
    labels = {
        name: {**kept.get(name, {}).get("values", {}), **entries.get(name, Entry()).answer_labels}
        for name in formula.variables
    }
    groups, group = find_groups(formula.variables, tables, sizes, labels, n_periods)
    if population is not None and not np.isin(group[-1], np.concatenate(group[:-1])).any():
        raise ModgirtError(
            f"No group of population= ({listing(groups.index[np.unique(group[-1])], 3)}) is in the "
            f"sample ({listing(groups.index[np.unique(group[0])], 3)}). Code the levels alike."
        )
    return groups, group[: len(coded)]


def _waves(part: Coded, period: NDArray[np.int64], notes: list[str]) -> NDArray[np.int64]:
    """Each row's original period, within which weights are compared and identifiers unique."""
    raw, source = part.rows.period, part.rows.source
    if raw is None:
        return period
    codes = raw.codes[part.used]
    if is_number(raw.values[codes[0]]):
        return codes
    # Dates may be those of interviews, and weights within a single day would nearly cancel.
    if source.survey is not None:
        return period
    sizes = np.bincount(codes)
    pooled = np.count_nonzero(sizes) > np.count_nonzero(np.bincount(period))
    answers_a_person = 1 if part.rows.shape == "wide" else np.count_nonzero(np.bincount(part.item))
    if (
        source.weights
        and pooled
        and np.median(sizes[sizes > 0]) < _SMALLEST_POLL * answers_a_person
    ):
        notes.append(
            "Each date is weighted as a survey of its own, but most have few people. If they are "
            "the days of interviews, give survey=, so that weights apply across a whole survey."
        )
    return codes


def _count(
    items: tuple[Item, ...],
    groups: pd.DataFrame,
    grid: pd.Index | None,
    coded: Sequence[Coded],
    weighted: Sequence[Weighted],
    place: Sequence[NDArray[np.int64]],
) -> Survey:
    """Add up the answers of all sources. ``place`` is each answer's period and group, flat."""
    shape = (len(items), 1 if grid is None else len(grid), len(groups))
    n_places, width = shape[1] * shape[2], max(len(item.answers) for item in items)
    key = np.concatenate([c.item * n_places + p for c, p in zip(coded, place, strict=True)])
    cell, keys = pd.factorize(key, sort=True)
    cells = np.split(cell, np.cumsum([len(p) for p in place])[:-1])
    counts, respondents = np.zeros(len(keys) * width), np.zeros(len(keys))
    population, people, n_people = np.zeros(n_places), [], 0
    for part, w, at, where in zip(coded, weighted, cells, place, strict=True):
        counts += np.bincount(at * width + part.answer, w.weight, len(counts))
        respondents += np.bincount(at, part.count, len(keys))
        if w.person is not None:
            population += np.bincount(where, w.share, n_places)
            order = np.argsort(w.person, kind="stable")
            person = (w.person[order] + n_people).astype(np.int32)
            people.append((person, at.astype(np.int32)[order], part.answer[order], w.weight[order]))
            n_people = person[-1] + 1
    cell_item, cell_period, cell_group = np.unravel_index(keys, shape)
    return Survey(
        items,
        groups,
        grid,
        cell_item.copy(),
        cell_period.copy(),
        cell_group.copy(),
        counts.reshape(-1, width),
        respondents=respondents,
        population=population.reshape(shape[1:]) if len(people) == len(coded) else None,
        responses=Responses(*map(np.concatenate, zip(*people, strict=True))) if people else None,
    ).with_pairs()


def _dropped(part: Coded) -> dict[str, int]:
    unanswered = int(part.rows.usable.sum()) - len(part.used)
    reasons = Counter(part.rows.dropped) + Counter({"no usable answer": unanswered})
    return dict(reasons)


def _account(
    tables: Sequence[Rows], coded: Sequence[Coded], table: Survey, notes: list[str]
) -> dict[str, Any]:
    people = None if table.responses is None else int(table.responses.person[-1]) + 1
    return {
        "shapes": [rows.shape for rows in tables],
        "rows_read": sum(len(rows.frame) for rows in tables),
        "rows_used": sum(len(part.used) for part in coded),
        "dropped": dict(sum((Counter(_dropped(part)) for part in coded), Counter())),
        "missing_codes": dict(sum((Counter(part.missing) for part in coded), Counter())),
        "people": people,
        "raw_n": float(sum(len(p.row) if p.count is None else p.count.sum() for p in coded)),
        "effective_n": float(table.counts.sum()),
        "weights": [rows.source.weights for rows in tables if rows.source.weights],
        "unidentified": any(r.shape == "long" and r.source.respondent is None for r in tables),
        "notes": notes,
    }
