"""Answer probabilities of every group in every period, by answer or averaged by domain."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.identification.naming import signed_items
from modgirt.record import group_model, metadata, stacked
from modgirt.results.prediction import answer_values
from modgirt.results.response import (
    Array,
    Cells,
    Positions,
    answer_counts,
    answer_probabilities,
    empty_draws,
    thinned,
)
from modgirt.results.summary import annotated

Domains = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Quantity:
    """A linear function of some items' probabilities, from (..., item, answer) to (..., dim)."""

    items: Positions
    of: Callable[[Array], Array]
    dim: str
    coords: dict[str, Any]


def domain_probabilities(
    idata: xr.DataTree,
    *,
    domains: Domains | None = None,
    draws: int | None = None,
    seed: int | None = 0,
) -> xr.DataArray:
    """The probability of a right-wing answer, averaged over the items of each domain.

    A right-wing answer is one in the upper half of its item's scale; a middle answer counts
    half. These probabilities do not depend on the rotation.

    Parameters
    ----------
    idata
        A fit of :class:`Model`.
    domains
        The items of each domain, with ``"-item"`` for one whose lower answers are right-wing.
        By default, the domains and directions of the codebook.
    draws, seed
        As in :func:`predict`.

    Returns
    -------
    xarray.DataArray
        (chain, draw, period, group, domain).

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> items = list(idata.posterior["item"].values)
    >>> modgirt.domain_probabilities(idata, domains={"economic": items[:2]}).dims
    ('chain', 'draw', 'group', 'domain')
    """
    group_model(idata, "domain_probabilities")
    result = over_groups(idata, by_domain(idata, domains), None, draws, seed)
    labels = idata["posterior"].to_dataset()["group"].coords
    return annotated(result.assign_coords(labels), idata)


def by_domain(idata: xr.DataTree, domains: Domains | None) -> Quantity:
    """The mean, over each domain's items, of the probability of the upper half."""
    items = metadata(idata)["items"]
    names = [item["name"] for item in items]
    if domains is None:
        listed = dict.fromkeys(item["domain"] for item in items if item["domain"])
        domains = {d: [item["name"] for item in items if item["domain"] == d] for d in listed}
    if not isinstance(domains, Mapping) or not domains:
        raise ModgirtError(
            "The items have no domains. Give them in the codebook, or pass "
            "domains={'economic': ['taxes', '-spending']}."
        )
    signs = np.column_stack([signed_items(name, given, names) for name, given in domains.items()])
    _warn_of_opposed_items(idata, signs, list(domains))
    used = np.flatnonzero(signs.any(axis=1))
    n_answers = answer_counts(idata)
    side = np.sign(np.arange(n_answers.max()) - (n_answers[used, None] - 1) / 2)
    share = np.abs(signs[used]) / np.abs(signs).sum(axis=0)
    weights = share[:, None] * (1 + side[..., None] * signs[used, None]) / 2
    coords = {"domain": [str(name) for name in domains]}
    return Quantity(used, lambda p: np.tensordot(p, weights, 2), "domain", coords)


def by_answer(idata: xr.DataTree, items: str | Sequence[str] | None) -> Quantity:
    """The probability of each answer to some items."""
    names = [item["name"] for item in metadata(idata)["items"]]
    chosen = list(dict.fromkeys([items] if isinstance(items, str) else items or names))
    for name in chosen:
        if name not in names:
            raise unknown("item", name, names)
    used, n_answers = np.array([names.index(name) for name in chosen]), answer_counts(idata)
    item, answer = np.nonzero(np.arange(n_answers.max()) < n_answers[used, None])
    codes = answer_values(idata, used[item], answer)
    coords = {
        "answer": [f"{chosen[q]} = {code}" for q, code in zip(item, codes, strict=True)],
        "item": ("answer", np.array(chosen)[item]),
        "response": ("answer", codes),
    }
    return Quantity(used, lambda p: p[..., item, answer], "answer", coords)


def over_groups(
    idata: xr.DataTree,
    quantity: Quantity,
    shares: Array | None,
    draws: int | None,
    seed: int | None,
) -> xr.DataArray:
    """A quantity in each group, or in each mixture of groups (period, mixture, group)."""
    posterior = thinned(idata, draws)
    shape = (posterior.sizes.get("period", 1), posterior.sizes["group"], len(quantity.items))
    period, group, item = np.indices(shape).reshape(3, -1)
    sizes = {"period": shape[0], "group": shape[1] if shares is None else shares.shape[1]}
    result = empty_draws(
        idata, draws, **sizes, **{quantity.dim: len(quantity.coords[quantity.dim])}
    )
    values, cells = stacked(result), Cells(quantity.items[item], period, group)
    for block in answer_probabilities(idata, cells, draws=draws, rng=np.random.default_rng(seed)):
        each = quantity.of(block.p.reshape(len(block.p), *shape, -1))
        values[block.part] = each if shares is None else shares @ each
    result = result.assign_coords(quantity.coords).rename("probability")
    if "period" not in posterior.dims:
        return result.squeeze("period")
    return result.assign_coords(posterior["period"].coords)


def _warn_of_opposed_items(idata: xr.DataTree, signs: Array, domains: list[str]) -> None:
    """An item that falls as the rest of its domain rises probably has the wrong direction."""
    posterior = thinned(idata, 100)
    loading = stacked(posterior["loading"], "item", "dimension")
    theta = stacked(posterior["ideal_point"], "period", "group", "dimension")
    theta = theta.reshape(len(theta), -1, theta.shape[-1])
    theta = theta - theta.mean(axis=1, keepdims=True)
    for domain, sign in zip(domains, signs.T, strict=True):
        own = loading * sign[:, None]
        agreement = np.vecdot(own @ (theta.mT @ theta), own.sum(axis=1, keepdims=True) - own)
        if (opposed := (agreement < 0).mean(axis=0) > 0.975).any():
            warnings.warn(
                f"In the domain {domain!r}, {listing(posterior['item'].values[opposed])} run(s) "
                "against the other items, so they cancel in the average. If the lower answers are "
                "the right-wing ones, write '-item' in domains=, or reverse it in the codebook.",
                ModgirtWarning,
                stacklevel=4,
            )
