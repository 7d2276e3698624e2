"""The codebook: each item's ordered answers, missing codes, direction, label and domain."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import pandas as pd

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.survey.frames import as_code, as_frame, is_number, plain
from modgirt.survey.limits import MOST_ANSWERS

FIELDS = ("answers", "missing", "reverse", "label", "domain", "answer_labels")
_YES = {"true", "t", "yes", "y", "x", "1", "wahr", "vrai", "ja"}
_NO = {"false", "f", "no", "n", "0", "falsch", "faux", "nein"}
_RANGE = re.compile(r"(-?\d+)\s*(?:-|\u2013|:|\.\.|to)\s*(-?\d+)")
_LONGEST_RANGE = 1_000


@dataclass(frozen=True)
class Entry:
    """What is declared about one item. ``answer_labels`` maps a code to its label."""

    answers: tuple[Any, ...] = ()
    missing: tuple[Any, ...] = ()
    reverse: bool = False
    label: str | None = None
    domain: str | None = None
    answer_labels: Mapping[Any, str] = field(default_factory=dict)


def read_codebook(codebook: Any) -> dict[str, Entry]:
    """The entries of a dict, a data frame or a spreadsheet, by item."""
    if codebook is None:
        return {}
    if isinstance(codebook, str | os.PathLike):
        from modgirt.survey.reading import read_cells

        codebook = read_cells(codebook)
    rows = codebook.items() if isinstance(codebook, Mapping) else _rows(codebook)
    entries: dict[str, Entry] = {}
    for key, fields in rows:
        name = str(plain(key))
        if name in entries:
            raise ModgirtError(f"The codebook has item {name!r} twice. Give each item one row.")
        try:
            entries[name] = _entry(fields)
        except ModgirtError as error:
            raise ModgirtError(f"In the codebook, item {name!r}: {error}") from None
    return entries


def unused_entries(
    entries: Mapping[str, Entry], items: Iterable[str], columns: Iterable[str]
) -> list[str]:
    """The entries for nothing in the data. One that looks like a misspelt item is refused."""
    items = list(items)
    known = {*items, *columns}
    unused = [name for name in entries if name not in known]
    undeclared = [item.lower() for item in items if item not in entries]
    for name in unused:
        if len(unused) == len(entries) or get_close_matches(name.lower(), undeclared, cutoff=0.8):
            raise ModgirtError(f"In the codebook: {unknown('item', name, items)}")
    return unused


def _rows(codebook: Any) -> list[tuple[Any, dict[str, Any]]]:
    frame = as_frame(codebook, "codebook=")
    frame = frame.rename(columns=lambda name: name.strip().lower().replace(" ", "_"))
    if "item" not in frame.columns and frame.index.name == "item":
        frame = frame.reset_index()
    if "item" not in frame.columns:
        raise ModgirtError(
            f"The codebook needs a column 'item', but has {listing(frame.columns)}. "
            "draft_codebook(data) writes one to start from."
        )
    others = [name for name in frame.columns if name not in ("item", "notes", *FIELDS)]
    for name in others:
        if get_close_matches(name, FIELDS, cutoff=0.75):
            raise ModgirtError(f"In the codebook: {unknown('field', name, FIELDS)}")
    if others:
        message = f"The codebook's columns {listing(others)} are not used; {listing(FIELDS)} are."
        warnings.warn(message, ModgirtWarning, stacklevel=2)
    frame = as_frame(frame, "codebook=").drop(columns=["notes", *others], errors="ignore")
    if frame.empty:
        raise ModgirtError("The codebook has no rows. Give it one for each item, or leave it out.")
    rows = []
    for fields in frame.to_dict("records"):
        name = plain(fields.pop("item"))
        if name is not None:
            rows.append((name, fields))
        elif given := [value for value in fields.values() if plain(value) is not None]:
            raise ModgirtError(f"A row of the codebook has {listing(given)} but no item.")
    return rows


def _entry(fields: Any) -> Entry:
    if not isinstance(fields, Mapping):
        fields = {"answers": fields}
    for name in fields:
        if name not in FIELDS:
            raise unknown("field", name, FIELDS)
    if isinstance(fields.get("answers"), set | frozenset):
        raise ModgirtError("a set has no order. Give the answers as a list, lowest first.")
    answers, labels = _codes(fields.get("answers"))
    missing, _ = _codes(fields.get("missing"))
    if len(set(answers)) < len(answers):
        raise ModgirtError(f"its answers ({listing(answers)}) name a code twice.")
    if len(answers) == 1 or len(answers) > MOST_ANSWERS:
        raise ModgirtError(
            f"it declares {len(answers)} answers ({listing(answers)}), and an item takes from 2 to "
            f"{MOST_ANSWERS}. Separate answers with semicolons, as in '1; 2; 3'."
        )
    if both := [code for code in answers if code in missing]:
        raise ModgirtError(f"{listing(both)} cannot be both an answer and a missing code.")
    labels |= _answer_labels(fields.get("answer_labels"), answers)
    label, domain = (plain(fields.get(name)) for name in ("label", "domain"))
    return Entry(
        answers,
        missing,
        _flag(fields.get("reverse")),
        None if label is None else str(label),
        None if domain is None else str(domain),
        labels,
    )


def _split(text: str) -> list[str]:
    """The parts of a list, at its first kind of separator, but not inside quotation marks."""
    bare = re.sub(r'"[^"]*"', "", text)
    separator = next((sign for sign in ";|\n" if sign in bare), ",")
    parts = re.findall(rf'(?:"[^"]*"|[^{separator}])+', text)
    return [part.strip() for part in parts if part.strip()]


def _codes(given: Any) -> tuple[tuple[Any, ...], dict[Any, str]]:
    """Codes and their labels, from a list, a dict, or text such as ``1 = no; 2 = yes``."""
    if isinstance(given, Mapping):
        labels = {as_code(code): str(label) for code, label in given.items()}
        return tuple(labels), labels
    if pd.api.types.is_list_like(given):
        return tuple(as_code(code) for code in given), {}
    given = plain(given)
    if given is None or is_number(given):
        return () if given is None else (given,), {}
    if not isinstance(given, str) or re.match(r"\d{4}-\d\d-\d\d|\d\d?[-/][A-Z][a-z]{2}$", given):
        raise ModgirtError(
            f"{str(given)!r} is not a list of codes. A spreadsheet may have turned a range such "
            "as 1-5 into a date: write '1 to 5'."
        )
    codes: list[Any] = []
    labels = {}
    for part in _split(given.removeprefix("'")):
        code, _, label = (piece.strip() for piece in part.partition("="))
        if (span := _RANGE.fullmatch(part)) and not label:
            first, last = int(span[1]), int(span[2])
            if abs(last - first) > _LONGEST_RANGE:
                raise ModgirtError(f"the range {part!r} has more than {_LONGEST_RANGE:,} codes.")
            step = 1 if last >= first else -1
            codes += range(first, last + step, step)
            continue
        number = as_code(code.replace(",", "."))
        codes.append(number if is_number(number) else part.strip('"'))
        if label and is_number(number):
            labels[number] = label
    return tuple(codes), labels


def _answer_labels(given: Any, answers: tuple[Any, ...]) -> dict[Any, str]:
    if isinstance(given, Mapping):
        return _codes(given)[1]
    if not pd.api.types.is_list_like(given):
        given = [] if plain(given) is None else _split(str(given))
    if len(given) not in (0, len(answers)):
        raise ModgirtError(f"it has {len(given)} answer_labels for {len(answers)} answers.")
    return dict(zip(answers, map(str, given), strict=False))


def _flag(given: Any) -> bool:
    value = as_code(given)
    if value is not None and str(value).lower() not in _YES | _NO:
        raise ModgirtError(f"reverse is {value!r}, but must be yes, no or blank.")
    return str(value).lower() in _YES
