"""What people who answer several items show: the samples' overlap, and how items correlate.

A latent response is a group's mean plus a person's deviation. The covariance of two items over
everyone gives the total latent correlation. Less its within-group part, it gives the latent
covariance between groups. Their difference, rescaled, is the correlation within groups. Shares
are pooled over groups before any inversion, so groups of two people serve as well as large ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from modgirt.survey.polychoric import hermite_coefficients, latent_correlation
from modgirt.survey.table import Pairs, Responses, Survey

_BLOCK = 1 << 18
_PAIRS_AT_ONCE = 10_000
_LARGEST = 0.95


@dataclass(frozen=True)
class _Moments:
    """Sums over the people who answered both of two items, as (item, other item).

    ``shares`` has a last axis of the first item's answers. ``total`` sums products of scores,
    ``within`` products with the first score centred in its cell, over ``freedom`` degrees of
    freedom, and ``variance`` the first item's within-cell variance.
    """

    shares: NDArray[np.float64]
    total: NDArray[np.float64]
    within: NDArray[np.float64]
    freedom: NDArray[np.float64]
    variance: NDArray[np.float64]


def estimate_pairs(survey: Survey) -> Pairs | None:
    """The survey's pairs, or None if no identified person answered two items."""
    responses = survey.responses
    if responses is None or not (np.diff(responses.person) == 0).any():
        return None
    moments = _moments(survey, responses)
    correlation, weight = np.eye(len(survey.items)), np.zeros_like(moments.total)
    first, second = np.nonzero(np.triu(moments.freedom + moments.freedom.T, 1) > 1e-9)
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        q, r = first[start : start + _PAIRS_AT_ONCE], second[start : start + _PAIRS_AT_ONCE]
        correlation[q, r], weight[q, r] = _correlate(moments, q, r)
        correlation[r, q], weight[r, q] = correlation[q, r], weight[q, r]
    return Pairs(_overlap(survey, responses), correlation, weight)


def _overlap(survey: Survey, responses: Responses) -> NDArray[np.float64]:
    """c, with the effective n_qr = sum over people of their weights in the two cells."""
    shape = (survey.n_periods, len(survey.groups))
    place = np.ravel_multi_index((survey.cell_period, survey.cell_group), shape)

    def over_pairs(owner: NDArray, amount: NDArray, size: int = 0) -> NDArray[np.float64]:
        return np.bincount(owner, amount, size) ** 2 - np.bincount(owner, amount**2, size)

    person_place = np.zeros(responses.person[-1] + 1, dtype=int)
    person_place[responses.person] = place[responses.cell]
    size = shape[0] * shape[1]
    shared = np.bincount(person_place, over_pairs(responses.person, responses.weight), size)
    possible = over_pairs(place, survey.counts.sum(axis=1), size)
    overlap = np.divide(shared, possible, out=np.zeros(size), where=possible > 0)
    return overlap.clip(0, 1).reshape(shape)


def _moments(survey: Survey, responses: Responses) -> _Moments:
    n_cells, width = survey.counts.shape
    n_items = len(survey.items)
    size = np.bincount(responses.cell, responses.weight, n_cells).clip(min=1e-300)
    mean = np.bincount(responses.cell, responses.weight * responses.answer, n_cells) / size
    concentration = np.bincount(responses.cell, responses.weight**2, n_cells) / size / size
    sums = np.zeros((4, n_items, n_items))
    shares = np.zeros((n_items * width, n_items))
    edges = np.unique(np.searchsorted(responses.person, responses.person[::_BLOCK]))
    for start, stop in zip(edges, [*edges[1:], len(responses.person)], strict=True):
        # A cell of one person says nothing about variation within a group.
        rows = start + np.flatnonzero(concentration[responses.cell[start:stop]] < 1 - 1e-9)
        if not len(rows):
            continue
        cell, answer = responses.cell[rows], responses.answer[rows]
        person, item = responses.person[rows] - responses.person[start], survey.cell_item[cell]
        root, own = np.sqrt(responses.weight[rows]), responses.weight[rows] / size[cell]
        centred = answer - mean[cell]
        asked, scores = (_matrix(v, person, item, n_items) for v in (root, root * answer))
        # Centring one score alone shrinks the expected product by exactly 1 - own, whoever else
        # answered either item; the expected square shrinks by 1 - 2 own + concentration.
        square = centred**2 / np.maximum(1 - 2 * own + concentration[cell], 1e-12)
        factors = [(answer, scores), (centred, scores), (1 - own, asked), (square, asked)]
        for total, (left, right) in zip(sums, factors, strict=True):
            total += _dense(_matrix(root * left, person, item, n_items).T @ right)
        chosen = _matrix(root, person, item * width + answer, n_items * width)
        shares += _dense(chosen.T @ asked)
    return _Moments(shares.reshape(n_items, width, n_items).transpose(0, 2, 1), *sums)


def _matrix(values: NDArray, person: NDArray, column: NDArray, n_columns: int) -> Any:
    """A (person, column) matrix, dense unless it is nearly empty."""
    shape = (int(person[-1]) + 1, n_columns)
    if shape[0] * n_columns > 8 * len(values):
        return sparse.csr_array((values, (person, column)), shape=shape)
    matrix = np.zeros(shape)
    matrix[person, column] = values
    return matrix


def _dense(matrix: Any) -> NDArray[np.float64]:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _correlate(moments: _Moments, q: NDArray, r: NDArray) -> tuple[NDArray, NDArray]:
    """The within-group latent correlation of some pairs of items, and its precision at zero."""
    size = moments.shares[q, r].sum(axis=1)
    score = np.arange(moments.shares.shape[2])
    means, series, inside, information = [], [], [], []
    for one, other in ((q, r), (r, q)):
        shares = moments.shares[one, other] / size[:, None]
        mean = shares @ score
        variance = shares @ score**2 - mean**2
        within = moments.variance[one, other] / size
        h = hermite_coefficients(1 - shares.cumsum(axis=1)[:, :-1])
        share_inside = 1 - latent_correlation(h * h, variance - within)
        varies = (variance > 1e-9) & (within > 1e-9)
        means.append(mean)
        series.append(h)
        inside.append(share_inside)
        information.append(np.where(varies, h[0] ** 2 * share_inside / within.clip(min=1e-9), 0))
    freedom = (moments.freedom[q, r] + moments.freedom[r, q]) / 2
    within = (moments.within[q, r] + moments.within[r, q]) / 2 / freedom
    total = moments.total[q, r] / size - means[0] * means[1]
    both = series[0] * series[1]
    covariance = latent_correlation(both, total) - latent_correlation(both, total - within)
    correlation = np.clip(covariance / np.sqrt(inside[0] * inside[1]), -_LARGEST, _LARGEST)
    weight = freedom * np.minimum(information[0], 1) * np.minimum(information[1], 1)
    return np.where(weight > 0, correlation, 0), weight
