"""Gaussian series, sampled in coordinates that are standard normal given their variances.

Series n follows x_1 ~ Normal(0, a_n^2 First) and x_t ~ Normal(lag x_t-1, s_n^2 Step), with
precision K. The pilot fit sums up the data as an information matrix J and a score h. With
L L' = K + J, the series is x = L^-T (L^-1 h + z). This is the centred form where the data are
strong and the non-centred form where they are weak, and it follows the variances as they move.

L is banded. Arrays have a row for each period and dimension and a column for each series, so
that every inner loop runs over the series.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modgirt.density.guess import Guess
from modgirt.density.tape import Node, Tape
from modgirt.kernel.compiling import Floats, Ints, inline, kernel
from modgirt.kernel.matrices import add_sandwich, invert
from modgirt.kernel.special import exp, log


class Field(NamedTuple):
    z: Node
    value: Node  # Holds the prior mean before the forward pass, which adds x to it.
    known: Floats  # (row, dimension + 1, series): J's rows, then h.
    by_known: Floats  # The derivatives with respect to those. Empty if they are constants.
    slot: Ints  # (2, series): where log a and log s are among the standard deviations.
    band: Node  # (row, k, series): L[row, row - k], with the diagonal inverted.
    vectors: Floats
    matrices: Floats
    weights: Node
    has_mean: bool


# Records a step that rewrites a field's J and h, given the field and the prior's part of h.
Inform = Callable[[Field, Floats], None]


class Dynamics(NamedTuple):
    """The nodes that set a field's prior."""

    first: Node
    step: Node
    lag: Node
    log_sd: Node


def rows(values: Floats) -> Floats:
    """From (period, series, dimension, ...) to a field's layout."""
    n_periods, n_series, n_dims, *rest = values.shape
    return np.moveaxis(values, 1, -1).reshape(n_periods * n_dims, *rest, n_series)


