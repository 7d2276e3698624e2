"""Join the components into one PyMC model."""

from numbers import Integral

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from modgirt.errors import ModgirtError
from modgirt.graph.bias import item_bias
from modgirt.graph.drift import item_drift
from modgirt.graph.groups import ideal_points
from modgirt.graph.items import paper_items
from modgirt.graph.labels import coordinates
from modgirt.graph.layer import layered_items, sample_offset
from modgirt.graph.likelihood import observe_counts
from modgirt.graph.noise import cell_noise
from modgirt.graph.spread import spread
from modgirt.specification import Specification


def build(specification: Specification) -> pm.Model:
    """The PyMC model, in which ``P(answer > k) = Phi((location - cutpoint_k) / scale)``.

    Its named variables are those of a fit's posterior, before identification. A variable whose
    name ends in ``_raw`` has unit scale.

    Examples
    --------
    >>> model = build(modgirt.simulate(seed=1).model().specification)
    >>> model.named_vars_to_dims["ideal_point"]
    ('group', 'dimension')
    """
    spec, survey = specification, specification.survey
    period, group, item = survey.cell_period, survey.cell_group, survey.cell_item
    with pm.Model(coords=coordinates(spec)) as model:
        position = ideal_points(spec)
        log_scale = pt.zeros(len(item))
        if spec.layered:
            loading, cutpoint, within_root, communality = layered_items(spec)
            offset, log_scale = sample_offset(spec, within_root, communality)
            position += offset
        else:
            loading, cutpoint = paper_items(spec)
        location = (loading[item] * position[period, group]).sum(axis=1)
        if spec.item_bias:
            shift, stretch = item_bias(spec, loading)
            location += shift
            log_scale += stretch
        if spec.item_drift:
            location += item_drift(spec, loading)[period, item]
        if spec.spread:
            log_scale += spread(spec)[group]
        if spec.cell_noise:
            shift, stretch = cell_noise(spec)
            location += shift
            log_scale += stretch
        observe_counts(spec, location, pt.exp(log_scale), cutpoint)
    return model


def sample_prior(
    specification: Specification, draws: int = 500, seed: int | None = None
) -> xr.DataTree:
    """Draw parameters from the prior, and counts for the observed cells from each draw.

    Returns
    -------
    xarray.DataTree
        The groups ``prior``, ``prior_predictive`` and ``observed_data``. ``count`` runs over
        cells and the ranks of answers, and is zero past an item's last answer. Simulated cells
        have the observed sizes, rounded to a whole number of at least one.

    Examples
    --------
    >>> specification = modgirt.simulate(groups=5, items=3, seed=1).model().specification
    >>> sample_prior(specification, draws=10, seed=1).prior["ideal_point"].shape
    (1, 10, 5, 1)
    """
    if not isinstance(draws, Integral) or draws < 1:
        raise ModgirtError(f"draws= must be a whole number of at least 1, not {draws!r}.")
    model, survey = build(specification), specification.survey
    names = [name for name in model.named_vars if not name.endswith(("_raw", "_chol"))]
    # Compiling would take far longer than these few draws do.
    tree = pm.sample_prior_predictive(
        draws, model, names, random_seed=seed, compile_kwargs={"mode": "FAST_COMPILE"}
    )
    positions = {"item": survey.cell_item, "group": survey.cell_group, "period": survey.cell_period}
    labels = {
        f"cell_{dim}": ("cell", np.asarray(model.coords[dim])[position])
        for dim, position in positions.items()
        if dim in model.coords
    }
    for name in ("prior_predictive", "observed_data"):
        tree[name] = tree[name].to_dataset().assign_coords(labels)
    return tree
