"""The model's answer probabilities and noise, in NumPy, a few draws at a time.

For a cell, P(answer > k) = Phi((location - cutpoint_k) / scale). Prediction, likelihood,
predictive checks, poststratification and cross-validation all come through here.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import gammaln, ndtr

from modgirt.errors import ModgirtError
from modgirt.record import SAMPLE, chunks, constant, group_model, metadata
from modgirt.results.tree import group_table

Array = NDArray[np.float64]
Positions = NDArray[np.intp]
_SMALLEST, _FARTHEST = 1e-300, 300


@dataclass(frozen=True)
class Cells:
    """Positions among a fit's items, periods and groups. A static fit has only period 0."""

    item: Positions
    period: Positions
    group: Positions


@dataclass(frozen=True)
class Block:
    """Probabilities (draw, cell, answer) for a run of draws, with zeros past an item's last
    answer. ``part`` places the run among all the draws used, counted chain by chain."""

    part: slice
    p: Array
    concentration: Array | None


def answer_counts(idata: xr.DataTree) -> Positions:
    """How many answers each item has."""
    return np.array([len(item["answers"]) for item in metadata(idata)["items"]])


def fitted_cells(idata: xr.DataTree) -> tuple[Cells, Array]:
    """The cells to which the model was fitted, and their counts (cell, answer)."""
    cells = Cells(*(constant(idata, f"cell_{name}") for name in ("item", "period", "group")))
    counts = np.zeros((len(cells.item), answer_counts(idata).max()))
    rows = constant(idata, "row_cell"), constant(idata, "row_answer")
    counts[rows] = idata["observed_data"].to_dataset()["count"].values
    return cells, counts


