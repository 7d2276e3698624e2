"""Items with trends of their own."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from modgirt.graph.bias import off_loadings
from modgirt.specification import Specification


def item_drift(spec: Specification, loading: TensorVariable) -> TensorVariable:
    """A random walk for each item, by (period, item), from its first period to its last.

    The steps are kept off the loadings so that the common trend stays in the ideal points.
    """
    survey = spec.survey
    asked = np.zeros((survey.n_periods, len(survey.items)), dtype=bool)
    asked[survey.cell_period, survey.cell_item] = True
    so_far = asked.cumsum(axis=0)
    live = (so_far[:-1] > 0) & (so_far[:-1] < so_far[-1])
    sd = pm.HalfNormal("item_drift_sd", spec.priors.item_drift)
    steps = off_loadings(sd * pm.Normal("item_drift_raw", dims=("step", "item")), live, loading)
    path = pt.concatenate([pt.zeros((1, len(survey.items))), steps.cumsum(axis=0)])
    mean = (path * asked).sum(axis=0) / np.maximum(asked.sum(axis=0), 1)
    return pm.Deterministic("item_drift", path - mean, dims=("period", "item"))
