"""Items that work differently at each level of a grouping variable."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.tensor import TensorVariable

from modgirt.specification import Specification


def item_bias(
    spec: Specification, loading: TensorVariable
) -> tuple[TensorVariable, TensorVariable]:
    """Each cell's shift and log scale, summed over the variables."""
    pairs, pair_of_cell = spec.bias_pairs
    model = pm.modelcontext(None)
    model.add_coords({"bias": np.arange(len(pairs)), "bias_by": spec.item_bias})
    shift_sd = pm.HalfNormal("item_shift_sd", spec.priors.item_shift, dims="bias_by")
    scale_sd = pm.HalfNormal("item_scale_sd", spec.priors.item_scale, dims="bias_by")
    variable = pairs["variable"].to_numpy()
    raw_shift = shift_sd[variable] * pm.Normal("item_shift_raw", dims="bias")
    log_scale = scale_sd[variable] * pm.Normal("item_log_scale_raw", dims="bias")

    shifts = []
    for _, own in pairs.groupby("variable"):
        at, rows = (own["level"].to_numpy(), own["item"].to_numpy()), own.index.to_numpy()
        seen = np.zeros((at[0].max() + 1, len(spec.survey.items)), dtype=bool)
        seen[at] = True
        shift = pt.zeros(seen.shape)[at].set(raw_shift[rows])
        shifts.append(off_loadings(shift, seen, loading)[at])
    shift = pm.Deterministic("item_shift", pt.concatenate(shifts), dims="bias")
    log_scale = pm.Deterministic("item_log_scale", log_scale, dims="bias")
    return shift[pair_of_cell].sum(axis=0), log_scale[pair_of_cell].sum(axis=0)


def off_loadings(
    values: TensorVariable, seen: NDArray[np.bool_], loading: TensorVariable
) -> TensorVariable:
    """``x - B (B'B + b'b / Q)^-1 B'x`` for each row x, where B is the loadings of its seen items.

    What is left cannot stand in for a change of ideal point. The ridge is one average item, and
    keeps the inverse finite for rows with few items.
    """
    own = seen[:, :, None] * loading
    gram = own.mT @ own + loading.T @ loading / seen.shape[1]
    fitted = own @ pt.linalg.solve(gram, own.mT @ values[:, :, None])
    return values * seen - fitted[:, :, 0]
