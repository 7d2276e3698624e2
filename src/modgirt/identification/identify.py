"""Identify a fit: choose its frame, and carry every parameter into it."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.identification import naming
from modgirt.identification.criteria import Array, rotated
from modgirt.identification.frame import Frame, transformed
from modgirt.identification.naming import Anchors
from modgirt.identification.rotation import arranged
from modgirt.identification.rsp import Alignment, RotationName, choose_method
from modgirt.identification.scale import matched, standard_points, standardized
from modgirt.record import constant, group_model, identified_draws, metadata, stacked, with_metadata

type Target = pd.DataFrame | xr.DataArray | Mapping[str, Mapping[str, float]] | Array


def identify(
    idata: xr.DataTree,
    *,
    rotation: RotationName | None = None,
    anchors: Anchors | None = None,
    standardize: Any = "pooled",
    target: Target | None = None,
    oblique: bool | None = None,
    kaiser: bool = False,
    align: Alignment = "auto",
    reference: xr.DataTree | None = None,
) -> xr.DataTree:
    """Put every draw in one frame, leaving each draw's predictions as they are.

    ``fit`` has already done this with the defaults. Each call starts afresh, so the result does
    not depend on how the fit was identified before. A confirmatory fit is only centred and scaled.

    Parameters
    ----------
    idata
        A fit of :class:`Model`. It is not changed.
    rotation
        ``"varimax"`` (the default), ``"quartimax"``, or the oblique ``"oblimin"``, ``"geomin"``
        and ``"promax"``.
    anchors
        Names for dimensions, each with an item or a list of items that load positively on it;
        ``"-item"`` loads negatively. Without anchors, dimensions are ordered by their sums of
        squared loadings and signed so that the average loading is positive.
    standardize
        Where ideal points have mean zero and variance one: ``"pooled"``, over the surveyed
        group-periods; ``"first"``, over the groups in the first period, as in the paper; or a
        period.
    target
        Loadings to rotate toward: a table with a row for each item and a column for each
        dimension, or ``{dimension: {item: value}}``. NaN and absent items are left free.
    oblique
        Whether dimensions may correlate, for a target (default no) or geomin (default yes).
    kaiser
        Give every item the same length while the rotation is chosen.
    align
        ``"rsp"`` rotates each draw by the criterion, so that intervals include doubt about the
        axes. ``"procrustes"`` rotates the mean and turns each draw toward it. ``"auto"`` is
        ``"rsp"`` unless the criterion is nearly flat.
    reference
        An earlier fit whose scale, axes and names to keep. It replaces the other options.

    Returns
    -------
    xarray.DataTree

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=2, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> first = idata.posterior["item"].values[0]
    >>> named = modgirt.identify(idata, rotation="oblimin", anchors={"economic": first})
    >>> named.posterior["dimension"].values.tolist()
    ['economic', 'dim2']
    """
    record = group_model(idata, "identify")
    posterior = idata["posterior"].to_dataset()
    items = [str(item) for item in posterior["item"].values]
    loadings = stacked(posterior["loading"], "item", "dimension")
    if not np.isfinite(loadings).all():
        raise ModgirtError("Some draws of the loadings are not finite. Fit again.")
    confirmatory = record["options"]["confirmatory"]
    names = list(record["dimensions"])
    turning = {
        "rotation": rotation is not None,
        "target": target is not None,
        "oblique": oblique is not None,
        "kaiser": kaiser,
        "align": align != "auto",
    }
    if reference is not None:
        others = turning | {"anchors": bool(anchors), "standardize": standardize != "pooled"}
        _refuse(others, "reference= sets the whole frame")
        frame, names, account = _as_reference(idata, reference, confirmatory)
    else:
        frame = standardized(idata, standard_points(idata, standardize), confirmatory)
        loadings = rotated(loadings, frame.matrix)
        account = {"standardize": standardize, "anchors": anchors, "reference": None}
        if confirmatory:
            _refuse(turning, "Rotation would destroy the zeros and signs of a confirmatory fit")
            turn = _flips(loadings, _signed(idata), items)
            account |= {"rotation": None, "oblique": True}
        else:
            goal, names = _target_matrix(target, items, names)
            method = choose_method(rotation, oblique, kaiser, goal)
            solution = arranged(loadings, method, align, items)
            turn = solution.turn
            account |= {
                "rotation": method.name,
                "oblique": method.oblique,
                "kaiser": kaiser,
                "align": "procrustes" if solution.pinned else "rsp",
                "flat": solution.pinned and align == "auto",
                "wobble": solution.wobble,
            }
        if anchors:
            named = confirmatory or target is not None
            change, names = _anchored(rotated(loadings, turn), anchors, items, names, named)
            if confirmatory:
                _keep_signs(idata, change, "The anchors")
            else:
                account["wobble"] = account["wobble"] @ np.abs(change)
            turn = turn @ change
        frame = Frame(frame.origin, frame.matrix @ turn)
    posterior = transformed(posterior, frame)
    labels = {dim: names for dim in ("dimension", "dimension_2") if dim in posterior.dims}
    tree = with_metadata(idata, record | {"identification": account})
    tree["posterior"] = xr.DataTree(posterior.assign_coords(labels))
    return tree


def _refuse(given: Mapping[str, bool], reason: str) -> None:
    if options := [f"{name}=" for name, used in given.items() if used]:
        raise ModgirtError(f"{reason}, so leave out {', '.join(options)}.")


def _signed(idata: xr.DataTree) -> Any:
    """Which dimensions of a confirmatory fit have their direction set by a constraint."""
    return constant(idata, "sign").any(axis=0)


def _keep_signs(idata: xr.DataTree, change: Array, culprit: str) -> None:
    flipped = (np.diagonal(change, axis1=-2, axis2=-1) < 0).reshape(-1, change.shape[-1])
    if (broken := flipped.any(axis=0) & _signed(idata)).any():
        names = constant(idata, "dimension")[broken]
        raise ModgirtError(
            f"{culprit} would reverse {listing(names)}, whose direction signs= has fixed. "
            "Change signs= and fit again."
        )


def _flips(loadings: Array, signed: Any, items: Sequence[str]) -> Array:
    """Reflect, draw by draw, the dimensions that no constraint directs. Zeros stay zero."""
    flips = np.ones((len(loadings), 1, loadings.shape[2]))
    mean = loadings[0]
    for _ in range(10):
        flips[:, 0] = np.where(np.einsum("sqd,qd->sd", loadings, mean) < 0, -1, 1)
        mean = (loadings * flips).mean(axis=0)
    return np.where(signed, 1, flips * naming.default_signs(mean, items)) * np.eye(len(signed))


def _anchored(
    loadings: Array, anchors: Anchors, items: list[str], names: list[str], named: bool
) -> tuple[Array, list[str]]:
    """The signed permutation that anchors ask for, and the names after it."""
    weights = naming.anchor_weights(anchors, items, len(names))
    mean, chosen = loadings.mean(axis=0), [str(name) for name in anchors]
    if named:
        for name in chosen:
            if name not in names:
                raise unknown("dimension", name, names)
        columns = [names.index(name) for name in chosen]
        change = np.eye(len(names))
        change[columns, columns] = np.where((weights * mean[:, columns]).sum(axis=0) < 0, -1, 1)
    else:
        columns = list(range(len(chosen)))
        change = naming.anchored_arrangement(mean, weights)
        spare = [name for name in names if name not in chosen]
        names = chosen + spare[len(spare) - (len(names) - len(chosen)) :]
    naming.warn_of_weak_anchors(loadings @ change, weights, anchors, columns)
    return change, names


def _target_matrix(
    target: Target | None, items: list[str], names: list[str]
) -> tuple[Array | None, list[str]]:
    if target is None:
        return None, names
    if isinstance(target, xr.DataArray):
        target = pd.DataFrame(target.transpose("item", ...).to_pandas())
    if not isinstance(target, pd.DataFrame | Mapping):
        return np.asarray(target, dtype=float), names
    table = pd.DataFrame(target).rename(index=str, columns=str)
    for item in table.index.difference(items):
        raise unknown("item", item, items)
    if table.shape[1] != len(names) or not table.columns.is_unique:
        raise ModgirtError(
            f"The target has the columns {listing(table.columns)}. It needs one for each of the "
            f"{len(names)} dimensions, and the items as its index."
        )
    if not table.index.is_unique:
        raise ModgirtError(f"The target repeats {listing(table.index[table.index.duplicated()])}.")
    try:
        return table.reindex(items).to_numpy(dtype=float, na_value=np.nan), list(table.columns)
    except (TypeError, ValueError) as error:
        raise ModgirtError("A target holds numbers, and NaN where a loading is free.") from error


def _as_reference(
    idata: xr.DataTree, reference: xr.DataTree, confirmatory: bool
) -> tuple[Frame, list[str], dict[str, Any]]:
    frame, shared = matched(idata, reference, confirmatory)
    names = [str(name) for name in identified_draws(reference)["dimension"].values]
    if confirmatory:
        if names != metadata(idata)["dimensions"]:
            raise ModgirtError(
                f"A confirmatory fit keeps its own dimensions, so the reference must have the "
                f"same ones in the same order, not {listing(names)}."
            )
        _keep_signs(idata, frame.matrix, "The reference")
    if shared["congruence"] < 0.9:
        warnings.warn(
            f"The loadings differ from the reference's (congruence {shared['congruence']:.2f} on "
            "one dimension), so the two fits may not measure the same thing.",
            ModgirtWarning,
            stacklevel=3,
        )
    earlier = metadata(reference)["identification"]
    kept = {key: earlier[key] for key in ("standardize", "anchors", "rotation", "oblique")}
    return frame, names, kept | {"align": "procrustes", "reference": shared}
