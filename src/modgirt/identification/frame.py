"""Changes of frame: how one is measured from ideal points, and what it does to each variable."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from modgirt.errors import ModgirtError
from modgirt.identification.criteria import Array
from modgirt.record import SAMPLE, chunks, stacked

_POSITIONS = ("ideal_point", "period_effect")
_DIRECTIONS = ("sample_offset", "coefficient")
_COVARIANCES = ("within_cov", "innovation_cov", "residual_cov")
_SLOPE_OF = {"cutpoint": "loading", "threshold": "discrimination"}


@dataclass(frozen=True)
class Frame:
    """Each draw's map of ideal points, ``(theta - origin) @ matrix``."""

    origin: Array
    matrix: Array


def moments(ideal_point: xr.DataArray, which: NDArray[np.intp]) -> tuple[Array, Array]:
    """Each draw's mean and covariance (divisor n - 1) over some flat (period, group) positions."""
    points = stacked(ideal_point, "period", "group", "dimension")
    n_draws, n_dims = len(points), points.shape[-1]
    mean, covariance = np.empty((n_draws, n_dims)), np.empty((n_draws, n_dims, n_dims))
    average = np.full(len(which), 1 / len(which))
    for part in chunks(n_draws, points[0].size):
        flat = points[part].reshape(part.stop - part.start, -1, n_dims)
        chosen = np.ascontiguousarray(flat.take(which, axis=1).mT, dtype=float)
        mean[part] = chosen @ average
        chosen -= mean[part, :, None]
        covariance[part] = chosen @ chosen.mT / (len(which) - 1)
    return mean, covariance


def whitener(covariance: Array, correlated: bool = False) -> Array:
    """The matrix that gives unit variances and, unless ``correlated``, no correlations."""
    if correlated:
        covariance = covariance * np.eye(covariance.shape[-1])
    try:
        return np.linalg.inv(np.linalg.cholesky(covariance)).mT
    except np.linalg.LinAlgError as error:
        raise ModgirtError(
            "The ideal points do not vary along every dimension, so they cannot set its unit. "
            "Standardise over more periods, or fit fewer dimensions."
        ) from error


def transformed(posterior: xr.Dataset, frame: Frame) -> xr.Dataset:
    """Every variable in the new frame, so that each draw predicts what it did before."""
    inverse = np.linalg.inv(frame.matrix).mT
    changed: dict[str, xr.Variable] = {}

    def put(name: str, values: NDArray[Any], *last: str) -> None:
        old = posterior[name].variable.transpose(*SAMPLE, ..., *last)
        changed[name] = old.copy(
            deep=False, data=values.reshape(old.shape).astype(old.dtype, copy=False)
        )

    for name in map(str, posterior.data_vars):
        draws = posterior[name]
        if name in _COVARIANCES:
            axes = ("dimension", "dimension_2")
            put(name, frame.matrix.mT @ stacked(draws, *axes) @ frame.matrix, *axes)
        elif name in _SLOPE_OF:
            slope = stacked(posterior[_SLOPE_OF[name]], "item", "dimension")
            item = posterior.get_index("item").get_indexer(posterior["cut_item"].values)
            put(name, stacked(draws) - (slope @ frame.origin[..., None])[:, item, 0])
        elif name in _SLOPE_OF.values():
            put(name, _times(draws, inverse, None), "dimension")
        elif name in _POSITIONS + _DIRECTIONS:
            origin = frame.origin if name in _POSITIONS else None
            put(name, _times(draws, frame.matrix, origin), "dimension")
        elif "dimension" in draws.dims:
            raise ModgirtError(
                f"It is not known how {name!r} turns with the dimensions. "
                "Drop it from the posterior, identify, and compute it again."
            )
    return posterior.assign(changed)


def _times(draws: xr.DataArray, matrix: Array, origin: Array | None) -> NDArray[Any]:
    """Multiply in double precision, a chunk at a time, into an array of the draws' own type."""
    values = stacked(draws.transpose(..., "dimension"))
    values = values.reshape(len(values), values[0].size // matrix.shape[-1], matrix.shape[-1])
    result = np.empty(values.shape, values.dtype)
    for part in chunks(len(values), values[0].size):
        product = values[part] @ matrix[part]
        if origin is not None:
            product -= origin[part, None] @ matrix[part]
        result[part] = product
    return result
