"""Groups whose members differ more, or less, than the average group's."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from modgirt.specification import Specification


def spread(spec: Specification) -> TensorVariable:
    """Each group's log scale: the sum of its levels' effects, which average zero."""
    codes, levels = zip(*map(spec.levels, spec.spread), strict=True)
    ends = np.cumsum([0, *map(len, levels)])
    pm.modelcontext(None).add_coords({"spread": np.arange(ends[-1]), "spread_by": spec.spread})
    sd = pm.HalfNormal("spread_sd", spec.priors.spread, dims="spread_by")
    raw = pm.Normal("log_spread_raw", dims="spread")
    parts = [raw[ends[v] : ends[v + 1]] * sd[v] for v in range(len(levels))]
    centred = pt.concatenate([part - part.mean() for part in parts])
    log_spread = pm.Deterministic("log_spread", centred, dims="spread")
    return log_spread[np.array(codes) + ends[:-1, None]].sum(axis=0)
