"""An SEM as a PyMC graph to read, draw from and extend."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from modgirt.graph.ordering import ordered_normal
from modgirt.sem.derived import DIMS, labels
from modgirt.sem.priors import normal_scales, partial_shapes
from modgirt.sem.specification import Specification

# A threshold this far out stands for infinity, and keeps gradients finite.
_ENDLESS = 1e3


def build(specification: Specification) -> pm.Model:
    """The model, with residuals as the people's free variables and scores derived from them."""
    structure, people = specification.structure, specification.people
    scales = {item.name: item.answers for item in people.items}
    coordinates = labels(structure, scales, specification.index)
    coords = {name: c for name, c in coordinates.items() if not isinstance(c, tuple) and len(c)}
    with pm.Model(coords=coords) as model:
        sd = normal_scales(structure, specification.priors, specification.link)
        loading = _filled("loading", specification, _free_loadings(specification, sd["loading"]))
        path, log_variance = (
            _filled(name, specification, _normal(f"{name}_free", sd[name]))
            for name in ("path", "log_variance")
        )
        n_answers = np.diff(specification.first_cut) + 1
        threshold_sd = np.full(len(n_answers), specification.threshold_sd)
        threshold = ordered_normal("threshold", n_answers, threshold_sd)

        innovation = pm.Normal("innovation", dims=("person", "factor"))
        root = pt.linalg.cholesky(_correlations(specification))
        residual_sd = structure.residual_sd(log_variance, pt.exp)
        residual = innovation @ root.T * residual_sd
        scores = structure.propagate(path, [residual[:, d] for d in range(structure.n_factors)])
        score = pm.Deterministic("score", pt.stack(scores, axis=1), dims=DIMS["score"])

        person, item = np.nonzero(people.answers >= 0)
        matrix = pt.zeros((len(n_answers), structure.n_factors))
        matrix = matrix[structure.loading_item, structure.loadings.factor].set(loading)
        location = (score @ matrix.T)[person, item]
        answer = _answers(specification, location, threshold, item, people.answers[person, item])

        if (extra := specification.weights - 1).any():
            given = pm.logp(answer, people.answers[person, item])
            # The density that is weighted is that of the scores, not of the innovations.
            own = pm.logp(pm.Normal.dist(), innovation) - pt.log(residual_sd * pt.diag(root))
            pm.Potential("weighting", given @ extra[person] + own.sum(axis=1) @ extra)
    return model


def _normal(name: str, sd: np.ndarray) -> TensorVariable | None:
    return pm.Normal(name, 0.0, sd) if len(sd) else None


def _filled(name: str, specification: Specification, free: Any) -> TensorVariable:
    table = specification.structure.tables[name]
    values = pt.as_tensor(table.filled(free))
    return pm.Deterministic(name, values, dims=DIMS[name]) if len(table) else values


def _free_loadings(specification: Specification, sd: np.ndarray) -> TensorVariable | None:
    """Loadings with each factor's first positive, or drawn around a positive mean."""
    structure, priors = specification.structure, specification.priors
    if specification.hierarchical:
        mean = pm.HalfNormal("loading_mean", priors.loading_mean, initval=1.0)
        spread = pm.HalfNormal("loading_sd", priors.loading_sd, initval=0.5)
        return mean + spread * pm.Normal("loading_raw", shape=len(sd))
    positive = np.isin(np.arange(len(sd)), structure.loadings.slot[structure.markers])
    free = pt.zeros(len(sd))
    if positive.any():
        free = free[positive].set(pm.HalfNormal("loading_first", sd[positive]))
    if not positive.all():
        free = free[~positive].set(pm.Normal("loading_free", 0.0, sd[~positive]))
    return free


def _correlations(specification: Specification) -> TensorVariable:
    structure = specification.structure
    partial = []
    if len(shape := partial_shapes(structure, specification.priors)):
        share = pm.Beta("partial_correlation_share", shape, shape)
        partial = [2 * share[k] - 1 for k in range(len(shape))]
    matrix = pt.eye(structure.n_factors)
    if not len(structure.pairs):
        return matrix
    values = pt.stack(structure.correlations_from(partial))
    correlation = pm.Deterministic("correlation", values, dims=DIMS["correlation"])
    later, earlier = structure.pairs.T
    return matrix[later, earlier].set(correlation)[earlier, later].set(correlation)


def _answers(
    specification: Specification,
    location: TensorVariable,
    threshold: TensorVariable,
    item: np.ndarray,
    observed: np.ndarray,
) -> TensorVariable:
    """Each answer's position, from 0: the number of thresholds below its latent response."""
    n_cuts = np.diff(specification.first_cut)
    real = np.arange(n_cuts.max()) < n_cuts[:, None]
    cuts = pt.full(real.shape, _ENDLESS)[np.nonzero(real)].set(threshold)
    end = pt.full((len(n_cuts), 1), _ENDLESS)
    noise = pm.Normal if specification.link == "probit" else pm.Logistic

    def logp(value: Any, location: Any, bounds: Any) -> TensorVariable:
        lower, upper = bounds[item, value] - location, bounds[item, value + 1] - location
        # Mirrored into the lower tail, where the log CDF is accurate.
        high = lower + upper > 0
        lower, upper = pt.where(high, -upper, lower), pt.where(high, -lower, upper)
        inner, outer = (pm.logcdf(noise.dist(0.0, 1.0), bound) for bound in (upper, lower))
        return inner + pt.log1mexp(outer - inner)

    def random(location: Any, bounds: Any, rng: np.random.Generator, size: Any) -> np.ndarray:
        sample = rng.normal if specification.link == "probit" else rng.logistic
        return (sample(location)[:, None] > bounds[item, 1:]).sum(axis=1)

    return pm.CustomDist(
        "answer",
        location,
        pt.concatenate([-end, cuts, end], axis=1),
        logp=logp,
        random=random,
        signature="(n),(q,k)->(n)",
        dtype="int64",
        observed=observed,
    )
