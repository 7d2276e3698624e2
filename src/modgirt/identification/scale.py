"""What sets zero and unit: a choice of group-periods, or the scale of an earlier fit."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing
from modgirt.identification.criteria import procrustes, rotated
from modgirt.identification.frame import Frame, moments, whitener
from modgirt.record import (
    constant,
    group_model,
    identified_draws,
    metadata,
    period_position,
    stacked,
)


def standard_points(idata: xr.DataTree, standardize: object) -> NDArray[np.intp]:
    """The flat (period, group) positions over which ideal points are standardised."""
    posterior = idata["posterior"].to_dataset()
    chosen = np.atleast_2d(constant(idata, "surveyed"))
    dynamic = "period" in posterior.dims
    if standardize != "pooled":
        if standardize != "first" and not dynamic:
            raise ModgirtError(
                f"standardize={standardize!r} names a period, and this fit has none. "
                "Use 'pooled' or 'first'."
            )
        first = standardize == "first"
        period = 0 if first else period_position(posterior.get_index("period"), standardize)
        chosen = np.zeros_like(chosen)
        chosen[period] = True
    return np.flatnonzero(chosen)


def standardized(idata: xr.DataTree, points: NDArray[np.intp], correlated: bool) -> Frame:
    """The frame with mean zero and unit variance over the points."""
    ideal_point = idata["posterior"].to_dataset()["ideal_point"]
    n_dims = ideal_point.sizes["dimension"]
    needed = 2 if correlated else n_dims + 1
    if len(points) < needed:
        raise ModgirtError(
            f"Setting the zero and unit of {n_dims} dimension(s) takes at least {needed} "
            f"group-periods, and there are {len(points)}. Use standardize='pooled', more groups "
            "or periods, or fewer dimensions."
        )
    origin, covariance = moments(ideal_point, points)
    if not np.isfinite(covariance).all():
        raise ModgirtError("Some draws of the ideal points are not finite. Fit again.")
    return Frame(origin, whitener(covariance, correlated))


def matched(
    idata: xr.DataTree, reference: xr.DataTree, correlated: bool
) -> tuple[Frame, dict[str, Any]]:
    """The frame of an earlier fit, and an account of what the two share.

    Over the shared group-periods that set the earlier scale, each draw takes the earlier mean
    and covariance. Of the rotations that keep those, it takes the nearest to the earlier loadings.
    """
    group_model(reference, "reference=")
    old, new = identified_draws(reference), idata["posterior"].to_dataset()
    n_dims = new.sizes["dimension"]
    if old.sizes["dimension"] != n_dims:
        raise ModgirtError(
            f"The reference has {old.sizes['dimension']} dimension(s) and this fit has {n_dims}."
        )
    old_points = standard_points(reference, metadata(reference)["identification"]["standardize"])
    new_points = _point_labels(new).get_indexer(_point_labels(old)[old_points])
    old_points, new_points = old_points[new_points >= 0], new_points[new_points >= 0]
    items = _shared_items(idata, reference)
    if len(new_points) <= n_dims or len(items) < n_dims:
        raise ModgirtError(
            f"This fit shares {len(new_points)} group-periods and {len(items)} items with the "
            f"reference, and needs {n_dims + 1} and {n_dims}. Fit the earlier waves and the new "
            "ones together, with the same groups, periods and codebook."
        )
    centre, covariance = (m.mean(axis=0) for m in moments(old["ideal_point"], old_points))
    own, theirs = standardized(idata, new_points, correlated), whitener(covariance, correlated)
    goal = rotated(
        stacked(old["loading"].sel(item=items), "item", "dimension").mean(axis=0), theirs
    )
    loadings = rotated(stacked(new["loading"].sel(item=items), "item", "dimension"), own.matrix)
    if correlated:
        turn = np.where(loadings.mT @ goal < 0, -1.0, 1.0) * np.eye(n_dims)
    else:
        turn = procrustes(loadings, goal)
    matrix = own.matrix @ turn @ np.linalg.inv(theirs)
    mean = (loadings @ turn).mean(axis=0)
    congruence = (mean * goal).sum(axis=0) / np.sqrt((mean**2).sum(axis=0) * (goal**2).sum(axis=0))
    shared = {"points": len(new_points), "items": len(items), "congruence": congruence.min()}
    return Frame(own.origin - centre @ np.linalg.inv(matrix), matrix), shared


def _point_labels(posterior: xr.Dataset) -> pd.MultiIndex:
    periods = posterior.get_index("period") if "period" in posterior.dims else [None]
    return pd.MultiIndex.from_product([periods, posterior.get_index("group")])


def _shared_items(idata: xr.DataTree, reference: xr.DataTree) -> list[str]:
    old, new = ({i["name"]: i["answers"] for i in metadata(t)["items"]} for t in (reference, idata))
    shared = [name for name in new if name in old]
    if turned := [name for name in shared if new[name] == old[name][::-1]]:
        raise ModgirtError(
            f"The answers of {listing(turned)} run the other way in the reference. "
            "Use the same codebook for both fits."
        )
    return shared
