"""Score a fit's predictions of cells that it has not seen."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr, ndtri

from modgirt.results.response import (
    Cells,
    answer_probabilities,
    log_probability,
    replicate_shares,
)
from modgirt.specification import Specification
from modgirt.survey.table import Survey

Floats = NDArray[np.float64]
MOST_DRAWS = 2000
# Shares this close are the same share, summed in another order.
TIE = 1e-9
_SMALLEST_SHARE = 1e-6


def score_cells(
    idata: xr.DataTree,
    spec: Specification,
    held: NDArray[np.intp],
    ci_prob: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Each held-out cell's scores. ``spec`` has all the cells, and ``idata`` saw the others."""
    survey = spec.survey
    counts = survey.counts[held]
    n = counts.sum(axis=1)
    observed = _at_or_above(counts / n[:, None])
    probits, below, not_above = (np.zeros(observed.shape) for _ in range(3))
    log_total, n_draws = np.full(len(held), -np.inf), 0
    for block in answer_probabilities(
        idata,
        Cells(survey.cell_item[held], survey.cell_period[held], survey.cell_group[held]),
        sample="same",
        overlap=survey.pairs.overlap if survey.pairs and spec.layered else None,
        draws=MOST_DRAWS,
        rng=rng,
    ):
        replicated = _at_or_above(replicate_shares(block, n, rng))
        # The median makes the least absolute error, and the mean probit is near it.
        probits += ndtri(_at_or_above(block.p).clip(_SMALLEST_SHARE, 1 - _SMALLEST_SHARE)).sum(0)
        below += (replicated < observed - TIE).sum(axis=0)
        not_above += (replicated <= observed + TIE).sum(axis=0)
        log_total = np.logaddexp(log_total, logsumexp(log_probability(block, counts), axis=0))
        n_draws += len(block.p)

    n_cuts = survey.n_answers[survey.cell_item[held]] - 1
    real = np.arange(observed.shape[1]) < n_cuts[:, None]
    by_cut = {
        "mae": np.abs(ndtr(probits / n_draws) - observed),
        "coverage": covered(below / n_draws, not_above / n_draws, ci_prob),
        "reference_mae": np.abs(_at_or_above(group_item_mean(survey, held)) - observed),
    }
    scores = {name: values.mean(axis=1, where=real) for name, values in by_cut.items()}
    log_score = log_total - np.log(n_draws)
    return pd.DataFrame({"n": n, "cuts": n_cuts, "log_score": log_score, **scores}, index=held)


def covered(below: Floats, not_above: Floats, ci_prob: float) -> Floats:
    """Whether a value is in the central interval, from the shares of replicates under it.

    A value tied with some replicates spans a range of quantiles, and counts by the part of that
    range which is inside. Otherwise small cells would seem better covered than they are.
    """
    low, high = (1 - ci_prob) / 2, (1 + ci_prob) / 2
    inside = np.clip(not_above, low, high) - np.clip(below, low, high)
    untied = ((low <= below) & (below <= high)).astype(float)
    return np.divide(inside, not_above - below, out=untied, where=not_above > below)


def group_item_mean(survey: Survey, held: NDArray[np.intp]) -> Floats:
    """Shares predicted with no model: the mean of the other cells of the same group and item,
    or of the same item where the group has none."""
    shares = pd.DataFrame(survey.counts / survey.counts.sum(axis=1, keepdims=True))
    shares.iloc[held] = np.nan
    own = shares.groupby([survey.cell_item, survey.cell_group]).transform("mean")
    return own.fillna(shares.groupby(survey.cell_item).transform("mean")).to_numpy()[held]


def _at_or_above(shares: Floats) -> Floats:
    """The share at or above each answer but the lowest."""
    return shares[..., :0:-1].cumsum(axis=-1)[..., ::-1]


def clustered_mean(
    values: pd.Series, weights: pd.Series, cluster: pd.Series
) -> tuple[float, float]:
    """A weighted mean, and a standard error that lets cells of one cluster correlate."""
    mean = float(np.average(values, weights=weights))
    totals = ((values - mean) * weights).groupby(cluster).sum()
    return mean, float(totals.std() * np.sqrt(len(totals)) / weights.sum())
