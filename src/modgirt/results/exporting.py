"""Draws as a long table, and tables as files for R, Stata and spreadsheets."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError
from modgirt.record import chunks, stacked
from modgirt.results.files import PathLike, replacing
from modgirt.results.response import thinned_draws
from modgirt.results.summary import label_table, select

MAX_ROWS = 50_000_000
# What a spreadsheet would run as a formula. A signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)\s*[=+\-@]")


def tidy_draws(
    source: xr.DataTree | xr.DataArray, variable: str | None = None, *, draws: int | None = None
) -> pd.DataFrame:
    """A long table with a row for each draw of each parameter.

    Parameters
    ----------
    source, variable
        As in :func:`summary`.
    draws
        Keep about this many draws, evenly spaced. A table is limited to 50 million rows.

    Returns
    -------
    pandas.DataFrame
        ``chain``, ``draw``, the labels, and the values under the variable's name.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> list(modgirt.tidy_draws(idata, "loading"))[:5]
    ['chain', 'draw', 'item', 'dimension', 'loading']
    """
    return pd.concat(_pieces(thinned_draws(select(source, variable), draws)), ignore_index=True)


def export(
    source: xr.DataTree | xr.DataArray | pd.DataFrame,
    path: PathLike,
    variable: str | None = None,
    *,
    draws: int | None = None,
) -> None:
    """Write tidy draws, or any table, to a file that R or Stata reads.

    Parameters
    ----------
    source, variable, draws
        As in :func:`tidy_draws`; or a table, such as :func:`summary` returns.
    path
        A name that ends in ``.csv``, ``.csv.gz`` or ``.dta``. In a CSV file, a label that a
        spreadsheet would run as a formula gets a leading apostrophe.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     modgirt.export(pd.DataFrame({"mean": [0.5]}), f"{folder}/table.dta")
    ...     pd.read_stata(f"{folder}/table.dta")["mean"].tolist()
    [0.5]
    """
    name = Path(path).name.lower()
    if not name.endswith((".csv", ".csv.gz", ".dta")):
        raise ModgirtError(
            f"Cannot export to {str(path)!r}: the name must end in .csv, .csv.gz or .dta. "
            "modgirt.save writes a whole fit."
        )
    if isinstance(source, pd.DataFrame):
        pieces = iter([source.reset_index() if any(source.index.names) else source])
    else:
        pieces = _pieces(thinned_draws(select(source, variable), draws))
    with replacing(path) as temporary:
        if name.endswith(".dta"):
            pd.concat(pieces, ignore_index=True).to_stata(temporary, write_index=False, version=118)
            return
        opener = gzip.open if name.endswith(".gz") else open
        with opener(temporary, "wt", encoding="utf-8", newline="") as file:
            for position, piece in enumerate(pieces):
                _inert(piece).to_csv(file, index=False, header=position == 0, lineterminator="\n")


def _pieces(draws: xr.DataArray) -> Iterator[pd.DataFrame]:
    if draws.size > MAX_ROWS:
        raise ModgirtError(
            f"The table would have {draws.size:,} rows, and the limit is {MAX_ROWS:,}. "
            "Keep fewer draws, such as draws=400, or poststratify first."
        )
    labels, values = label_table(draws), stacked(draws)
    for name in labels:
        if pd.api.types.is_string_dtype(labels[name]):
            labels[name] = pd.Categorical(labels[name], labels[name].unique())
    for part in chunks(len(values), 4 * len(labels)):
        sample = np.arange(part.start, part.stop)
        chain, draw = np.divmod(sample.repeat(len(labels)), draws.sizes["draw"])
        piece = labels.iloc[np.tile(labels.index, len(sample))].reset_index(drop=True)
        piece.insert(0, "chain", draws["chain"].values[chain].astype(np.int32))
        piece.insert(1, "draw", draws["draw"].values[draw].astype(np.int32))
        piece[draws.name or "value"] = values[part].ravel()
        if "approximate" in draws.attrs:
            piece["approximate"] = True
        yield piece


def _inert(table: pd.DataFrame) -> pd.DataFrame:
    def guarded(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    text = table.apply(lambda column: column.map(guarded) if column.dtype.kind in "OU" else column)
    return text.rename(columns=guarded)
