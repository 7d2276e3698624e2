"""The paper's prior on a covariance matrix."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from modgirt.graph.labels import SQUARE


def correlation_root(name: str, n_dims: int, shape: float) -> TensorVariable:
    """The Cholesky factor of an LKJ correlation matrix."""
    if n_dims == 1:
        return pt.eye(1)
    return pm.LKJCorr(f"{name}_corr_chol", n=n_dims, eta=shape, dims=SQUARE)


def covariance_root(name: str, n_dims: int, scale: float, shape: float) -> TensorVariable:
    """The Cholesky factor of a covariance with half-Cauchy scales and LKJ correlations."""
    sd = pm.HalfCauchy(f"{name}_sd", scale, dims="dimension")
    root = sd[:, None] * correlation_root(name, n_dims, shape)
    pm.Deterministic(f"{name}_cov", root @ root.T, dims=SQUARE)
    return root