def thinned_draws[Draws: (xr.Dataset, xr.DataArray)](source: Draws, draws: int | None) -> Draws:
    """About ``draws`` draws in all, evenly spaced within each chain."""
    if draws is None:
        return source
    if not isinstance(draws, Integral) or draws < 1:
        raise ModgirtError(f"draws= must be a positive whole number, not {draws!r}.")
    each = min(-(-int(draws) // source.sizes["chain"]), source.sizes["draw"])
    step = source.sizes["draw"] // each
    return source.isel(draw=slice(0, each * step, step))


def thinned(idata: xr.DataTree, draws: int | None) -> xr.Dataset:
    """The posterior, thinned to about ``draws`` draws."""
    return thinned_draws(idata["posterior"].to_dataset(), draws)


def empty_draws(idata: xr.DataTree, draws: int | None, **sizes: int) -> xr.DataArray:
    """An array to fill, through ``stacked``, with a result for each of the thinned draws."""
    loading = thinned(idata, draws)["loading"]
    shape = (*(loading.sizes[dim] for dim in SAMPLE), *sizes.values())
    if (gigabytes := np.prod(shape, dtype=float) * loading.dtype.itemsize / 1e9) > 8:
        raise ModgirtError(
            f"The result would take {gigabytes:.0f} GB, and the limit is 8. "
            "Use fewer draws, such as draws=400, or ask for less at a time."
        )
    coords = {dim: loading[dim].values for dim in SAMPLE}
    return xr.DataArray(np.empty(shape, loading.dtype), coords, (*SAMPLE, *sizes))


def answer_probabilities(
    idata: xr.DataTree,
    cells: Cells,
    *,
    sample: Literal["population", "same", "new"] = "population",
    overlap: Array | None = None,
    draws: int | None = None,
    rng: np.random.Generator,
) -> Iterator[Block]:
    """The probability of each answer in each cell, whether or not the cell was fitted.

    ``sample`` matters with the sample-mean layer and with cell noise. "same" is for the people who
    were surveyed, and "new" for a fresh sample with the given ``overlap`` (period, group), by
    default the fit's. Where nobody was surveyed, "same" is "new".
    """
    group_model(idata, "Prediction")
    posterior, constants = thinned(idata, draws), idata["constant_data"].to_dataset()
    n_answers, n_groups = answer_counts(idata), posterior.sizes["group"]
    widest = int(n_answers.max())
    cut_cell, cut_rank = np.nonzero(np.arange(widest - 1) < n_answers[cells.item, None] - 1)
    cut = (np.cumsum(n_answers - 1) - (n_answers - 1))[cells.item][cut_cell] + cut_rank
    point = cells.period * n_groups + cells.group
    effects = _Effects(idata, cells, sample)
    layered = sample != "population" and "sample_offset" in posterior
    if layered:
        fitted = constants["overlap"].values.ravel()
        kept = constants["surveyed"].values.ravel() & (fitted > 0) & (sample == "same")
        shared = np.where(kept, fitted, fitted if overlap is None else np.ravel(overlap))
        narrowing = np.sqrt(1 - shared[point] * constants["communality"].values[cells.item])
    variables = {
        str(name): values.transpose(*SAMPLE, ...).values for name, values in posterior.items()
    }
    n_draws, n_dims = posterior.sizes["draw"], posterior.sizes["dimension"]
    width = max(len(point) * widest, variables["ideal_point"][0, 0].size)
    for part in chunks(posterior.sizes["chain"] * n_draws, width):
        at = np.divmod(np.arange(part.start, part.stop), n_draws)
        drawn = {name: values[at].astype(float, copy=False) for name, values in variables.items()}
        theta = drawn["ideal_point"].reshape(len(at[0]), -1, n_dims)
        shift, scale = effects.draw(drawn, rng)
        if layered:
            fresh = rng.standard_normal(theta.shape) @ _root(drawn["within_cov"]).mT
            offset = drawn["sample_offset"].reshape(theta.shape)
            theta = theta + np.where(kept[:, None], offset, np.sqrt(shared)[:, None] * fresh)
            scale = scale * narrowing
        location = shift + np.einsum(
            "scd,scd->sc", drawn["loading"].take(cells.item, axis=1), theta.take(point, axis=1)
        )
        z = drawn["cutpoint"].take(cut, axis=1) - location.take(cut_cell, axis=1)
        z /= scale.take(cut_cell, axis=1)
        p = _between(z, cut_cell * widest + cut_rank, len(point), widest)
        yield Block(part, p, drawn.get("concentration"))


def _root(covariance: Array) -> Array:
    """A square root that, unlike Cholesky's, exists when the matrix is singular."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0))[:, None]


def _between(z: Array, slots: Positions, n_cells: int, width: int) -> Array:
    """The normal's mass between cuts. Phi is split into a step and a signed small tail,
    which are differenced apart, so that the upper tail is as accurate as the lower."""
    step, tail = np.ones((len(z), n_cells * width), np.int8), np.zeros((len(z), n_cells * width))
    step[:, slots] = ~np.signbit(z)
    tail[:, slots] = np.copysign(ndtr(-np.abs(z)), -z)
    shape = (len(z), n_cells, width)
    p = np.diff(tail.reshape(shape), prepend=0) + np.diff(step.reshape(shape), prepend=np.int8(0))
    return np.maximum(p, 0, out=p)


class _Effects:
    """What item bias, drift, spread and cell noise add to each cell's location and scale."""

    def __init__(self, idata: xr.DataTree, cells: Cells, sample: str) -> None:
        posterior, options = idata["posterior"].to_dataset(), metadata(idata)["options"]
        groups, items = group_table(idata), posterior["item"].values
        levels = {name: np.array([str(level) for level in groups[name]]) for name in groups}
        self.cells, self.spread = cells, []
        for name in options["spread"]:
            known = _index(posterior, "spread_variable", "spread_level")
            self.spread.append(known.get_indexer([(name, v) for v in levels[name]])[cells.group])
        # Pairs that were not fitted are numbered after those that were.
        self.bias: list[Positions] = []
        self.unseen_by: list[int] = []
        for position, name in enumerate(options["item_bias"]):
            known = _index(posterior, "bias_variable", "bias_level", "bias_item")
            level, labels = pd.factorize(levels[name])
            keys, key = np.unique(level[cells.group] * len(items) + cells.item, return_inverse=True)
            pair = known.get_indexer(
                [(name, labels[k // len(items)], items[k % len(items)]) for k in keys]
            )
            n_unseen = int((pair < 0).sum())
            pair[pair < 0] = len(known) + len(self.unseen_by) + np.arange(n_unseen)
            self.unseen_by += [position] * n_unseen
            self.bias.append(pair[key])
        self.noisy = sample != "population" and "cell_shift" in posterior
        # Where each cell is among those whose noise was fitted, or -1 if it gets fresh noise.
        self.own, self.tails = np.full(len(cells.item), -1), metadata(idata)["priors"]["tails"]
        if self.noisy and sample == "same":
            dims = [dim for dim in ("item", "group", "period") if dim in posterior.dims]
            wanted = [posterior[dim].values[getattr(cells, dim)] for dim in dims]
            known = _index(posterior, *(f"noise_{dim}" for dim in dims))
            self.own = known.get_indexer(pd.MultiIndex.from_arrays(wanted))

    def draw(self, drawn: dict[str, Array], rng: np.random.Generator) -> tuple[Array, Array]:
        shift, log_scale = np.zeros((2, len(drawn["loading"]), len(self.cells.item)))
        if self.bias:
            for total, name, sd in (
                (shift, "item_shift", "item_shift_sd"),
                (log_scale, "item_log_scale", "item_scale_sd"),
            ):
                values = np.hstack([drawn[name], rng.normal(0, drawn[sd][:, self.unseen_by])])
                total += sum(values.take(pair, axis=1) for pair in self.bias)
        for level in self.spread:
            log_scale += drawn["log_spread"].take(level, axis=1)
        if "item_drift" in drawn:
            shift += drawn["item_drift"][:, self.cells.period, self.cells.item]
        if self.noisy:
            for total, name, sd in (
                (shift, "cell_shift", "cell_shift_sd"),
                (log_scale, "cell_log_scale", "cell_scale_sd"),
            ):
                fresh = drawn[sd][:, None] * rng.standard_t(self.tails, total.shape)
                total += np.where(self.own < 0, fresh, drawn[name].take(self.own, axis=1))
        return shift, np.exp(log_scale.clip(-_FARTHEST, _FARTHEST))


def _index(posterior: xr.Dataset, *names: str) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([posterior[name].values for name in names])


def whole_trials(n: Array) -> NDArray[np.int64]:
    """The number of answers that are drawn for a cell whose effective size is fractional."""
    return np.maximum(np.rint(n), 1).astype(np.int64)


def replicate_shares(block: Block, n: Array, rng: np.random.Generator) -> Array:
    """Shares of ``n`` (cell,) new answers, with the cell's own noise and that of sampling."""
    p: Any = block.p
    if block.concentration is not None:
        noisy = rng.standard_gamma(block.concentration[:, None, None] * p)
        total = noisy.sum(axis=2, keepdims=True)
        p = np.divide(noisy, total, out=p.copy(), where=total > 0)
    # NumPy gives the last category whatever rounding leaves, and it may be padding.
    trials = whole_trials(n)
    return rng.multinomial(trials, p[..., ::-1])[..., ::-1] / trials[:, None]


def log_probability(block: Block, counts: Array) -> Array:
    """The log-probability (draw, cell) of counts (cell, answer), which may be fractional."""
    cell, answer = np.nonzero(counts)
    y, n = counts[cell, answer], counts.sum(axis=1)
    p = np.maximum(block.p[:, cell, answer], _SMALLEST)
    if block.concentration is None:
        terms, total = y * np.log(p), np.zeros((len(p), len(n)))
    else:
        concentration = block.concentration[:, None]
        terms = gammaln(y + concentration * p) - gammaln(concentration * p)
        total = gammaln(concentration) - gammaln(n + concentration)
    filled, starts = np.unique(cell, return_index=True)
    total[:, filled] += np.add.reduceat(terms - gammaln(y + 1), starts, axis=1)
    return total + gammaln(n + 1)
