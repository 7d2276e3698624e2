"""Dates, from date objects and from the ways that people spell them."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from modgirt.errors import ModgirtError

_TIME = r"(?:[T ]\d\d?:\d\d.*)?"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d\d?)(?:[-/.] ?(\d\d?)\.?)?" + _TIME)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})" + _TIME)
_COMPACT = re.compile(r"(1[89]\d\d|20\d\d)(0[1-9]|1[0-2])([0-3]\d)?")
_QUARTER = re.compile(r"(?P<y>\d{4})[- ]?Q(?P<q>[1-4])|Q(?P<q2>[1-4])[- /]?(?P<y2>\d{4})", re.I)
_MONTH_NAME = re.compile(r"(?=.*\d{4})(?=.*(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec))", re.I)


def is_compact_date(value: Any) -> bool:
    """Whether a number reads as a date, like 200405 or 20040531."""
    return _COMPACT.fullmatch(str(value)) is not None


def is_quarter(value: Any) -> bool:
    if isinstance(value, pd.Period):
        return value.freqstr.startswith("Q")
    return _QUARTER.fullmatch(str(value)) is not None


def day_comes_first(values: Sequence[Any]) -> bool | None:
    """Whether dates like 05/06/2004 have the day first, if any of them shows it."""
    matches = [match for value in values if (match := _YEAR_LAST.fullmatch(str(value)))]
    day_first = next((match[0] for match in matches if int(match[1]) > 12), None)
    month_first = next((match[0] for match in matches if int(match[2]) > 12), None)
    if day_first and month_first:
        raise ModgirtError(
            f"The dates mix two orders: {day_first!r} has the day first and {month_first!r} the "
            "month. Write them as year-month-day."
        )
    return True if day_first else False if month_first else None


def as_date(value: Any, day_first: bool | None) -> datetime.date | None:
    """The date that a value spells, the first day for a month or a quarter, or None."""
    if isinstance(value, pd.Period):
        value = value.start_time
    if isinstance(value, datetime.date):
        return datetime.date(value.year, value.month, value.day)
    text = str(value)
    if match := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        year, month, day = match[1], match[2], match[3] or "1"
    elif match := _QUARTER.fullmatch(text):
        year, month, day = match["y"] or match["y2"], 3 * int(match["q"] or match["q2"]) - 2, "1"
    elif match := _YEAR_LAST.fullmatch(text):
        if day_first is None and int(match[1]) != int(match[2]):
            raise ModgirtError(
                f"The date {text!r} could have the day or the month first, and no other date "
                "shows which. Write dates as year-month-day, such as 2004-05-31."
            )
        year, month, day = match.group(3, 2, 1) if day_first else match.group(3, 1, 2)
    elif _MONTH_NAME.match(text):
        date = pd.to_datetime(text, errors="coerce")
        return None if pd.isna(date) else date.date()
    else:
        return None
    try:
        return datetime.date(int(year), int(month), int(day))
    except ValueError:
        return None
