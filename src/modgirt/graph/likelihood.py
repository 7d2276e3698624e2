"""Multinomial or Dirichlet-multinomial counts, which may be fractional."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from modgirt.specification import LEAST_DISPERSION, Specification

# Stands for infinity, which would make gradients undefined.
FAR = 1e8


def observe_counts(
    spec: Specification, location: TensorVariable, scale: TensorVariable, cutpoint: TensorVariable
) -> None:
    """Add ``count`` (cell, answer). ``pm.Multinomial`` would truncate weighted counts."""
    survey = spec.survey
    n_answers = survey.n_answers
    cell, answer = np.nonzero(np.arange(survey.counts.shape[1]) < n_answers[survey.cell_item, None])
    item = survey.cell_item[cell]
    above = np.cumsum([0, *(n_answers - 1)])[item] + answer

    def edge(cut: np.ndarray, exists: np.ndarray, otherwise: float) -> TensorVariable:
        return pt.where(exists, (cutpoint[cut * exists] - location[cell]) / scale[cell], otherwise)

    lower, upper = edge(above - 1, answer > 0, -FAR), edge(above, answer < n_answers[item] - 1, FAR)
    log_p = pt.full(survey.counts.shape, -np.inf)[cell, answer].set(_log_between(lower, upper))
    whole_n = np.maximum(np.rint(survey.counts.sum(axis=1)), 1).astype(np.int64)
    parameters = [log_p, whole_n]
    if spec.overdispersion:
        dispersion = pm.HalfNormal("dispersion", spec.priors.dispersion)
        concentration = 1 / (dispersion**2 + LEAST_DISPERSION)
        parameters.append(pm.Deterministic("concentration", concentration))
    pm.CustomDist(
        "count",
        *parameters,
        dist=_draw_dirichlet_multinomial if spec.overdispersion else _draw_multinomial,
        logp=_dirichlet_multinomial if spec.overdispersion else _multinomial,
        signature="(k),(),()->(k)" if spec.overdispersion else "(k),()->(k)",
        observed=survey.counts,
        dims=("cell", "answer"),
    )


def _log_cdf(z: TensorVariable) -> TensorVariable:
    """log Phi. Each branch sees only its own half-line, where its gradient is finite."""
    left, right = pt.where(z < 0, z, 0.0), pt.where(z < 0, 0.0, z)
    return pt.where(
        z < 0,
        pt.log(pt.erfcx(-left / np.sqrt(2)) / 2) - left**2 / 2,
        pt.log1p(-pt.erfc(right / np.sqrt(2)) / 2),
    )


def _log_between(lower: TensorVariable, upper: TensorVariable) -> TensorVariable:
    """log(Phi(upper) - Phi(lower)), mirrored into the left tail, where it is accurate."""
    mirror = lower + upper > 0
    smaller = _log_cdf(pt.where(mirror, -upper, lower))
    larger = _log_cdf(pt.where(mirror, -lower, upper))
    return larger + pt.log1mexp(smaller - larger)


def _log_orderings(count: TensorVariable) -> TensorVariable:
    return pt.gammaln(count.sum(axis=-1) + 1) - pt.gammaln(count + 1).sum(axis=-1)


def _multinomial(count: TensorVariable, log_p: TensorVariable, n: TensorVariable) -> TensorVariable:
    return _log_orderings(count) + (count * pt.where(count > 0, log_p, 0.0)).sum(axis=-1)


def _dirichlet_multinomial(
    count: TensorVariable, log_p: TensorVariable, n: TensorVariable, concentration: TensorVariable
) -> TensorVariable:
    # Gamma(a) = Gamma(a + 1) / a, with log a kept exact, is finite where p underflows.
    log_a = pt.where(count > 0, pt.log(concentration[..., None]) + log_p, 0.0)
    a = pt.exp(log_a)
    by_answer = pt.gammaln(a + count) - pt.gammaln(a + 1) + log_a
    total = pt.gammaln(concentration) - pt.gammaln(concentration + count.sum(axis=-1))
    return _log_orderings(count) + total + by_answer.sum(axis=-1)


def _draw_multinomial(log_p: TensorVariable, n: TensorVariable, size: object) -> TensorVariable:
    return pm.Multinomial.dist(n, pt.special.softmax(log_p, axis=-1)).astype("float64")


def _draw_dirichlet_multinomial(
    log_p: TensorVariable, n: TensorVariable, concentration: TensorVariable, size: object
) -> TensorVariable:
    weight = pm.Gamma.dist(concentration[..., None] * pt.exp(log_p), 1.0)
    return pm.Multinomial.dist(n, weight / weight.sum(axis=-1, keepdims=True)).astype("float64")
