"""The items' slopes and thresholds, with the paper's priors."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from modgirt.graph.covariance import covariance_root
from modgirt.graph.ordering import item_of_cut, ordered_normal
from modgirt.specification import Specification

BY_ITEM = ("item", "dimension")


def paper_items(spec: Specification) -> tuple[TensorVariable, TensorVariable]:
    """Loadings and cutpoints: beta and alpha over ``sqrt(1 + beta' Sigma beta)``."""
    priors, n_answers = spec.priors, spec.survey.n_answers
    ones = np.ones(len(n_answers))
    beta = slopes("discrimination", spec, ones)
    alpha = ordered_normal("threshold", n_answers, priors.threshold * ones)
    root = covariance_root("within", spec.n_dims, priors.within_scale, priors.within_lkj)
    total_sd = pt.sqrt(1 + ((beta @ root) ** 2).sum(axis=1))
    return (
        pm.Deterministic("loading", beta / total_sd[:, None], dims=BY_ITEM),
        pm.Deterministic("cutpoint", alpha / total_sd[item_of_cut(n_answers)], dims="cut"),
    )


def slopes(name: str, spec: Specification, shrinkage: np.ndarray) -> TensorVariable:
    """Normal slopes, with any zeros and signs. ``shrinkage`` scales each item's prior."""
    sd = pt.as_tensor(spec.priors.discrimination * shrinkage)
    if spec.predictors is not None:
        # The residuals set the unit here, and they may be a small part of the groups' spread.
        scale = (0.1 * spec.priors.discrimination) ** 2
        sd = pt.sqrt(pm.InverseGamma("discrimination_var", 1.0, scale)) * shrinkage
    if spec.constraints is None:
        return pm.Normal(name, 0.0, sd[:, None], dims=BY_ITEM)

    free, sign = spec.constraints.free, spec.constraints.sign
    value = pt.zeros(free.shape)
    for kind, chosen in {"free": free & (sign == 0), "signed": sign != 0}.items():
        if not chosen.any():
            continue
        item, dimension = np.nonzero(chosen)
        labels = [
            f"{spec.survey.items[q].name}, {spec.dimensions[d]}"
            for q, d in zip(item, dimension, strict=True)
        ]
        pm.modelcontext(None).add_coord(f"{kind}_entry", labels)
        family = pm.Normal if kind == "free" else pm.HalfNormal
        entries = family(f"{name}_{kind}", sigma=sd[item], dims=f"{kind}_entry")
        value = value[item, dimension].set(np.where(sign[chosen] < 0, -1.0, 1.0) * entries)
    return pm.Deterministic(name, value, dims=BY_ITEM)
