"""The grid of periods: evenly spaced, with the unsurveyed ones filled in.

A rule is a JSON-able dict. Its ``unit`` is "label" for a grid of listed values, and otherwise
"number" or a calendar unit, in which a value lies at ``(value - origin) / step``. A rule that
is ``pooled`` rounds that down; any other admits only values on the grid.
"""

import datetime
import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.survey.dates import as_date, day_comes_first, is_compact_date, is_quarter
from modgirt.survey.frames import as_code, is_number, levels_of, plain
from modgirt.survey.limits import MOST_PERIODS

type Rule = dict[str, Any]

_UNITS = {unit: (unit, 1) for unit in ("year", "quarter", "month", "week", "day")}
_UNITS["biennium"] = ("year", 2)
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_SPAN = re.compile(r"(\d{4})\s*[-/\u2013]\s*(\d{4}|\d\d)")
_TOLERANCE = 1e-6
_FIRST_YEAR, _LAST_YEAR = 1700, 2250


def build_grid(values: Sequence[Any], option: Any, *, ordered: bool) -> tuple[Rule, pd.Index]:
    """The rule and the grid for distinct period values, which may come in a declared order."""
    values = [as_code(value) for value in values]
    if pd.api.types.is_list_like(option):
        return _listed(option)
    if option is not None:
        return _pooled(values, as_code(option))
    if all(map(is_number, values)):
        return _numbered(values)
    if starts := _span_starts(values):
        return _spans(values, starts)
    day_first = day_comes_first(values)
    if all(as_date(value, day_first) for value in values):
        return _dated(values, day_first)
    if ordered:
        return _listed(values)
    odd = [v for v in values if not is_number(v) and not as_date(v, day_first)] or values
    raise ModgirtError(
        f"The periods {listing(odd, 5)} are not all numbers or all dates with four-digit years, "
        "so their order is unknown. Correct them, or list every period in order, unsurveyed ones "
        "included: periods=[...]."
    )


def locate(rule: Rule, periods: Any, values: Any) -> NDArray[np.int64]:
    """The positions on the grid of raw period values. A value off the grid is refused."""
    levels = levels_of(pd.Series(values), numeric=True)
    if (levels.codes < 0).any():
        raise ModgirtError(f"The period is blank in {(levels.codes < 0).sum():,} rows.")
    codes, present = pd.factorize(levels.codes)
    distinct = [levels.values[i] for i in present]
    grid = [as_code(period) for period in pd.Index(periods).tolist()]
    position = {period: i for i, period in enumerate(grid)}
    if rule["unit"] == "label":
        if grid and isinstance(grid[0], datetime.date):
            dates = [as_date(value, day_comes_first(distinct)) for value in distinct]
            distinct = [pd.Timestamp(d) if d else v for d, v in zip(dates, distinct, strict=True)]
        found = np.array([position.get(v, position.get(str(v), -1)) for v in distinct], dtype=int)
    else:
        ordinals = _ordinals(distinct, rule["unit"], rule["day_first"])
        steps = (ordinals - rule["origin"]) / rule["step"]
        found = np.floor(np.clip(steps + _TOLERANCE, -1, len(grid))).astype(int)
        if not rule["pooled"]:
            found[steps - found > _TOLERANCE] = -1
    if off := [v for v, i in zip(distinct, found, strict=True) if not 0 <= i < len(grid)]:
        raise ModgirtError(
            f"The periods {listing(off)} are not on the grid, which has {listing(grid, 6)}."
        )
    return found[codes]


def describe_rule(rule: Rule) -> str:
    """The step between periods, in words."""
    if rule["unit"] == "label":
        return "one step between neighbours"
    unit = "" if rule["unit"] == "number" else f" {rule['unit']}{'s' * (rule['step'] != 1)}"
    return f"{'pooled ' if rule['pooled'] else ''}in steps of {rule['step']:g}{unit}"


