"""Predictions for rows, and the pointwise log-likelihood."""

import warnings
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.record import constant, group_model, metadata, stacked
from modgirt.results import matching
from modgirt.results.response import (
    Array,
    Cells,
    Positions,
    answer_probabilities,
    empty_draws,
    fitted_cells,
    log_probability,
    replicate_shares,
    thinned,
)
from modgirt.results.tree import group_table
from modgirt.survey.frames import as_frame


def predict(
    idata: xr.DataTree,
    data: Any = None,
    *,
    kind: Literal["probability", "counts"] = "probability",
    trials: float | str | None = None,
    sample: Literal["new", "same"] = "new",
    draws: int | None = None,
    seed: int | None = None,
) -> xr.DataArray:
    """Draws of the probability of each row's answer, or of its count in a survey.

    Parameters
    ----------
    idata
        A fit of :class:`Model`.
    data
        Rows with the grouping variables, period, item and response, under the column names of
        the fit (``item`` and ``response`` if that had none). Any of the fit's items may be put to
        any of its groups in any of its periods. By default, the rows of ``observed_data``.
    kind
        ``"probability"`` is the population's. ``"counts"`` adds the noise of the cell, of the
        sample's mean and of sampling, as far as the model has them. Rows of one cell share a draw.
    trials
        For counts: how many people answer in each cell, as a number or a column of ``data``.
        By default, as many as in the fit.
    sample
        For counts: whether the people are ``"new"``, or the ``"same"`` who were surveyed.
    draws
        Use about this many draws, evenly spaced, to save time and memory.
    seed
        Seeds the noise, and the bias of an item in a level where it was never asked.

    Returns
    -------
    xarray.DataArray
        (chain, draw, row), with each row's item, response, group and period as coordinates.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> modgirt.predict(idata, draws=20).dims
    ('chain', 'draw', 'row')
    """
    group_model(idata, "predict")
    if kind not in ("probability", "counts"):
        raise unknown("kind", kind, ("probability", "counts"))
    if sample not in ("new", "same"):
        raise unknown("sample", sample, ("new", "same"))
    if kind == "probability" and (trials is not None or sample != "new"):
        raise ModgirtError("trials= and sample= describe counts. Add kind='counts'.")
    table = None if data is None else as_frame(data)
    if table is None:
        cells = fitted_cells(idata)[0]
        cell, answer = (constant(idata, name) for name in ("row_cell", "row_answer"))
    else:
        cells, cell, answer = _locate(idata, table)
    n, overlap = None, None
    if kind == "counts":
        n = _trials(idata, table, trials, cells, cell)
        overlap = None if trials is None else _full_overlap(idata, cells, n)
    rng = np.random.default_rng(seed)
    result = empty_draws(idata, draws, row=len(cell))
    values = stacked(result)
    for block in answer_probabilities(
        idata,
        cells,
        sample="population" if n is None else sample,
        overlap=overlap,
        draws=draws,
        rng=rng,
    ):
        # Rounding takes off the error of dividing whole counts by n and multiplying them back.
        drawn = block.p if n is None else (replicate_shares(block, n, rng) * n[:, None]).round(8)
        values[block.part] = drawn[:, cell, answer]
    labels = cell_labels(idata, cells).iloc[cell]
    labels["response"] = answer_values(idata, cells.item[cell], answer)
    coords = {name: ("row", column.to_numpy()) for name, column in labels.items()}
    return result.assign_coords(row=np.arange(len(cell))).assign_coords(coords).rename(kind)


def log_likelihood(idata: xr.DataTree, *, draws: int | None = None) -> xr.DataTree:
    """The fit with a ``log_likelihood`` group, one value a cell, as ``arviz.loo`` needs.

    Parameters
    ----------
    idata
        A fit of :class:`Model`. It is not changed.
    draws
        Keep about this many draws, evenly spaced, in every group.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> modgirt.log_likelihood(idata).log_likelihood["count"].dims
    ('chain', 'draw', 'cell')
    """
    if group_model(idata, "log_likelihood")["options"]["cell_noise"]:
        warnings.warn(
            "Each cell's noise was fitted to that cell, so arviz.loo and WAIC will flatter this "
            "model. Compare it by cross_validate.",
            ModgirtWarning,
            stacklevel=2,
        )
    cells, counts = fitted_cells(idata)
    result = empty_draws(idata, draws, cell=len(counts))
    values, rng = stacked(result), np.random.default_rng(0)
    for block in answer_probabilities(idata, cells, sample="same", draws=draws, rng=rng):
        values[block.part] = log_probability(block, counts)
    labels = {f"cell_{k}": ("cell", v.to_numpy()) for k, v in cell_labels(idata, cells).items()}
    tree = idata.copy()
    tree["posterior"] = xr.DataTree(thinned(idata, draws))
    if "sample_stats" in tree and draws is not None:
        stats = idata["sample_stats"].to_dataset()
        tree["sample_stats"] = xr.DataTree(stats.sel(draw=result["draw"].values))
    result = result.assign_coords(cell=np.arange(len(counts))).assign_coords(labels)
    tree["log_likelihood"] = xr.DataTree(result.to_dataset(name="count"))
    return tree


