"""Give types to cells of text, without guessing at what ``1,234`` or ``1.234`` means."""

import numpy as np
import pandas as pd

from modgirt.errors import ModgirtError

_BLANKS = r"(?i)n/?a|#n/a|<na>|nan|null|#null!|\.[a-z]?"
_SPACES = " '\u00a0\u202f\u2009\u2019"
_TRUTH = {"true": True, "false": False}


def _number(decimal: str) -> str:
    other = "," if decimal == "." else "."
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"[-+{chr(0x2212)}]?{digits}(?:[eE][-+]?\d{{1,3}})?(?:[{_SPACES}]?%)?"


def with_types(cells: pd.DataFrame, decimal: str | None, *, usual: str | None) -> pd.DataFrame:
    """Turn columns of numbers and of truth values into such, and the signs for "missing" to NaN.

    A column's decimal mark is the one that its numbers allow, else the one that other columns
    show, else, for a number with a point in it, the ``usual`` one.
    """
    coded = {name: pd.factorize(cells[name]) for name in cells.columns}
    values = {name: _without_blanks(distinct) for name, (_, distinct) in coded.items()}
    texts = {name: _texts(column) for name, column in values.items()}
    marks = {
        name: [mark for mark in decimal or ".," if text.str.fullmatch(_number(mark)).all()]
        for name, text in texts.items()
    }
    shown = {allowed[0] for allowed in marks.values() if len(allowed) == 1}
    typed = {}
    for name, column in values.items():
        text = texts[name]
        if marks[name]:
            column[text.index] = _numbers(text, _mark(name, text, marks[name], shown, usual))
        elif text.str.lower().isin(list(_TRUTH)).all():
            column[text.index] = text.str.lower().map(_TRUTH)
        codes = coded[name][0]
        blank = (codes < 0).any() or column.isna().any()
        known = pd.Series([*column, *[np.nan] * int(blank)], dtype=object).infer_objects()
        typed[name] = known.take(codes).reset_index(drop=True)
    return pd.DataFrame(typed)


def _texts(values: pd.Series) -> pd.Series:
    return values[np.array([isinstance(value, str) for value in values], dtype=bool)].astype(str)


def _without_blanks(distinct: pd.Index) -> pd.Series:
    values = pd.Series(distinct.to_numpy(dtype=object), dtype=object, copy=True)
    text = _texts(values)
    blank = text.str.fullmatch(_BLANKS).astype(bool)
    # Among two-letter codes NA is Namibia, or North America.
    if (~blank).any() and text[~blank].str.fullmatch("[A-Z]{2,3}").all():
        blank &= text != "NA"
    values[text.index[blank]] = np.nan
    return values


def _mark(
    name: str, text: pd.Series, allowed: list[str], shown: set[str], usual: str | None
) -> str:
    marked = text[text.str.contains("[.,]").astype(bool)]
    if len(allowed) == 1 or marked.empty:
        return allowed[0]
    if len(shown) == 1:
        return next(iter(shown))
    if usual is not None and not shown and usual in marked.iloc[0]:
        return usual
    raise ModgirtError(
        f"column {name!r} has {marked.iloc[0]!r}, in which the mark could stand before decimals or "
        "between thousands. Give the decimal mark: decimal='.' or decimal=','."
    )


def _numbers(text: pd.Series, decimal: str) -> pd.Series:
    bare = text.str.replace(f"[{',' if decimal == '.' else '.'}{_SPACES}%]", "", regex=True)
    bare = bare.str.replace(",", ".").str.replace("\u2212", "-")
    # Whole numbers stay exact, since identifiers can be longer than a float holds.
    numbers = [int(cell) if cell.lstrip("+-").isdigit() else float(cell) for cell in bare.tolist()]
    return pd.Series(numbers, index=text.index, dtype=object)
