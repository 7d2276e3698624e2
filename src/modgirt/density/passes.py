"""The order in which the components run, as one compiled call."""

from typing import NamedTuple

from modgirt.density import (
    bias,
    cells,
    coordinates,
    covariance,
    drift,
    field,
    frame,
    hierarchy,
    items,
    layer,
    scalars,
)
from modgirt.density.tape import Node
from modgirt.kernel.compiling import Floats


class Core(NamedTuple):
    """The components of every model."""

    placement: coordinates.Placement
    scalars: scalars.Scalars
    residual: covariance.Covariance
    innovation: covariance.Covariance
    raw_within: covariance.Covariance
    within: items.Within
    items: items.Items
    groups: field.Field
    flat_points: Node
    unit: Node  # The 1 by 1 identity matrix.
    no_lag: Node
    frame: frame.Frame
    cells: cells.Cells
    covariance_priors: Floats  # Scale and shape, for Sigma and then Omega.


def log_density(
    y: Floats,
    gradient: Floats,
    whitening: coordinates.Whitening,
    core: Core,
    sample_means: layer.Layer | None,
    effects: tuple[hierarchy.Effects, hierarchy.Effects] | None,
    item_bias: bias.Bias | None,
    item_drift: drift.Drift | None,
) -> float:
    """Fill the tape and the gradient. An empty gradient asks only for the tape's values.

    Numba leaves out the code of a component that is None, so a model compiles only what it uses.
    """
    log_sd, first = core.scalars.log_sd, core.residual.value
    of_groups = field.Dynamics(first, core.innovation.value, core.scalars.lag, log_sd)
    of_effects = field.Dynamics(first, first, core.no_lag, log_sd)
    of_items = field.Dynamics(core.unit, core.unit, core.no_lag, log_sd)
    covariances, priors = (core.residual, core.innovation, core.raw_within), core.covariance_priors

    value = coordinates.place(whitening, core.placement, y) + scalars.forward(core.scalars)
    for matrix in covariances:
        value += covariance.forward(matrix)
    value += items.forward(core.items)
    if sample_means is None:
        value += items.forward_within(core.within, core.items)
    if effects is not None:
        for part in effects:
            value += hierarchy.forward(part, of_effects, core.flat_points)
    value += field.forward(core.groups, of_groups)
    if sample_means is not None:
        value += layer.forward(sample_means)
    if item_bias is not None:
        value += bias.forward(item_bias, of_items)
    if item_drift is not None:
        value += drift.forward(item_drift, of_items)
    if len(gradient) == 0:
        return value

    value += frame.forward(core.frame) + items.prior(core.items, core.frame)
    if sample_means is None:
        value += frame.covariance_prior(core.frame, core.within.value, priors[0], priors[1])
    if core.innovation.sampled:
        value += frame.covariance_prior(core.frame, core.innovation.value, priors[2], priors[3])
    value += cells.likelihood(core.cells)

    frame.backward(core.frame)
    if item_drift is not None:
        drift.backward(item_drift, of_items)
    if item_bias is not None:
        bias.backward(item_bias, of_items)
    if sample_means is not None:
        layer.backward(sample_means)
    field.backward(core.groups, of_groups)
    if effects is not None:
        for part in effects:
            hierarchy.backward(part, of_effects, core.flat_points)
    if sample_means is None:
        items.backward_within(core.within, core.items)
    items.backward(core.items)
    for matrix in covariances:
        covariance.backward(matrix)
    scalars.backward(core.scalars)
    coordinates.collect(whitening, core.placement, gradient)
    return value
