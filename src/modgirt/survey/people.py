"""One row a person, coded for models of individuals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, unknown
from modgirt.survey.codebook import read_codebook, unused_entries
from modgirt.survey.coding import code_item, warn_of
from modgirt.survey.frames import as_frame, file_labels, numbers_of
from modgirt.survey.shapes import wide_answers
from modgirt.survey.table import Item
from modgirt.survey.weights import check_weights, effective


@dataclass(frozen=True)
class People:
    """The people who gave any answer and have a positive weight.

    ``answers`` (person, item) is a position in the item's answers, or -1. ``weights`` sum to the
    effective n. ``rows`` are positions in the data, and ``dropped`` counts the others by reason.
    """

    items: tuple[Item, ...]
    answers: NDArray[np.int64]
    weights: NDArray[np.float64]
    rows: NDArray[np.int64]
    dropped: dict[str, int]
    notes: tuple[str, ...]


def code_people(
    data: Any, columns: Sequence[str], *, codebook: Any = None, weights: str | None = None
) -> People:
    """Code item columns by the rules of the group model. Every item must have two answers."""
    frame = as_frame(data)
    for name in [*columns, *([] if weights is None else [weights])]:
        if name not in frame.columns:
            raise unknown("column", name, frame.columns)
    entries = read_codebook(codebook)
    unused_entries(entries, columns, frame.columns)
    weight = np.ones(len(frame)) if weights is None else numbers_of(frame[weights], "weights")
    raw = wide_answers(frame, columns, np.flatnonzero(weight != 0), file_labels(frame))
    items, positions, notes = [], [], []
    for name, found in raw.found.items():
        coding = code_item(name, [found], entries.get(name))
        if coding.item is None:
            raise ModgirtError(
                f"Item {name!r} has fewer than two different answers, so it measures nothing. "
                "Take it out of the model."
            )
        items.append(coding.item)
        positions += coding.positions
        notes += [coding.note] if coding.note else []
    item = np.repeat(np.arange(len(items)), [len(part) for part in positions])
    answers = np.full((len(frame), len(items)), -1)
    answers[raw.row, item[raw.value]] = np.concatenate(positions)[raw.value]
    rows = np.flatnonzero((answers >= 0).any(axis=1))
    check_weights(weight[rows], str(weights))
    zero = int((weight == 0).sum())
    dropped = {"zero weight": zero, "no answer": len(frame) - zero - len(rows)}
    warn_of(notes)
    return People(
        tuple(items),
        answers[rows],
        effective(weight[rows], np.zeros(len(rows), dtype=int)),
        rows,
        {reason: n for reason, n in dropped.items() if n},
        tuple(notes),
    )
