"""Stata, SPSS and R files, with their labels and user-missing codes."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.survey.frames import as_code, is_number, natural_order, with_labels


@dataclass(frozen=True)
class Column:
    """What a file says of a column. ``missing`` holds ranges, each its lowest and highest code."""

    label: str | None = None
    values: Mapping[Any, str] = field(default_factory=dict)
    missing: list[tuple[Any, Any]] = field(default_factory=list)


def attach(frame: pd.DataFrame, columns: Mapping[str, Column], *, keep: bool) -> pd.DataFrame:
    """Record the labels in the frame, and blank its user-missing codes unless they are kept."""
    labels, blanked = {}, {}
    for name, column in columns.items():
        values = {as_code(code): str(text).strip() for code, text in column.values.items()}
        values.pop(None, None)
        present = frame[name].dropna().unique().tolist() if column.missing else []
        found = [code for code in present if _within(as_code(code), column.missing)]
        if found and not keep:
            blanked[name] = frame[name].mask(frame[name].isin(found))
        single = [low for low, high in column.missing if low == high]
        codes = {*map(as_code, found + single), *(v for v in values if _within(v, column.missing))}
        missing = sorted(codes - {None}, key=natural_order)
        if column.label or values or missing:
            labels[name] = {
                "label": column.label,
                "values": values,
                "missing": missing,
                "dropped": missing if keep else [],
            }
    merged = {name: blanked.get(name, frame[name]) for name in frame.columns}
    return with_labels(pd.DataFrame(merged).reset_index(drop=True), labels)


def _within(code: Any, ranges: list[tuple[Any, Any]]) -> bool:
    return any(
        low <= code <= high if is_number(code) and is_number(low) else code == as_code(low)
        for low, high in ranges
    )


def read_stat(file: Path, encoding: str | None) -> tuple[pd.DataFrame, dict[str, Column]]:
    """A Stata or SPSS file. Stata's ``.a`` to ``.z`` arrive blank."""
    import pyreadstat

    kind = file.suffix.lower()
    if kind == ".dta":
        frame, meta = pyreadstat.read_dta(file, encoding=encoding)
    elif kind == ".por":
        frame, meta = pyreadstat.read_por(file)
    else:
        frame, meta = pyreadstat.read_sav(file, encoding=encoding, user_missing=True)
    columns = {}
    for name in frame.columns:
        values = meta.variable_value_labels.get(name, {})
        spans: list[Any] = meta.missing_ranges.get(name, [])
        missing = [(span["lo"], span["hi"]) for span in spans]
        if kind == ".dta":
            values = {f".{c}" if isinstance(c, str) else c: text for c, text in values.items()}
            missing = [(code, code) for code in values if isinstance(code, str)]
        columns[name] = Column(meta.column_names_to_labels.get(name), values, missing)
    return frame, columns


def read_r(
    file: Path, name: str | None, encoding: str | None
) -> tuple[pd.DataFrame, dict[str, Column]]:
    """A data frame saved by R. Parsing the file runs none of the code that it may hold."""
    import rdata

    def table(vectors: Mapping[str, Any], attrs: Mapping[str, Any]) -> _Table:
        pairs = {str(k): v if isinstance(v, _Vector) else _Vector(v) for k, v in vectors.items()}
        bare = {key: vector.values for key, vector in pairs.items()}
        frame = rdata.conversion.dataframe_constructor(bare, attrs)
        return _Table(frame, {key: vector.column for key, vector in pairs.items()})

    constructors = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": table,
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D"),
        "POSIXct": _moment,
        "haven_labelled": _labelled_vector,
    }
    read = rdata.read_rds if file.suffix.lower() == ".rds" else rdata.read_rda
    with warnings.catch_warnings():
        # Tibbles and their like are data frames under further class names.
        warnings.filterwarnings("ignore", "Missing constructor for R class")
        content = read(file, constructor_dict=constructors, default_encoding=encoding or "utf-8")
    objects = content if isinstance(content, dict) else {file.stem: content}
    tables = {str(key): value for key, value in objects.items() if isinstance(value, _Table)}
    if name is not None and name not in tables:
        raise unknown("data frame", name, tables)
    if not tables:
        raise ModgirtError("there is no data frame.")
    if name is None and len(tables) > 1:
        raise ModgirtError(f"there are data frames {listing(tables)}. Choose one with sheet=.")
    chosen = tables[name or next(iter(tables))]
    return chosen.frame, chosen.columns


@dataclass(frozen=True)
class _Vector:
    values: Any
    column: Column = field(default_factory=Column)


@dataclass(frozen=True)
class _Table:
    frame: pd.DataFrame
    columns: dict[str, Column]


def _floats(vector: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(vector).astype(float), np.nan)


def _moment(seconds: Any, attrs: Mapping[str, Any]) -> pd.DatetimeIndex:
    zone = str(attrs.get("tzone", [""])[0]) or "UTC"
    return pd.to_datetime(_floats(seconds), unit="s", utc=True).tz_convert(zone).tz_localize(None)


def _labelled_vector(values: Any, attrs: Mapping[str, Any]) -> _Vector:
    """A vector as the haven package reads it from Stata or SPSS."""
    named = attrs.get("labels")
    labels = {}
    if named is not None:
        texts = named.coords[named.dims[0]].values.tolist()
        labels = dict(zip(named.values.tolist(), texts, strict=True))
    missing = [(code, code) for code in np.asarray(attrs.get("na_values", [])).tolist()]
    if "na_range" in attrs:
        low, high = np.asarray(attrs["na_range"]).tolist()
        missing.append((low, high))
    label = str(attrs["label"][0]) if "label" in attrs else None
    return _Vector(values, Column(label, labels, missing))
