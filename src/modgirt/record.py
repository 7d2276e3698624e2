"""What a fit says about itself, and how the steps after sampling open and copy one."""

import json
import zlib
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, unknown

SAMPLE = ("chain", "draw")
# Numbers in one working array: small enough to stay in cache, large enough to hide Python.
CHUNK = 2**19


def metadata(idata: xr.DataTree) -> dict[str, Any]:
    """The specification, priors, seed, versions and identification of a fit."""
    if not isinstance(idata, xr.DataTree) or "modgirt" not in idata.attrs:
        raise ModgirtError(
            f"This {type(idata).__name__} is not a whole fit. Pass what fit() or modgirt.load() "
            "returned, not one of its groups or variables."
        )
    return json.loads(idata.attrs["modgirt"])


def with_metadata(idata: xr.DataTree, record: Mapping[str, Any]) -> xr.DataTree:
    """A tree that shares its arrays with ``idata`` and has ``record`` as all its metadata."""
    tree = idata.copy()
    tree.attrs = {**idata.attrs, "modgirt": json.dumps(record, default=_plain)}
    return tree


def _plain(value: object) -> Any:
    if isinstance(value, date | np.datetime64):
        return pd.Timestamp(value).isoformat()
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return str(value)


def group_model(idata: xr.DataTree, purpose: str) -> dict[str, Any]:
    """The metadata of a fit, which must be a whole one of the group model."""
    record = metadata(idata)
    if record["kind"] != "modgirt":
        raise ModgirtError(f"{purpose} needs a fit of modgirt.Model, and this is a fit of an SEM.")
    _require_whole(idata, record)
    return record


def label_digest(labels: xr.DataArray) -> int:
    """A checksum of labels and their order, which survives saving."""
    values = labels.values.astype("datetime64[s]") if labels.dtype.kind == "M" else labels.values
    return zlib.crc32("\n".join(map(str, values)).encode())


def _require_whole(idata: xr.DataTree, record: Mapping[str, Any]) -> None:
    """Cells are stored by position, so only chains and draws may be selected from a fit."""
    posterior = idata["posterior"].to_dataset()
    for dim, digest in record["labels"].items():
        if dim not in posterior.dims or label_digest(posterior[dim]) != digest:
            raise ModgirtError(
                f"This fit's {dim}s were selected or reordered. Pass the whole fit, and select "
                "from the result."
            )
    if posterior.sizes.get("dimension") != len(record["dimensions"]):
        raise ModgirtError("This fit's dimensions were selected. Pass the whole fit.")


def identified_draws(idata: xr.DataTree) -> xr.Dataset:
    """The posterior, refused while each draw is still in a frame of its own."""
    record = metadata(idata)
    if record["kind"] == "modgirt" and record["identification"] is None:
        raise ModgirtError(
            "These draws are not identified, so their averages mean nothing. "
            "Call modgirt.identify(idata) first."
        )
    return idata["posterior"].to_dataset()


def constant(idata: xr.DataTree, name: str) -> NDArray[Any]:
    """One array of the fit's constant data."""
    return idata["constant_data"].to_dataset()[name].values


def stacked(draws: xr.DataArray, *dims: str) -> NDArray[Any]:
    """Draws as (sample, *dims). A static fit gains a period axis of length one."""
    if "period" in dims and "period" not in draws.dims:
        draws = draws.expand_dims("period")
    values = draws.transpose(*SAMPLE, *(dims or [...])).values
    return values.reshape(values.shape[0] * values.shape[1], *values.shape[2:])


def chunks(length: int, width: int) -> Iterator[slice]:
    """Slices of an axis whose entries hold ``width`` numbers each."""
    step = max(1, CHUNK // max(1, width))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def period_position(periods: pd.Index, period: object) -> int:
    """Where one of a fit's own periods is. A date or a number may be given as text."""
    for position, value in enumerate(periods):
        text = str(value)
        spellings = (text, text.removesuffix(" 00:00:00"), text.replace(" ", "T"))
        if pd.api.types.is_scalar(period) and (str(period) in spellings or value == period):
            return position
    raise unknown("period", period, periods.astype(str))