def by_period[T: np.generic](values: NDArray[T], n_dims: int) -> NDArray[T]:
    """From a field's layout to (period, series, dimension)."""
    return values.reshape(len(values) // n_dims, n_dims, values.shape[1]).transpose(0, 2, 1)


def build(
    tape: Tape,
    name: str,
    guess: Guess,
    information: Floats,
    slot: Ints,
    dynamics: Dynamics,
    mean: Floats | None = None,
    inform: Inform | None = None,
) -> Node:
    """A field that is at the guess when z is zero. ``information`` is (period, series, D, D),
    and ``mean`` is what earlier steps put in the node of this name there."""
    n_periods, n_series, n_dims, _ = information.shape
    shape = (n_periods * n_dims, n_series)
    total = by_period(guess.value(name, *shape), n_dims)
    x = total if mean is None else total - mean
    weight, lag = np.exp(-2 * dynamics.log_sd[0][slot])[..., None], dynamics.lag[0, 0]
    steps = weight[1] * (x[1:] - lag * x[:-1]) @ np.linalg.inv(dynamics.step[0])
    score = np.zeros(x.shape)
    score[0] += weight[0] * x[0] @ np.linalg.inv(dynamics.first[0])
    score[1:] += steps
    score[:-1] -= lag * steps
    prior_score = np.ascontiguousarray(rows(score))
    score = score + np.einsum("tnde,tne->tnd", information, total)
    field = Field(
        tape.parameter(f"z {name}", np.zeros(shape)),
        tape.node(name, np.zeros(shape)) if mean is None else tape.nodes[name],
        np.ascontiguousarray(rows(np.concatenate([information, score[..., None]], axis=-1))),
        np.zeros((shape[0] if inform else 0, n_dims + 1, n_series)),
        np.ascontiguousarray(slot, dtype=np.int64),
        np.zeros((2, shape[0], n_dims * min(n_periods, 2), n_series)),
        np.zeros((5, *shape)),
        np.zeros((2, 2, n_dims, n_dims)),
        np.zeros((2, 2, n_series)),
        mean is not None,
    )
    if inform:
        inform(field, prior_score)
    tape.record(forward, backward, field, dynamics)
    return field.value


@inline
def _subtract_product(out: Floats, a: Floats, b: Floats) -> None:
    for n in range(len(out)):
        out[n] -= a[n] * b[n]


@inline
def _multiply(out: Floats, a: Floats) -> None:
    for n in range(len(out)):
        out[n] *= a[n]


@inline
def _first_column(row: int, n_dims: int) -> int:
    return max(0, (row // n_dims - 1) * n_dims)


@kernel
def _solve(band: Floats, n_dims: int, vector: Floats, transposed: bool) -> None:
    """Replace each series by L^-1 times it, or by L^-T times it."""
    if transposed:
        for i in range(len(band) - 1, -1, -1):
            _multiply(vector[i], band[i, 0])
            for j in range(_first_column(i, n_dims), i):
                _subtract_product(vector[j], band[i, i - j], vector[i])
    else:
        for i in range(len(band)):
            for j in range(_first_column(i, n_dims), i):
                _subtract_product(vector[i], band[i, i - j], vector[j])
            _multiply(vector[i], band[i, 0])


@kernel
def _subtract_information(known: Floats, vector: Floats, out: Floats) -> None:
    """out -= J vector."""
    n_dims = known.shape[1] - 1
    for i in range(len(known)):
        start = i - i % n_dims
        for d in range(n_dims):
            _subtract_product(out[i], known[i, d], vector[start + d])


@inline
def _step_factor(period: int, earlier: bool, n_periods: int, lag: float) -> tuple[float, float]:
    """How many times the steps' precision enters a block of K, and its derivative in the lag."""
    if earlier:
        return -lag, -1.0
    followed = 1.0 if period < n_periods - 1 else 0.0
    return (1.0 if period > 0 else 0.0) + followed * lag * lag, 2 * followed * lag


@kernel
def _factorise(field: Field, lag: float) -> None:
    band, first, step = field.band[0], field.matrices[0, 0], field.matrices[0, 1]
    n_dims, first_weight, step_weight = len(first), field.weights[0, 0], field.weights[0, 1]
    n_periods = len(band) // n_dims
    for i in range(len(band)):
        period, d = i // n_dims, i % n_dims
        low, here = max(0, i - d - n_dims), i - d
        for j in range(low, i + 1):
            entry, e = band[i, i - j], (j - low if j < here else j - here)
            stepped = _step_factor(period, j < here, n_periods, lag)[0] * step[d, e]
            started, informed = (first[d, e] if period == 0 else 0.0), 1.0 * (j >= here)
            data = field.known[i, e]
            for n in range(len(entry)):
                entry[n] = informed * data[n] + stepped * step_weight[n] + started * first_weight[n]
            for m in range(low, j):
                _subtract_product(entry, band[i, i - m], band[j, j - m])
            if j < i:
                _multiply(entry, band[j, 0])
            else:
                for n in range(len(entry)):
                    entry[n] = 1 / math.sqrt(entry[n])


def forward(field: Field, dynamics: Dynamics) -> float:
    """Add x to the value. Returns its prior with the Jacobian 1 / det L.

    The prior's exponent is -x'Kx / 2 = (x'Jx - |a|^2) / 2, where a = L'x.
    """
    n_dims, (n_rows, n_series) = dynamics.first.shape[1], field.z[0].shape
    n_steps, value = n_rows // n_dims - 1, 0.0
    value -= 0.5 * n_series * invert(dynamics.first[0], n_dims, field.matrices[0, 0])
    value -= 0.5 * n_series * n_steps * invert(dynamics.step[0], n_dims, field.matrices[0, 1])
    for k in range(2):
        for n in range(n_series):
            log_sd = dynamics.log_sd[0, field.slot[k, n]]
            field.weights[0, k, n] = exp(-2 * max(-300.0, min(log_sd, 300.0)))
            value -= n_dims * (n_steps if k else 1) * log_sd
    _factorise(field, dynamics.lag[0, 0])

    band, centre, x, minus_jx = field.band[0], field.vectors[0], field.vectors[1], field.vectors[2]
    z, total = field.z[0], field.value[0]
    for i in range(n_rows):
        for n in range(n_series):
            centre[i, n] = field.known[i, n_dims, n]
    if field.has_mean:
        _subtract_information(field.known, total, centre)
    _solve(band, n_dims, centre, False)
    for i in range(n_rows):
        for n in range(n_series):
            a = centre[i, n] + z[i, n]
            x[i, n], minus_jx[i, n] = a, 0.0
            value += log(band[i, 0, n]) - 0.5 * a * a
    _solve(band, n_dims, x, True)
    _subtract_information(field.known, x, minus_jx)
    for i in range(n_rows):
        for n in range(n_series):
            total[i, n] += x[i, n]
            value -= 0.5 * x[i, n] * minus_jx[i, n]
    return value


@kernel
def _unfactorise(field: Field, lag: float) -> float:
    """Carry L's derivatives back to the precisions and weights. Returns the lag's."""
    band, slope, matrices, weights = field.band[0], field.band[1], field.matrices, field.weights
    n_dims, by_lag = matrices.shape[2], 0.0
    n_periods = len(band) // n_dims
    for i in range(len(band) - 1, -1, -1):
        period, d = i // n_dims, i % n_dims
        low, here = max(0, i - d - n_dims), i - d
        for j in range(i, low - 1, -1):
            entry, e = slope[i, i - j], (j - low if j < here else j - here)
            inverse, share = band[j, 0], (0.5 if j == i else 1.0)
            factor, change = _step_factor(period, j < here, n_periods, lag)
            stepped, total = factor * matrices[0, 1, d, e], 0.0
            for n in range(len(entry)):
                entry[n] *= share * inverse[n]
                total += entry[n] * weights[0, 1, n]
                weights[1, 1, n] += stepped * entry[n]
            for n in range(len(entry) if len(field.by_known) and j >= here else 0):
                field.by_known[i, e, n] += entry[n]
            matrices[1, 1, d, e] += factor * total
            by_lag += change * matrices[0, 1, d, e] * total
            for n in range(len(entry) if period == 0 else 0):
                matrices[1, 0, d, e] += entry[n] * weights[0, 0, n]
                weights[1, 0, n] += matrices[0, 0, d, e] * entry[n]
            if j < i:
                _subtract_product(slope[j, 0], entry, band[i, i - j])
            for m in range(low, j):
                _subtract_product(slope[i, i - m], entry, band[j, j - m])
                _subtract_product(slope[j, j - m], entry, band[i, i - m])
    return by_lag


def backward(field: Field, dynamics: Dynamics) -> None:
    """Leaves the derivative with respect to the prior mean in ``value[1]``."""
    n_dims, (n_rows, n_series) = dynamics.first.shape[1], field.z[0].shape
    band, slope, vectors = field.band[0], field.band[1], field.vectors
    centre, x, solved, by_score = vectors[0], vectors[1], vectors[3], vectors[4]
    for i in range(n_rows):
        for n in range(n_series):
            solved[i, n] = field.value[1, i, n] - vectors[2, i, n]
    _solve(band, n_dims, solved, False)
    for i in range(n_rows):
        for n in range(n_series):
            by_score[i, n] = field.z[1, i, n] = solved[i, n] - centre[i, n] - field.z[0, i, n]
    _solve(band, n_dims, by_score, True)
    if field.has_mean:
        _subtract_information(field.known, by_score, field.value[1])
    for i in range(n_rows):
        for j in range(_first_column(i, n_dims), i + 1):
            entry, on_diagonal = slope[i, i - j], 1.0 * (i == j)
            for n in range(n_series):
                through_solves = x[i, n] * solved[j, n] + by_score[i, n] * centre[j, n]
                entry[n] = -through_solves - on_diagonal * band[i, 0, n]

    for i in range(len(field.by_known)):
        for e in range(n_dims):
            j = i - i % n_dims + e
            for n in range(n_series):
                mean = field.value[0, j, n] - x[j, n]
                field.by_known[i, e, n] = 0.5 * x[i, n] * x[j, n] - by_score[i, n] * mean
        for n in range(n_series):
            field.by_known[i, n_dims, n] = by_score[i, n]

    field.matrices[1] = 0.0
    field.weights[1] = 0.0
    dynamics.lag[1, 0] += _unfactorise(field, dynamics.lag[0, 0])
    for k in range(2):
        covariance = dynamics.step if k else dynamics.first
        precision, count = field.matrices[0, k], (n_rows // n_dims - 1 if k else 1)
        add_sandwich(precision, field.matrices[1, k], False, -1.0, covariance[1])
        for d in range(n_dims):
            for e in range(n_dims):
                covariance[1, d, e] -= 0.5 * n_series * count * precision[d, e]
        for n in range(n_series):
            change = 2 * field.weights[0, k, n] * field.weights[1, k, n] + n_dims * count
            dynamics.log_sd[1, field.slot[k, n]] -= change
