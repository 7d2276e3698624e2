"""The groups' ideal points: a first period and a walk from it."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from modgirt.graph.covariance import correlation_root, covariance_root
from modgirt.graph.hierarchy import expected_ideal_points
from modgirt.graph.labels import SQUARE, record_by_period
from modgirt.specification import Specification


def ideal_points(spec: Specification) -> TensorVariable:
    """theta (period, group, dimension), with ``theta_gt ~ Normal(theta_g,t-1, Omega)``.

    In a hierarchical model it is the residual about the expected value that walks, with a lag.
    """
    root = pt.eye(spec.n_dims)
    if spec.constraints is not None:
        root = correlation_root("dimension", spec.n_dims, spec.priors.dimension_lkj)
    if spec.whitened:
        theta = _whitened_first_period(len(spec.survey.groups), spec.n_dims)[None]
    else:
        theta = (pm.Normal("first_period_raw", dims=("group", "dimension")) @ root.T)[None]
    if spec.survey.n_periods > 1:
        theta = _walk(spec, theta)
    if spec.predictors is not None:
        pm.Deterministic("residual_cov", root @ root.T, dims=SQUARE)
        theta += expected_ideal_points(spec, spec.predictors, root)
    return record_by_period("ideal_point", theta, ("group", "dimension"))


def _whitened_first_period(n_groups: int, n_dims: int) -> TensorVariable:
    # A normal starts at zero, which has no covariance to whiten by, and `initval=` would break
    # `pm.compute_log_likelihood`. So this normal is given another support point.
    raw = pm.CustomDist(
        "first_period_raw",
        dist=lambda size: pm.Normal.dist(size=size),
        support_point=lambda *_: pt.eye(n_groups, n_dims),
        dims=("group", "dimension"),
    )
    centred = raw - raw.mean(axis=0)
    covariance = centred.T @ centred / (n_groups - 1)
    return centred @ pt.linalg.cholesky(pt.linalg.inv(covariance))


def _walk(spec: Specification, first: TensorVariable) -> TensorVariable:
    priors = spec.priors
    root = covariance_root(
        "innovation", spec.n_dims, priors.innovation_scale, priors.innovation_lkj
    )
    steps = pm.Normal("innovation_raw", dims=("step", "group", "dimension")) @ root.T
    shocks = pt.concatenate([first, steps])
    if spec.predictors is None:
        return shocks.cumsum(axis=0)
    lag = pm.Beta("lag", priors.lag, 1.0)
    periods = np.arange(spec.survey.n_periods)
    age = periods[:, None] - periods
    return pt.tensordot(lag ** np.abs(age) * (age >= 0), shocks, axes=1)
