"""Data frames of any library as pandas, and their columns as codes of plain Python values."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing

LABELS = "modgirt_labels"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")


@dataclass(frozen=True)
class Levels:
    """A column as ``codes`` into its distinct ``values``, with -1 for a blank.

    ``ordered`` says that the column declared the order of the values, and then they include
    those that no row has.
    """

    codes: NDArray[np.int64]
    values: list[Any]
    ordered: bool


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """A pandas, Polars or Arrow table as a pandas frame, with text for column names."""
    if not isinstance(data, pd.DataFrame):
        data = _convert(data, name)
    if not all(isinstance(column, str) for column in data.columns):
        data = data.set_axis([str(column) for column in data.columns], axis=1)
    if data.columns.has_duplicates:
        twice = data.columns[data.columns.duplicated()].unique()
        raise ModgirtError(f"In {name}, more than one column is named {listing(twice)}. Rename.")
    return data


def _convert(data: Any, name: str) -> pd.DataFrame:
    import narwhals as nw

    table = nw.from_native(data, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if not isinstance(table, nw.DataFrame):
        raise ModgirtError(
            f"{name} must be a pandas, Polars or Arrow data frame, not a {type(data).__name__}. "
            "modgirt.read_survey(path) reads a file."
        )
    return table.to_pandas()


def spelt_as(frame: pd.DataFrame, names: Iterable[object]) -> pd.DataFrame:
    """Give each name that the frame lacks to the one column that differs from it only in case."""
    wanted, renamed = [name for name in names if isinstance(name, str)], {}
    for name in (name for name in wanted if name not in frame.columns):
        alike = [c for c in frame.columns if c.casefold() == name.casefold() and c not in wanted]
        if len(alike) == 1:
            renamed[alike[0]] = name
    if not renamed:
        return frame
    labels = {renamed.get(name, name): kept for name, kept in file_labels(frame).items()}
    return with_labels(frame.rename(columns=renamed), labels)


def plain(value: Any) -> Any:
    """A value as a Python scalar: text stripped, whole numbers as int, and None for a blank."""
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).replace("\u00a0", " ").strip() or None
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_code(value: Any) -> Any:
    """Like ``plain``, but text that spells a number is that number."""
    value = plain(value)
    return plain(float(value)) if isinstance(value, str) and _NUMBER.fullmatch(value) else value


def is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def natural_order(value: Any) -> tuple[Any, ...]:
    """A sort key that puts numbers first, and ``q2`` before ``q10``."""
    if is_number(value):
        return (0, value)
    parts = re.split(r"(\d{1,18})", str(value))
    return (1, [int(part) if i % 2 else part for i, part in enumerate(parts)], str(value))


def refuse_look_alikes(kind: str, names: Iterable[Any]) -> None:
    """Stop at names that differ only in case, spacing or a final full stop."""
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(map(str, names)):
        folded = "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        spellings.setdefault(folded, []).append(name)
    if alike := [name for same in spellings.values() if len(same) > 1 for name in same]:
        raise ModgirtError(
            f"These {kind} are spelt almost alike: {listing(alike)}. Spell them the same if they "
            "mean the same, and otherwise give them clearly different names."
        )


def levels_of(column: pd.Series, *, numeric: bool = False) -> Levels:
    """Code a column. With ``numeric``, text that spells a number counts as that number."""
    ordered = False
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, raw = column.cat.codes.to_numpy(), column.cat.categories
        ordered = bool(column.cat.ordered)
    else:
        try:
            codes, raw = pd.factorize(column)
        except (TypeError, NotImplementedError):
            raise ModgirtError(
                f"Column {column.name!r} holds lists or other collections. Give one value a row."
            ) from None
    cleaned = [(as_code if numeric else plain)(value) for value in raw.tolist()]
    values = [value for value in dict.fromkeys(cleaned) if value is not None]
    position = {value: i for i, value in enumerate(values)}
    recode = np.array([*(position.get(value, -1) for value in cleaned), -1])
    return Levels(recode[codes], values, ordered)


def numbers_of(column: pd.Series, role: str) -> NDArray[np.float64]:
    """A column of numbers, with NaN for a blank."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    levels = levels_of(column, numeric=True)
    try:
        return np.array([*map(float, levels.values), np.nan])[levels.codes]
    except (TypeError, ValueError):
        text = [value for value in levels.values if not is_number(value)]
        raise ModgirtError(
            f"Column {column.name!r} ({role}) must hold numbers, but has {listing(text, 5)}. "
            "Write plain numbers, without units or thousands separators."
        ) from None


def combine(codes: Sequence[NDArray[np.int64]], size: int) -> tuple[NDArray[np.int64], NDArray]:
    """Number the distinct combinations of some codes, and give one position that holds each."""
    key, bound = np.zeros(size, dtype=np.int64), 1
    for code in codes:
        width = int(code.max(initial=0)) + 1
        if bound * width >= 2**62:
            key, bound = pd.factorize(key)[0], size
        key, bound = key * width + code, bound * width
    if bound <= 4 * size:  # a table of every key is then quicker than hashing
        rank = np.cumsum(np.bincount(key, minlength=bound) > 0) - 1
        number = rank[key]
    else:
        number = pd.factorize(key)[0]
    example = np.empty(number.max(initial=-1) + 1, dtype=np.int64)
    example[number] = np.arange(size)
    return number, example


def with_labels(frame: pd.DataFrame, columns: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """Record in a frame what ``file_labels`` returns."""
    listed = {name: {**kept, "values": [*kept["values"].items()]} for name, kept in columns.items()}
    # One string, because pandas copies attrs deeply each time that a column is taken.
    frame.attrs[LABELS] = json.dumps(listed)
    return frame


def file_labels(frame: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Each column's ``label``, the labels of its ``values``, its user-``missing`` codes, and
    those of them that are still in the column, to be ``dropped``."""
    columns = json.loads(frame.attrs.get(LABELS, "{}"))
    return {name: {**kept, "values": dict(kept["values"])} for name, kept in columns.items()}
