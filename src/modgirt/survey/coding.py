"""From the values found for an item to its ordered answers."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, ModgirtWarning, listing
from modgirt.survey.codebook import Entry
from modgirt.survey.frames import is_number, natural_order
from modgirt.survey.limits import MOST_ANSWERS
from modgirt.survey.suspects import says_no_opinion, suspect_codes
from modgirt.survey.table import Item


@dataclass(frozen=True)
class Found:
    """What one table holds of one item.

    ``values`` are the distinct values in usable rows. ``order`` is the order that their column
    declares, if it does, and ``labels`` is what a file says of that column. The values of a
    ``topline`` are 0 and 1, for the lower and the higher of two answers.
    """

    values: list[Any]
    order: list[Any] | None = None
    labels: Mapping[str, Any] | None = None
    topline: bool = False


@dataclass(frozen=True)
class Coding:
    """An item, or None if it is set aside, and a note for the user if there is one.

    ``positions`` has, for each table, the answer that each of its values stands for, or -1.
    """

    item: Item | None
    positions: list[NDArray[np.int64]]
    note: str | None = None


def code_item(name: str, found: Sequence[Found], entry: Entry | None) -> Coding:
    """Decide an item's answers and their order, or refuse where that would take a guess."""
    entry = entry or Entry()
    kept = next((part.labels for part in found if part.labels), {})
    labels = {**kept.get("values", {}), **entry.answer_labels}
    missing = {*entry.missing, *kept.get("dropped", ())}.difference(entry.answers)
    coded = [part for part in found if not part.topline]
    values = [v for v in dict.fromkeys(v for p in coded for v in p.values) if v not in missing]
    if entry.answers:
        answers = _declared(name, values, entry.answers, labels)
    else:
        answers = _inferred(name, values, coded, missing, labels)
    if len(coded) < len(found):
        answers = _with_toplines(name, answers, declared=bool(entry.answers))

    given = {*values, *(answers[v] for part in found if part.topline for v in part.values)}
    shown = answers[::-1] if entry.reverse else answers
    if not given or len(answers) < 2:
        why = f"everyone answered {listing(given)}" if given else "it has no answers"
        blank = [np.full(len(part.values), -1) for part in found]
        return Coding(None, blank, f"Item {name!r} is left out, because {why}.")
    position = {answer: i for i, answer in enumerate(shown)}
    positions = [
        np.array([position.get(answers[v] if p.topline else v, -1) for v in p.values], dtype=int)
        for p in found
    ]
    texts = tuple(str(labels.get(answer, answer)) for answer in shown)
    item = Item(name, tuple(shown), texts, entry.label or kept.get("label") or name, entry.domain)
    empty = [answer for answer in answers if answer not in given]
    note = f"Nobody answered {listing(empty)} to item {name!r}; the scale keeps every answer."
    return Coding(item, positions, note if empty else None)


def warn_of(notes: Sequence[str]) -> None:
    """Raise the notes on the data as one warning."""
    if notes:
        more = f" There are {len(notes) - 10} more such notes." if len(notes) > 10 else ""
        warnings.warn(" ".join(notes[:10]) + more, ModgirtWarning, stacklevel=4)


def _described(codes: Sequence[Any], labels: Mapping[Any, str]) -> str:
    return listing(f"{code} = {labels[code]}" if code in labels else code for code in codes)


def _declared(
    name: str, values: list[Any], answers: tuple[Any, ...], labels: Mapping[Any, str]
) -> list[Any]:
    if strangers := sorted(set(values).difference(answers), key=natural_order):
        raise ModgirtError(
            f"Item {name!r} has {_described(strangers, labels)} in the data, but the codebook "
            f"declares only {listing(answers, MOST_ANSWERS)}. List each code under 'answers' or "
            "under 'missing'."
        )
    if ends := [end for end in (answers[0], answers[-1]) if says_no_opinion(labels.get(end, end))]:
        raise ModgirtError(
            f"The codebook puts {_described(ends, labels)} at an end of the scale of item "
            f"{name!r}, where it would count as the strongest opinion. Move it to 'missing', or "
            "give it another label under 'answer_labels' if it is an opinion."
        )
    return list(answers)


def _inferred(
    name: str, values: list[Any], found: list[Found], missing: set[Any], labels: Mapping[Any, str]
) -> list[Any]:
    if len(values) > MOST_ANSWERS:
        raise ModgirtError(
            f"Item {name!r} has {len(values):,} different answers ({listing(values, 4)}), and the "
            f"limit is {MOST_ANSWERS}. Is it a continuous column or an identifier? Leave it out, "
            "or cut it into ordered bands."
        )
    values = sorted(values, key=natural_order)
    if suspects := suspect_codes(values, labels):
        raise ModgirtError(
            f"Item {name!r} has {_described(suspects, labels)}, which may stand for \"don't "
            f'know" or "refused" and not for an opinion. If so, declare it: codebook={{{name!r}: '
            f"{{'missing': {suspects}}}}}. If it is an answer, list the scale under 'answers'."
        )
    orders = [
        [v for v in part.order if v in values or not (v in missing or says_no_opinion(v))]
        for part in found
        if part.order is not None
    ]
    if orders:
        order = max(orders, key=len)
        unused = set(suspect_codes(order, labels)) if len(order) <= MOST_ANSWERS else set(order)
        agree = all(other == [v for v in order if v in other] for other in orders)
        if agree and set(values) <= set(order):
            return [value for value in order if value in values or value not in unused]
    elif all(map(is_number, values)):
        return values
    if len(values) < 2:
        return values
    raise ModgirtError(
        f"The answers to item {name!r} ({listing(values)}) have no known order. Declare it, lowest "
        f"first, as in codebook={{{name!r}: {{'answers': [lowest, ..., highest]}}}}, with "
        "any non-answers under "
        "'missing'; or make the column an ordered categorical."
    )


def _with_toplines(name: str, answers: list[Any], *, declared: bool) -> list[Any]:
    if declared and len(answers) == 2:
        return answers
    if set(answers) <= {0, 1}:
        return [0, 1]
    raise ModgirtError(
        f"Item {name!r} comes as successes or percents, but also has the answers "
        f"{listing(answers)}. Declare exactly two 'answers' in the codebook, the one counted as a "
        "success last, or give the two versions different names."
    )
