"""The sample-mean layer, for people who answer several items."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from modgirt.graph.items import BY_ITEM, slopes
from modgirt.graph.labels import SQUARE, record_by_period
from modgirt.graph.ordering import item_of_cut, ordered_normal
from modgirt.specification import MOST_COMMUNALITY, MOST_SHARE, Specification


def layered_items(
    spec: Specification,
) -> tuple[TensorVariable, TensorVariable, TensorVariable, np.ndarray]:
    """Loadings b, cutpoints, a root N of Sigma, and the items' communalities.

    People's answers give fixed within-group loadings Lambda. N is their weighted regression on
    b, so Sigma = N N' turns with the frame and is no parameter.
    """
    from modgirt.pilot.start import within_loadings

    within, weight = within_loadings(spec)
    communality = np.minimum((within**2).sum(axis=1), MOST_COMMUNALITY)
    shrinkage, n_answers = np.sqrt(1 - communality), spec.survey.n_answers
    loading = slopes("loading", spec, shrinkage)
    cutpoint = ordered_normal("cutpoint", n_answers, spec.priors.threshold * shrinkage)

    weighted = loading.T * weight
    root = pt.linalg.solve(weighted @ loading, weighted @ within)
    explained = ((loading @ root) ** 2).sum(axis=1)
    # beta exists only while b' Sigma b stays below 1.
    cap = MOST_SHARE / pt.maximum(explained.max(), MOST_SHARE)
    unique_sd = pt.sqrt(1 - cap * explained)
    pm.Deterministic("within_cov", cap * root @ root.T, dims=SQUARE)
    pm.Deterministic("discrimination", loading / unique_sd[:, None], dims=BY_ITEM)
    pm.Deterministic("threshold", cutpoint / unique_sd[item_of_cut(n_answers)], dims="cut")
    return loading, cutpoint, root, communality


def sample_offset(
    spec: Specification, root: TensorVariable, communality: np.ndarray
) -> tuple[TensorVariable, TensorVariable]:
    """A sample's mean less its group's, Normal(0, c Sigma), and each cell's log scale.

    The variance that the offset takes is no longer within the sample, so the scale shrinks.
    """
    survey, dims = spec.survey, ("group", "dimension")
    assert survey.pairs is not None
    overlap = survey.pairs.overlap
    raw = pm.Normal("sample_offset_raw", dims=("period",) * (survey.periods is not None) + dims)
    offset = record_by_period("sample_offset", np.sqrt(overlap)[..., None] * (raw @ root.T), dims)
    taken = overlap[survey.cell_period, survey.cell_group] * communality[survey.cell_item]
    return offset, pt.as_tensor(0.5 * np.log1p(-taken))