def _listed(option: Any) -> tuple[Rule, pd.Index]:
    grid = [plain(period) for period in option]
    if isinstance(option, set | frozenset | dict) or None in grid or len(set(grid)) < len(grid):
        raise ModgirtError("periods= must list each period once, in time order, with no blanks.")
    if not 0 < len(grid) <= MOST_PERIODS:
        raise ModgirtError(
            f"There are {len(grid):,} periods; the limits are 1 and {MOST_PERIODS:,}."
        )
    if all(map(is_number, grid)):
        index = pd.Index(grid)
    elif all(isinstance(period, datetime.date) for period in grid):
        index = pd.DatetimeIndex([as_date(period, None) for period in grid]).as_unit("ns")
    else:
        return {"unit": "label"}, pd.Index([str(period) for period in grid])
    if not index.is_monotonic_increasing:
        raise ModgirtError(f"periods= must be in time order, but has {listing(grid)}.")
    return {"unit": "label"}, index


def _pooled(values: list[Any], option: Any) -> tuple[Rule, pd.Index]:
    if isinstance(option, Real) and not isinstance(option, bool) and 0 < float(option) < math.inf:
        if not all(map(is_number, values)) or all(map(is_compact_date, values)):
            raise ModgirtError(
                f"periods={option} is a width for numbered periods, but these are "
                f"{listing(values, 3)}. For dates give the unit too: periods='{option} years'."
            )
        return _regular(values, "number", option, pooled=True)
    match = re.fullmatch(r"([1-9]\d{0,3})?\s*([a-z]+?)s?", str(option).lower())
    if match is None or match[2] not in _UNITS:
        raise ModgirtError(
            f"periods= takes a positive width, a list of periods or a calendar unit. "
            f"{unknown('unit', option, _UNITS)}"
        )
    unit, width = _UNITS[match[2]]
    step = width * int(match[1] or 1)
    return _regular(values, unit, step, pooled=True, day_first=day_comes_first(values))


def _numbered(values: list[Any]) -> tuple[Rule, pd.Index]:
    if all(map(is_compact_date, values)):
        raise ModgirtError(
            f"The periods {listing(values, 3)} look like dates given as numbers, whose gaps are "
            "not lengths of time. Say how to pool them: periods='year' or periods='month'."
        )
    ordinals = _ordinals(values, "number", None)
    if all(isinstance(value, int) for value in values):
        return _regular(values, "number", _common_step(values), pooled=False)
    # Fractions of a year: halves, quarters, tenths, months and so on.
    for parts in (2, 3, 4, 5, 6, 10, 12):
        ticks = ordinals * parts
        if np.abs(ticks - ticks.round()).max() < _TOLERANCE / 2:
            return _regular(values, "number", _common_step(ticks.round()) / parts, pooled=False)
    raise ModgirtError(
        f"The periods {listing(sorted(values), 5)} have no common step. Give a width to pool "
        "them by, such as periods=1."
    )


def _span_starts(values: list[Any]) -> list[int] | None:
    """The first years of labels like 1999-2000 or 1999/00, if all are such."""
    starts = []
    for value in values:
        match = _SPAN.fullmatch(str(value))
        # Two digits are a month, unless they always name the following year.
        if match is None or (len(match[2]) == 2 and int(match[2]) != (int(match[1]) + 1) % 100):
            return None
        starts.append(int(match[1]))
    return starts


def _spans(values: list[str], starts: list[int]) -> tuple[Rule, pd.Index]:
    if len(set(starts)) < len(starts):
        raise ModgirtError(
            f"Some of the periods {listing(sorted(values))} start in the same year. Spell each "
            "one way, or list them in order: periods=[...]."
        )
    length = min(
        (int(value[-4:]) - int(value[:4]) for value in values if len(value) > 8), default=1
    )
    step = _common_step(starts)
    step = math.gcd(step, length + 1) if step % (length + 1) == 0 and length >= 0 else step
    _, years = _regular(starts, "number", step, pooled=False)
    own = dict(zip(starts, values, strict=True))
    return _listed([own.get(year, f"{year}-{year + length}") for year in years])


