"""Choose the reader for a file, and turn its failures into plain messages."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import pandas as pd

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.survey.frames import as_frame
from modgirt.survey.reading import labelled, sheets
from modgirt.survey.reading.cells import with_types

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_READSTAT = (".dta", ".sav", ".zsav", ".por")
_R = (".rds", ".rda", ".rdata")
_PARQUET = (".parquet", ".pq")


def read_survey(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    user_missing: Literal["blank", "keep"] = "blank",
) -> pd.DataFrame:
    """Read a CSV, Excel, Stata, SPSS, R or Parquet file.

    Answers stay as codes, which carry their order. Variable labels, value labels and
    user-missing codes travel in the frame's ``attrs``, where `Model` and `draft_codebook` find
    them. Title rows, empty rows and stray spaces in a CSV file or a spreadsheet are skipped.

    Parameters
    ----------
    path : path
        The file, whose extension gives its format. A text file may be gzipped.
    sheet : str, optional
        The sheet of a workbook, or the data frame of an ``.RData`` file, if it has several.
    encoding : str, optional
        Such as ``"cp1252"``. By default a text file is UTF-8, and others state their own.
    decimal : {".", ","}, optional
        The decimal mark of a text file. It is needed only if no number shows which it is.
    user_missing : {"blank", "keep"}
        Whether user-missing codes become NaN or stay as codes. `Model` drops kept codes too,
        unless a codebook lists them as answers.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import modgirt, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "polls.csv")
    ...     _ = file.write_text("Trust in government\\n\\nyear;percent\\n1999;41,5\\n")
    ...     modgirt.read_survey(file)
       year  percent
    0  1999     41.5
    """
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, [".", ","])
    if user_missing not in ("blank", "keep"):
        raise unknown("user_missing option", user_missing, ["blank", "keep"])
    with _reading(path, _TEXT + _EXCEL + _READSTAT + _R + _PARQUET) as (file, kind):
        if sheet is not None and kind not in _EXCEL + _R:
            raise ModgirtError("sheet= is for workbooks and .RData files.")
        if kind in _TEXT:
            cells, delimiter = sheets.read_text(file, encoding)
            return with_types(cells, decimal, usual="." if delimiter == "," else None)
        if kind in _EXCEL:
            return with_types(sheets.read_workbook(file, sheet), decimal, usual=None)
        if kind in _PARQUET:
            return as_frame(pd.read_parquet(file))
        if kind in _R:
            frame, columns = labelled.read_r(file, sheet, encoding)
        else:
            frame, columns = labelled.read_stat(file, encoding)
        return labelled.attach(as_frame(frame), columns, keep=user_missing == "keep")


def read_cells(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A codebook's cells as they stand: ``1,2`` is a list there, and not a number."""
    with _reading(path, _TEXT + _EXCEL) as (file, kind):
        if kind in _TEXT:
            cells = sheets.read_text(file, None)[0]
        else:
            cells = sheets.read_workbook(file, None, having="item")
    # The apostrophe is what stops exported text from running as a spreadsheet formula.
    return cells.astype(object).replace(r"^'(?=[-+=@])", "", regex=True)


@contextmanager
def _reading(path: str | os.PathLike[str], kinds: tuple[str, ...]) -> Iterator[tuple[Path, str]]:
    if not isinstance(path, str | os.PathLike):
        raise ModgirtError(f"A file's path is needed, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    kind = Path(file.name.lower().removesuffix(".gz")).suffix
    if not file.is_file():
        raise ModgirtError(f"There is no file {str(path)!r}.")
    if kind not in kinds:
        raise ModgirtError(f"The extension of {file.name!r} is not one of {listing(kinds, 20)}.")
    try:
        yield file, kind
    except ModgirtError as error:
        raise ModgirtError(f"In {file.name!r}: {error}") from None
    except UnicodeError as error:
        raise ModgirtError(
            f"{file.name!r} is not in the expected encoding ({error}). Save it as UTF-8, or give "
            "its encoding: 'cp1252' is usual from Windows, and 'utf-16' for 'Unicode text'."
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise ModgirtError(f"{file.name!r} cannot be read as a {kind} file: {error}") from error
