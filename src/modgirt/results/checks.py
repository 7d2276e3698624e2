"""Posterior predictive checks: the data beside replicates of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import unknown
from modgirt.record import group_model, metadata
from modgirt.results.prediction import answer_values, cell_labels
from modgirt.results.response import (
    Array,
    Block,
    answer_counts,
    answer_probabilities,
    fitted_cells,
    replicate_shares,
    thinned,
    whole_trials,
)
from modgirt.results.summary import intervals
from modgirt.results.tree import group_table

# An item is flagged when it misfits surely, given how many are tested, and by enough to matter.
_MISFIT_P, _MISFIT_RATIO = 0.05, 1.25


def predictive_check(
    idata: xr.DataTree,
    *,
    by: str | None = None,
    draws: int | None = 200,
    ci_prob: float = 0.9,
    seed: int | None = 0,
) -> pd.DataFrame:
    """The observed share of each answer beside the shares in replicated surveys.

    Parameters
    ----------
    idata
        A fit of :class:`Model`.
    by
        Split each item by ``"period"``, ``"group"``, a grouping variable, or ``"cell"``.
    draws, seed
        The number of replicates, and their seed.
    ci_prob
        The probability of the equal-tailed interval.

    Returns
    -------
    pandas.DataFrame
        ``n`` and ``observed``; the ``mean``, ``lower`` and ``upper`` of the replicates; and
        ``p_value``, the share of them above the observed value, with ties counting half.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> list(modgirt.predictive_check(idata))
    ['item', 'answer', 'n', 'observed', 'mean', 'lower', 'upper', 'p_value']
    """
    record = group_model(idata, "predictive_check")
    cells, counts = fitted_cells(idata)
    labels, groups = cell_labels(idata, cells), group_table(idata)
    splits = {name: labels[[name]] for name in labels.columns[1:]} | {"cell": labels.iloc[:, 1:]}
    if "period" in splits:
        splits[record["columns"]["period"]] = splits["period"]
    for variable, name in record["coordinates"].items():
        splits.setdefault(variable, pd.DataFrame({name: groups[variable].values[cells.group]}))
    if by is not None and by not in splits:
        raise unknown("split", by, splits)
    labels = labels[["item"]] if by is None else labels[["item"]].join(splits[by])
    stratum = labels.groupby(list(labels), sort=False).ngroup().to_numpy()
    order = np.argsort(stratum, kind="stable")
    starts = np.unique(stratum[order], return_index=True)[1]
    item = cells.item[order[starts]]
    row, answer = np.nonzero(np.arange(counts.shape[1]) < answer_counts(idata)[item, None])
    n = counts.sum(axis=1)
    total = np.add.reduceat(n[order], starts)[row]

    def pooled(values: Array) -> Array:
        return np.add.reduceat(values[..., order, :], starts, axis=-2)[..., row, answer] / total

    sizes = thinned(idata, draws).sizes
    replicated = np.empty((sizes["chain"] * sizes["draw"], len(row)), np.float32)
    for block, shares in _replicates(idata, draws, seed):
        replicated[block.part] = pooled(shares * n[:, None])
    observed = pooled(counts)
    bounds = intervals(xr.DataArray(replicated[None], dims=("chain", "draw", "row")), ci_prob)
    above, level = ((replicated > observed + gap).mean(axis=0) for gap in (1e-6, -1e-6))
    return (
        labels.iloc[order[starts][row]]
        .reset_index(drop=True)
        .assign(answer=answer_values(idata, item[row], answer), n=total, observed=observed)
        .assign(**{name: bounds[name].values for name in ("mean", "lower", "upper")})
        .assign(p_value=(above + level) / 2)
    )


def item_fit(idata: xr.DataTree, *, draws: int | None = 200, seed: int | None = 0) -> pd.DataFrame:
    """How well the model reproduces each item's cells.

    Parameters
    ----------
    idata
        A fit of :class:`Model`.
    draws, seed
        The number of replicates, and their seed.

    Returns
    -------
    pandas.DataFrame
        For each item: ``mae``, the mean absolute error of the shares above each cut, weighted by
        cell size; ``ratio``, the data's Freeman-Tukey discrepancy over the replicates', which is
        near one when the model fits; ``p_value``, the share of replicates that fit worse; and
        ``misfit``, true when that is at most 0.05 over the number of items and the ratio is
        above 1.25.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> list(modgirt.item_fit(idata))
    ['item', 'cells', 'n', 'mae', 'ratio', 'p_value', 'misfit']
    """
    group_model(idata, "item_fit")
    cells, counts = fitted_cells(idata)
    n, n_answers = counts.sum(axis=1), answer_counts(idata)
    observed = counts / np.maximum(n, 1e-300)[:, None]

    def by_item(values: Array) -> Array:
        return np.bincount(cells.item, values, len(n_answers))

    def discrepancy(block: Block, shares: Array, size: Array) -> list[Array]:
        # Overdispersion caps what a large cell can show, so its weight is capped too.
        noise = 0 if block.concentration is None else 1 / block.concentration[:, None]
        gap = np.sqrt(shares) - np.sqrt(block.p)
        return [by_item(row) for row in np.vecdot(gap, gap) * size / (1 + size * noise)]

    data, replicates, expected = [], [], np.zeros(counts.shape)
    for block, shares in _replicates(idata, draws, seed):
        data += discrepancy(block, observed, n)
        replicates += discrepancy(block, shares, whole_trials(n).astype(float))
        expected += block.p.sum(axis=0)
    error = np.abs((observed - expected / len(data)).cumsum(axis=1)).sum(axis=1)
    table = pd.DataFrame(
        {
            "item": [item["name"] for item in metadata(idata)["items"]],
            "cells": np.bincount(cells.item, minlength=len(n_answers)),
            "n": by_item(n),
        }
    )
    table["mae"] = by_item(n * error) / table["n"] / (n_answers - 1)
    table["ratio"] = pd.Series(np.mean(data, axis=0)) / np.mean(replicates, axis=0)
    table["p_value"] = (np.array(replicates) >= np.array(data)).mean(axis=0)
    table["misfit"] = (table["p_value"] <= _MISFIT_P / len(table)) & (
        table["ratio"] > _MISFIT_RATIO
    )
    return table


def _replicates(
    idata: xr.DataTree, draws: int | None, seed: int | None
) -> Iterator[tuple[Block, Array]]:
    cells, counts = fitted_cells(idata)
    rng = np.random.default_rng(seed)
    for block in answer_probabilities(idata, cells, sample="same", draws=draws, rng=rng):
        yield block, replicate_shares(block, counts.sum(axis=1), rng)
