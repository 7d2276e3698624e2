"""A first codebook, drafted from the data for the user to edit."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.survey.coding import Found
from modgirt.survey.frames import as_frame, file_labels, is_number, levels_of, natural_order
from modgirt.survey.limits import MOST_ANSWERS
from modgirt.survey.shapes import long_answers, wide_answers
from modgirt.survey.suspects import is_conventional, says_no_opinion, suspect_codes

_COLUMNS = ["item", "label", "answers", "missing", "reverse", "domain", "notes"]


def draft_codebook(
    data: Any,
    items: Sequence[str] | None = None,
    *,
    item: str | None = None,
    response: str = "response",
) -> pd.DataFrame:
    """Draft a codebook, to be checked, edited and given to `Model` as ``codebook=``.

    Codes that the file marks as missing, or that look so, go under ``missing``, and ``notes``
    says which are guesses. Where the order of the answers is unknown they are left blank.

    Parameters
    ----------
    data : DataFrame or path
        The survey, or a file that `read_survey` reads.
    items : list of str, optional
        The items to draft. By default, all that have few enough values to be items.
    item, response : str, optional
        For data with one row an answer, the columns of item names and of answers.

    Returns
    -------
    pandas.DataFrame
        One row an item: ``item``, ``label``, ``answers``, ``missing``, ``reverse``, ``domain``
        and ``notes``.

    Examples
    --------
    >>> import modgirt, pandas as pd
    >>> data = pd.DataFrame({"taxes": [1, 2, 3, 8, 2, 9]})
    >>> modgirt.draft_codebook(data)[["item", "answers", "missing"]]
        item  answers missing
    0  taxes  1; 2; 3    8; 9
    """
    if isinstance(data, str | os.PathLike):
        from modgirt.survey.reading import read_survey

        data = read_survey(data)
    frame = as_frame(data)
    wanted = [items] if isinstance(items, str) else items
    kept = file_labels(frame)
    for name in (wanted or []) if item is None else [item, response]:
        if name not in frame.columns:
            raise unknown("column", name, frame.columns)
    found: dict[str, Found] = {}
    if item is None:
        for name in wanted or frame.columns:
            found |= wide_answers(frame, [name], np.arange(len(frame)), kept).found
    else:
        names, answers = levels_of(frame[item]), levels_of(frame[response], numeric=True)
        rows = np.flatnonzero(names.codes >= 0)
        found = long_answers(names, answers, rows, kept.get(item), kept.get(response)).found
    drafts = []
    for name in wanted or found:
        if name not in found:
            raise unknown("item", name, found)
        if draft := _draft(name, found[name]):
            drafts.append(draft)
        elif wanted:
            raise ModgirtError(
                f"{name!r} has {len(found[name].values):,} different values, and an item has "
                f"from 2 to {MOST_ANSWERS}."
            )
    return pd.DataFrame(drafts, columns=_COLUMNS)


def _draft(name: str, found: Found) -> dict[str, str] | None:
    kept = found.labels or {}
    labels, declared = kept.get("values", {}), kept.get("missing", [])
    # Where codes were blanked on reading, a value that equals one is the user's own recoding.
    dropped = [code for code in declared if code in kept["dropped"] or code not in found.values]
    values = [value for value in found.values if value not in dropped]
    if not 2 <= len(values) <= MOST_ANSWERS:
        return None
    values = [v for v in found.order or sorted(values, key=natural_order) if v not in dropped]
    suspects = suspect_codes(values, labels)
    guessed = [
        code
        for code in suspects
        if says_no_opinion(labels.get(code, code)) or is_conventional(code) or code < 0
    ]
    answers = [value for value in values if value not in guessed]
    notes = [f"Guessed to be missing: {listing(guessed)}."] if guessed else []
    if len(answers) < 2 or len(guessed) < len(suspects):
        notes.append(f"List the answers: found {_written(answers, labels)}")
        answers = []
    elif found.order is None and not all(map(is_number, answers)):
        notes.append(f"List the answers, lowest first: found {_written(answers, labels)}")
        answers = []
    elif found.order is None:
        between = (c for c in labels if is_number(c) and answers[0] < c < answers[-1])
        offered = (c for c in between if c not in dropped and not says_no_opinion(labels[c]))
        scale = sorted({*answers, *offered})
        answers = scale if len(scale) <= MOST_ANSWERS else answers
    return {
        "item": name,
        "label": kept.get("label") or "",
        "answers": _written(answers, labels),
        "missing": _written([*dropped, *guessed], labels),
        "reverse": "",
        "domain": "",
        "notes": " ".join(notes),
    }


def _written(codes: Sequence[Any], labels: Mapping[Any, str]) -> str:
    """Codes as a codebook's cell spells them."""
    parts = []
    for code in codes:
        if not is_number(code):
            parts.append(str(code) if str(code).replace(" ", "").isalpha() else f'"{code}"')
        elif code in labels:
            parts.append(f"{code + 0} = {labels[code].replace(';', ',').replace('"', "'")}")
        else:
            parts.append(str(code + 0))
    return "; ".join(parts)