def cell_labels(idata: xr.DataTree, cells: Cells) -> pd.DataFrame:
    """The item, period and group of each cell."""
    posterior = idata["posterior"].to_dataset()
    positions = {"item": cells.item, "period": cells.period, "group": cells.group}
    return pd.DataFrame(
        {dim: posterior[dim].values[at] for dim, at in positions.items() if dim in posterior.dims}
    )


def answer_values(idata: xr.DataTree, item: Positions, answer: Positions) -> Any:
    """Answers in the user's own codes."""
    answers = [entry["answers"] for entry in metadata(idata)["items"]]
    first = np.cumsum([0, *map(len, answers)])
    return pd.Series([code for codes in answers for code in codes]).to_numpy()[first[item] + answer]


def _locate(idata: xr.DataTree, table: pd.DataFrame) -> tuple[Cells, Positions, Positions]:
    """The distinct cells that rows name, and each row's cell and answer."""
    record, groups = metadata(idata), group_table(idata)
    item_name, response = (record["columns"].get(key) or key for key in ("item", "response"))
    period_name, variables = record["columns"].get("period"), list(groups.columns)
    needed = [item_name, response, *variables, *([period_name] if period_name else [])]
    matching.require_columns(table, needed, "data")

    names = [entry["name"] for entry in record["items"]]
    item = pd.Index(names).get_indexer(matching.keys(table[item_name]))
    if (item < 0).any():
        raise unknown("item", table[item_name][item < 0].iloc[0], names)
    group = matching.row_keys(groups, variables).get_indexer(matching.row_keys(table, variables))
    if (group < 0).any():
        absent = dict.fromkeys(matching.row_names(table[group < 0], variables))
        raise ModgirtError(
            f"The fit has no group {listing(absent)}. To estimate groups that were not sampled, "
            "give Model population= and predictors=."
        )
    period = np.zeros(len(table), np.intp)
    if period_name:
        period = matching.period_positions(idata, table[period_name])
        if (period < 0).any():
            first, last = idata["posterior"].to_dataset().get_index("period").astype(str)[[0, -1]]
            raise ModgirtError(
                f"The fit's periods, {first} to {last}, do not include "
                f"{listing(table[period_name][period < 0].unique())}. To forecast, give Model a "
                "longer grid in periods=."
            )
    answer = _answer_positions(record["items"], item, table[response])
    distinct, cell = np.unique([item, period, group], axis=1, return_inverse=True)
    return Cells(*distinct), cell.ravel(), answer


def _answer_positions(items: list[dict[str, Any]], item: Positions, given: pd.Series) -> Positions:
    """Answers may be given by their codes or, where those are distinct, by their labels."""
    known: dict[tuple[int, str], int] = {}
    for position, entry in enumerate(items):
        labels = entry["answer_labels"]
        known |= {(position, v): k for k, v in enumerate(labels) if labels.count(v) == 1}
        known |= {(position, v): k for k, v in enumerate(matching.keys(entry["answers"]))}
    pairs = zip(item.tolist(), matching.keys(given), strict=True)
    answer = np.array([known.get(pair, -1) for pair in pairs])
    if (answer < 0).any():
        row = int(np.argmax(answer < 0))
        entry = items[item[row]]
        raise unknown(f"answer to {entry['name']!r} coded", given.iloc[row], entry["answers"])
    return answer


def _trials(
    idata: xr.DataTree,
    table: pd.DataFrame | None,
    trials: float | str | None,
    cells: Cells,
    cell: Positions,
) -> Array:
    if trials is None:
        fitted, counts = fitted_cells(idata)
        known, wanted = (
            pd.MultiIndex.from_arrays([c.item, c.period, c.group]) for c in (fitted, cells)
        )
        at = known.get_indexer(wanted)
        if (at < 0).any():
            absent = cell_labels(idata, cells)[at < 0]
            raise ModgirtError(
                f"The cells {listing(matching.row_names(absent, list(absent)), 5)} were not "
                "surveyed. Say how many people answer with trials=, a number or a column."
            )
        return counts.sum(axis=1)[at]
    if isinstance(trials, str) and table is not None:
        by_row, n = matching.sizes(table, trials, "data"), np.empty(len(cells.item))
        n[cell] = by_row
        if (differs := n[cell] != by_row).any():
            raise ModgirtError(
                f"The column {trials!r} differs between row {table.index[differs][0]} and another "
                "of the same item, group and period. It is the cell's total, so it must agree."
            )
        return n
    if not isinstance(trials, Real) or not 1 <= float(trials) <= 1e12:
        raise ModgirtError(
            f"trials= is a number from 1 to 1e12 or a column of data, not {trials!r}."
        )
    return np.full(len(cells.item), float(trials))


def _full_overlap(idata: xr.DataTree, cells: Cells, n: Array) -> Array:
    """The overlap, 1 / n, when the largest cell's people are the whole sample."""
    people = np.ones(np.atleast_2d(constant(idata, "surveyed")).shape)
    np.maximum.at(people, (cells.period, cells.group), n)
    return 1 / people
