"""Save and load a fit as one netCDF file."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import xarray as xr

from modgirt.errors import ModgirtError
from modgirt.record import metadata

FORMAT_VERSION = 1
PathLike = str | os.PathLike[str]


def save(idata: xr.DataTree, path: PathLike) -> None:
    """Write a fit, with its data, specification, priors, seed and versions, to one netCDF file.

    The file appears whole or not at all, so a failure leaves an earlier one as it was.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     modgirt.save(idata, f"{folder}/fit.nc")
    ...     modgirt.load(f"{folder}/fit.nc").identical(idata)
    True
    """
    metadata(idata)
    groups = {node.path: _storable(node.to_dataset(inherit=False)) for node in idata.subtree}
    groups["/"] = groups["/"].assign_attrs(modgirt_format=FORMAT_VERSION)
    with replacing(path) as temporary:
        xr.DataTree.from_dict(groups).to_netcdf(temporary, engine="h5netcdf")


def load(path: PathLike) -> xr.DataTree:
    """Read a saved fit into memory. No code in the file is run, and no sampler is imported.

    Examples
    --------
    >>> modgirt.load("no such fit.nc")
    Traceback (most recent call last):
    modgirt.errors.ModgirtError: There is no file 'no such fit.nc'.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise ModgirtError(f"There is no file {str(path)!r}.")
    foreign = f"{str(path)!r} is not a fit written by modgirt.save, or it is damaged."
    try:
        with xr.open_datatree(file.resolve(), engine="h5netcdf") as stored:
            version = int(stored.attrs["modgirt_format"])
            if version > FORMAT_VERSION:
                raise ModgirtError(
                    f"{str(path)!r} has format version {version}, and this modgirt reads up to "
                    f"{FORMAT_VERSION}. Upgrade modgirt."
                )
            groups = {n.path: _restored(n.to_dataset(inherit=False).load()) for n in stored.subtree}
        del groups["/"].attrs["modgirt_format"]
        idata = xr.DataTree.from_dict(groups)
        if json.loads(idata.attrs["modgirt"])["kind"] and idata["posterior"].has_data:
            return idata
    except ModgirtError:
        raise
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ModgirtError(foreign) from error
    raise ModgirtError(foreign)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path beside ``path``, with its suffixes, that replaces it on success."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise ModgirtError(f"There is no folder {str(target.parent)!r}. Create it first.")
    if target.exists() and not target.is_file():
        raise ModgirtError(f"{str(path)!r} is a folder or a device. Give the name of a file.")
    temporary = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _storable(dataset: xr.Dataset) -> xr.Dataset:
    """Percent-encode names, since netCDF lists coordinates with spaces between them."""
    names: dict[Any, str] = {name: quote(str(name), safe="") for name in dataset.variables}
    return dataset.rename({old: new for old, new in names.items() if old != new}).drop_encoding()


def _restored(dataset: xr.Dataset) -> xr.Dataset:
    names: dict[Any, str] = {name: unquote(str(name)) for name in dataset.variables}
    return dataset.rename({old: new for old, new in names.items() if old != new}).drop_encoding()
