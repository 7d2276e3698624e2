"""The table in a text file or a workbook: its header found, and its cells not yet typed."""

import csv
import gzip
import io
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.survey.frames import as_frame, plain

_SAMPLE = 200
_DELIMITERS = "\t;|,"


def read_text(file: Path, encoding: str | None) -> tuple[pd.DataFrame, str]:
    """The cells of a delimited file, as text, and its delimiter."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    with opener(file, "rt", encoding=encoding or "utf-8") as stream:
        lines = list(islice(stream, _SAMPLE))
        rest = stream.read()
    lines = [line.removeprefix("\ufeff") for line in lines]
    if any("\0" in line for line in lines):
        raise UnicodeError("it has null characters")
    delimiter = max(_DELIMITERS, key=lambda sign: _regularity(lines, sign))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    sample = [(row, reader.line_num) for row in reader]
    header, line = sample[_header_row([row for row, _ in sample])]
    body = "".join(lines[line:]) + rest
    filled = [len(row) for row, end in sample if end > line and any(row)]
    # Some programs end every data line, or only the header, with a delimiter.
    width = filled[0] if filled and abs(filled[0] - len(header)) == 1 else len(header)
    if width != len(header) and not _only_trailing(header, sample, line, width):
        width = len(header)
    header = [*header, ""][:width]
    irregular = []

    def judge(row: Any) -> str:
        if row.text.strip(f'{delimiter} \t"'):
            irregular.append(row)
        return "error" if irregular else "skip"

    names = [str(i) for i in range(width)]
    try:
        table = arrow_csv.read_csv(
            io.BytesIO((body.rstrip("\n\x1a") + "\n\n").encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=judge
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not irregular:
            raise
        row = irregular[0]
        number = line + 1 + f"\n{body}".partition(f"\n{row.text}\n")[0].count("\n")
        raise ModgirtError(
            f"line {number:,} has {row.actual_columns} cells where the header has {width}: "
            f"{row.text[:80]!r}. Delete it if it is a note; otherwise look for a missing cell, an "
            f"unclosed quotation mark, or a {delimiter!r} in a cell that has no quotation marks."
        ) from None
    if len(table) and table[width - 1][-1].as_py().endswith("\n\n"):
        raise ModgirtError(f"a quotation mark in data row {len(table):,} is never closed.")
    return _table(header, table.to_pandas(strings_to_categorical=True)), delimiter


def _only_trailing(
    header: list[str], sample: list[tuple[list[str], int]], line: int, width: int
) -> bool:
    longer = [row for row, end in sample if end > line and row] if width > len(header) else [header]
    return not any(row[-1].strip() for row in longer)


def _regularity(lines: Sequence[str], delimiter: str) -> int:
    """How many lines split into the same number of cells, if that is more than one."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1)
    return max(widths.values(), default=0)


def read_workbook(file: Path, sheet: str | None, having: str | None = None) -> pd.DataFrame:
    """The cells of the named sheet, of the only one with data, or of one ``having`` a column."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(file) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown("sheet", sheet, book.sheet_names)
        names = book.sheet_names if sheet is None else [sheet]
        merged = file.suffix.lower() != ".ods"
        grids = {n: _grid(book.get_sheet_by_name(n, load_merged_cells=merged)) for n in names}
    tables = {name: rows for name, rows in grids.items() if len(rows) > 1 and len(rows[0]) > 1}
    headers = {name: _header_row(rows[:_SAMPLE]) for name, rows in tables.items()}
    if having is not None and len(tables) > 1:
        titles = {n: [str(cell).strip().lower() for cell in tables[n][headers[n]]] for n in tables}
        tables = {name: tables[name] for name in tables if having in titles[name]} or tables
    if len(tables) != 1:
        remedy = "Choose one with sheet=." if having is None else "Keep one in the workbook."
        raise ModgirtError(
            f"several sheets hold tables: {listing(tables)}. {remedy}"
            if tables
            else "no sheet holds a table."
        )
    [(name, rows)] = tables.items()
    header, body = rows[headers[name]], rows[headers[name] + 1 :]
    return _table(header, pd.DataFrame(body, columns=range(len(header)), dtype=object))


def _grid(sheet: Any) -> list[list[Any]]:
    """A sheet's rows. A cell merged down a column holds for each row that it spans."""
    rows = sheet.to_python()
    first_row, first_column = sheet.start or (0, 0)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        start, column = top - first_row, left - first_column
        if left == right and 0 <= start < len(rows) and 0 <= column < len(rows[0]):
            for row in rows[start + 1 : bottom - first_row + 1]:
                row[column] = rows[start][column]
    return rows


def _header_row(rows: Sequence[Sequence[Any]]) -> int:
    """The first row about as full as the fullest. Titles and notes above it have few cells."""
    filled = [[plain(cell) is not None for cell in row] for row in rows]
    most = max(map(sum, filled), default=0)
    if not most:
        raise ModgirtError("there are no rows.")
    return next(
        i
        for i, row in enumerate(filled)
        if sum(row) >= 0.75 * most or (1 < sum(row) == most - 1 and not row[0])
    )


def _table(header: Sequence[Any], cells: pd.DataFrame) -> pd.DataFrame:
    """Name the columns and strip the cells. Empty rows, and empty unnamed columns, go."""
    titles = [plain(cell) for cell in header]
    columns, names = [], []
    for i, title in enumerate(titles):
        column = _stripped(cells.iloc[:, i])
        if title is not None or column.notna().any():
            names.append(f"unnamed_{i + 1}" if title is None else " ".join(str(title).split()))
            columns.append(column)
    table = as_frame(pd.concat(columns, axis=1, keys=names), "the header")
    table = table.dropna(how="all").reset_index(drop=True)
    repeated = (table.iloc[:, 0] == names[0]) & (table.iloc[:, -1] == names[-1])
    if repeated.any():
        raise ModgirtError(
            f"data row {repeated.argmax() + 1:,} repeats the header. Delete it, once you have "
            "checked that the columns below it are in the same order."
        )
    return table


def _stripped(column: pd.Series) -> pd.Series:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series([plain(cell) for cell in column], dtype=object)
    text = column.cat.categories.astype(str).str.strip()
    # After a delimiter and a space, a parser takes quotation marks for part of the cell.
    text = text.where(~column.cat.categories.astype(str).str.fullmatch(r' +".*" *'), text.str[1:-1])
    recode, distinct = pd.factorize(text.where(text != ""))
    return pd.Series(pd.Categorical.from_codes(recode[column.cat.codes], distinct))