def _dated(values: list[Any], day_first: bool | None) -> tuple[Rule, pd.Index]:
    """Dates that came without a unit are taken only if they fall on a calendar of their own."""
    dates = pd.DatetimeIndex([as_date(value, day_first) for value in values])
    if all(map(is_quarter, values)):
        unit = "quarter"
    elif dates.day.nunique() == 1 or dates.is_month_end.all():
        unit = "month"
    elif _common_step(_ordinals(values, "day", day_first)) % 7 == 0:
        unit = "day"
    else:
        raise ModgirtError(
            f"The periods are dates with no regular step ({listing(values, 3)}). Say how to pool "
            "them: periods='year', 'quarter', 'month', 'week', 'day', or such as '2 years'."
        )
    ordinals = _ordinals(values, unit, day_first)
    rule, grid = _regular(values, unit, _common_step(ordinals), pooled=False, day_first=day_first)
    if unit == "quarter":
        return rule, pd.Index(grid.to_period("Q").astype(str).tolist())
    if unit == "month":
        day = 31 if dates.is_month_end.all() else dates.day[0]
        grid += pd.to_timedelta(np.minimum(day, grid.days_in_month) - 1, unit="D")
    return rule, grid


def _common_step(ordinals: Any) -> int:
    first = int(min(ordinals))
    return math.gcd(*(int(ordinal) - first for ordinal in ordinals)) or 1


def _regular(
    values: list[Any], unit: str, step: Any, *, pooled: bool, day_first: bool | None = None
) -> tuple[Rule, pd.Index]:
    ordinals = _ordinals(values, unit, day_first)
    origin = plain(ordinals.min())
    if pooled and unit == "number":
        # Pools start at a whole number, so that 2000.4 and 2001.1 fall in different years.
        origin = plain(math.floor(origin) + (origin % 1 + _TOLERANCE) // step * step)
    size = int((ordinals.max() - origin) / step + _TOLERANCE) + 1
    rule = {"unit": unit, "origin": origin, "step": step, "pooled": pooled, "day_first": day_first}
    if size > MOST_PERIODS:
        raise ModgirtError(
            f"From {values[ordinals.argmin()]} to {values[ordinals.argmax()]}, "
            f"{describe_rule(rule)}, there are {size:,} periods, and the limit is "
            f"{MOST_PERIODS:,}. Is a date given as a year, or is one end a missing code or a "
            "typing error? Otherwise pool with periods=."
        )
    ticks = [origin + step * i for i in range(size)]
    if unit in ("number", "year"):
        return rule, pd.Index([round(tick, 9) for tick in ticks])
    if unit in _MONTHS:
        months = [divmod(tick * _MONTHS[unit], 12) for tick in ticks]
        dates = [datetime.date(year, month + 1, 1) for year, month in months]
    else:
        dates = [datetime.date.fromordinal(t * 7 + 1 if unit == "week" else t) for t in ticks]
    return rule, pd.DatetimeIndex(dates).as_unit("ns")


def _ordinals(values: Sequence[Any], unit: str, day_first: bool | None) -> NDArray[np.float64]:
    """Values as counts of a unit since a fixed origin. Weeks start on Monday."""
    if unit == "year" and day_first is None:
        day_first = True  # either order gives the same year
    ordinals = []
    for value in values:
        if unit == "number":
            if not is_number(value) or abs(value) >= 2**53:
                raise ModgirtError(f"The period {str(value)!r} is not a number. Correct it.")
            ordinals.append(value)
            continue
        if is_number(value) and not is_compact_date(value):
            whole_year = unit == "year" and _FIRST_YEAR <= value <= _LAST_YEAR
            date = datetime.date(int(value), 1, 1) if whole_year else None
        else:
            date = as_date(value, day_first)
        if date is None or not _FIRST_YEAR <= date.year <= _LAST_YEAR:
            raise ModgirtError(
                f"The period {str(value)!r} is not a date with a four-digit year, such as "
                "2004-05-31. Correct it; in a spreadsheet, format the column as dates."
            )
        if unit in _MONTHS:
            ordinals.append((date.year * 12 + date.month - 1) // _MONTHS[unit])
        else:
            ordinals.append((date.toordinal() - 1) // 7 if unit == "week" else date.toordinal())
    return np.array(ordinals, dtype=float)
