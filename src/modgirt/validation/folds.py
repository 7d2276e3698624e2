"""Which cells each fold holds out."""

import warnings
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.survey import lookup
from modgirt.survey.frames import as_frame
from modgirt.survey.table import Survey

Scheme = Literal["cell", "group_period", "last_periods"]


def held_out(
    survey: Survey, folds: Scheme | pd.DataFrame, k: int | None, seed: int
) -> dict[Any, NDArray[np.intp]]:
    """The positions of each fold's cells, by the fold's name."""
    if isinstance(folds, str):
        fold = _by_scheme(survey, folds, k, np.random.default_rng(seed))
    elif isinstance(folds, Integral):
        raise ModgirtError(f"folds= is the kind of folds. For their number, write k={folds}.")
    elif k is not None:
        raise ModgirtError("Your table of folds sets their number, so leave out k=.")
    else:
        fold = _by_table(survey, folds)

    # A fold that holds all of an item's cells leaves nothing to learn the item from.
    stranded = (
        fold.groupby([survey.cell_item, fold]).transform("size").to_numpy(dtype=float)
        == (np.bincount(survey.cell_item)[survey.cell_item])
    )
    cells = fold.groupby(fold.mask(stranded), observed=True).indices
    if not cells:
        raise ModgirtError(
            "No cell can be held out: each fold must leave some cells of its items to learn "
            "from. Use folds='cell', or more folds."
        )
    if stranded.any():
        names = [survey.items[q].name for q in np.unique(survey.cell_item[stranded])]
        warnings.warn(
            f"All the cells of {listing(names)} fall in one fold, which would leave nothing to "
            f"learn from. These {stranded.sum()} cells stay in every fit and are not scored.",
            ModgirtWarning,
            stacklevel=4,
        )
    return {name: cells[name] for name in sorted(cells)}


def _by_scheme(survey: Survey, scheme: str, k: int | None, rng: np.random.Generator) -> pd.Series:
    if scheme not in get_args(Scheme):
        raise unknown("kind of folds", scheme, get_args(Scheme))
    if scheme == "last_periods":
        surveyed = np.unique(survey.cell_period)
        if len(surveyed) == 1:
            raise ModgirtError("folds='last_periods' needs two or more surveyed periods.")
        last = surveyed[-_checked(1 if k is None else k, 1, len(surveyed) - 1, "periods") :]
        return pd.Series(1, index=range(len(survey.counts)), dtype="Int64").where(
            np.isin(survey.cell_period, last)
        )
    if scheme == "cell":
        # Dealing each item's cells out in turn spreads every item over the folds.
        unit = np.argsort(np.lexsort([rng.random(len(survey.counts)), survey.cell_item]))
    else:
        codes = pd.factorize(survey.cell_period * len(survey.groups) + survey.cell_group)[0]
        unit = rng.permutation(codes.max() + 1)[codes]
    n_units = int(unit.max()) + 1
    return pd.Series(1 + unit % _checked(min(10, n_units) if k is None else k, 2, n_units, "folds"))


def _checked(k: int, least: int, most: int, what: str) -> int:
    if not isinstance(k, Integral) or not least <= k <= most:
        raise ModgirtError(
            f"k= is the number of {what} held out. With these data it must be a whole number "
            f"from {least} to {most}, not {k!r}."
        )
    return k


def _by_table(survey: Survey, given: Any) -> pd.Series:
    table, grid = as_frame(given, "folds="), lookup.cell_grid(survey)
    keys = [name for name in grid if name in table]
    if "fold" not in table or not keys:
        raise ModgirtError(
            f"A table of folds needs a column 'fold' and some of {listing(grid.columns)}, "
            f"but has {listing(table.columns)}."
        )
    codes = lookup.coded(survey, table, keys)
    advice = "A cell belongs to one fold: give the table of folds one row for each."
    fold = lookup.spread_over(survey, grid, lookup.distinct(codes, table["fold"]), keys, advice)
    unused = ~pd.MultiIndex.from_frame(codes).isin(pd.MultiIndex.from_frame(grid[keys]))
    if unused.any():
        message = (
            f"{unused.sum():,} of {len(table):,} rows in the table of folds match no cell of the "
            f"data. The first is {table.loc[unused, keys].iloc[0].to_dict()}."
        )
        if unused.all():
            raise ModgirtError(f"{message} Code its columns as the data's are.")
        warnings.warn(message, ModgirtWarning, stacklevel=5)
    return fold.convert_dtypes()
