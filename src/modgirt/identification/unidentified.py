"""Draws as the model leaves them before identification, for teaching."""

import numpy as np
import xarray as xr

from modgirt.identification.criteria import nearest_orthogonal
from modgirt.identification.frame import Frame, transformed
from modgirt.identification.scale import standard_points, standardized
from modgirt.record import metadata


def unidentified(idata: xr.DataTree, standardize: str, seed: int) -> xr.DataTree:
    """Standardise each draw and give it a rotation of its own.

    The posterior is uniform over rotations and reflections. The sampler skips them, so they are
    drawn here. A confirmatory fit has none.
    """
    confirmatory = metadata(idata)["options"]["confirmatory"]
    points = standard_points(idata, standardize)
    if len(points) <= idata["posterior"].sizes["dimension"]:
        points = standard_points(idata, "pooled")
    frame = standardized(idata, points, confirmatory)
    if not confirmatory:
        turn = nearest_orthogonal(np.random.default_rng(seed).standard_normal(frame.matrix.shape))
        frame = Frame(frame.origin, frame.matrix @ turn)
    tree = idata.copy()
    tree["posterior"] = transformed(idata["posterior"].to_dataset(), frame)
    return tree
