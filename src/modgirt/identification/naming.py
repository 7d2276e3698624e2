"""The order, signs and names of dimensions, by rule or by anchor items."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.identification.criteria import Array
from modgirt.identification.rsp import signed_permutation

Anchors = Mapping[str, str | Sequence[str]]

# Each rule changes its mind well away from where a symmetric questionnaire sits, so that
# Monte Carlo error does not decide.
_BALANCED, _STRONG, _TIED = 0.15, 0.55, 0.01


def _leading_items(mean: Array, items: Sequence[str]) -> NDArray[np.intp]:
    """For each dimension, the first item by name among those that load strongly."""
    by_name = np.argsort(items)
    size = np.abs(mean[by_name])
    return by_name[(size >= _STRONG * size.max(axis=0)).argmax(axis=0)]


def default_signs(mean: Array, items: Sequence[str]) -> Array:
    """Make the average loading positive; in a balanced battery, the leading item's."""
    total = mean.sum(axis=0)
    leading = mean[_leading_items(mean, items), np.arange(mean.shape[1])]
    decisive = np.abs(total) > _BALANCED * np.abs(mean).sum(axis=0)
    return np.where(np.where(decisive, total, leading) < 0, -1.0, 1.0)


def default_arrangement(mean: Array, items: Sequence[str]) -> Array:
    """The signed permutation that orders dimensions by their sums of squared loadings.

    Sums within 1% of each other are tied, and go in the order of their leading items.
    """
    size = (mean**2).sum(axis=0)
    order = np.argsort(-size)
    tier = np.cumsum(np.r_[False, size[order][1:] < (1 - _TIED) * size[order][:-1]])
    leading = np.asarray(items)[_leading_items(mean, items)]
    order = order[np.lexsort((leading[order], tier))]
    return np.diag(default_signs(mean, items))[:, order]


def anchor_weights(anchors: Anchors, items: Sequence[str], n_dims: int) -> Array:
    """(item, anchor) weights that average each dimension's anchor items, with their signs."""
    if not isinstance(anchors, Mapping):
        raise ModgirtError("anchors= maps names to items, like {'social': '-abortion'}.")
    if len(anchors) > n_dims:
        raise ModgirtError(
            f"There are {len(anchors)} anchors ({listing(anchors)}) for {n_dims} dimension(s)."
        )
    signs = np.column_stack([signed_items(name, given, items) for name, given in anchors.items()])
    if (twice := np.count_nonzero(signs, axis=1) > 1).any():
        raise ModgirtError(f"{listing(np.array(items)[twice])} cannot anchor two dimensions.")
    return signs / np.abs(signs).sum(axis=0)


def signed_items(name: str, given: str | Sequence[str], items: Sequence[str]) -> Array:
    """For each item: 1 if it is listed, -1 if it is listed as "-item", and otherwise 0."""
    signs = np.zeros(len(items))
    for text in map(str, np.atleast_1d(given)):
        item = text if text in items else text.removeprefix("-").removeprefix("+")
        if item not in items:
            raise unknown("item", item, items)
        if signs[items.index(item)]:
            raise ModgirtError(f"The item {item!r} is listed twice for {name!r}.")
        signs[items.index(item)] = -1 if text == f"-{item}" else 1
    if not signs.any():
        raise ModgirtError(f"No item is listed for {name!r}.")
    return signs


def anchored_arrangement(mean: Array, weights: Array) -> Array:
    """The signed permutation that puts first the dimensions on which the anchors load most."""
    n_dims, n_anchors = mean.shape[1], weights.shape[1]
    agreement = np.zeros((1, n_dims, n_dims))
    agreement[0, :, :n_anchors] = mean.T @ weights
    chosen = signed_permutation(agreement)[0, :, :n_anchors]
    return np.hstack([chosen, np.eye(n_dims)[:, ~chosen.any(axis=1)]])


def warn_of_weak_anchors(
    loadings: Array, weights: Array, anchors: Anchors, columns: Sequence[int]
) -> None:
    """Warn when an anchor does not clearly pick out its dimension or its direction."""
    anchored = weights.T @ loadings
    largest = np.abs(loadings.mean(axis=0)).max(axis=0)
    for row, ((name, given), column) in enumerate(zip(anchors.items(), columns, strict=True)):
        mean, own = anchored[:, row].mean(axis=0), anchored[:, row, column]
        if (own > 0).mean() < 0.975 or mean[column] < 0.15 * largest[column]:
            fault = "is near zero, so the direction of the dimension is not reliable"
        elif np.abs(mean).max() > 1.5 * mean[column]:
            fault = "is well below that on another dimension, so the name may mislead"
        else:
            continue
        warnings.warn(
            f"The loading of the anchor {given!r} on {name!r}, {mean[column]:.2f} with SD "
            f"{own.std():.2f}, {fault}. Choose an item that loads strongly on it alone.",
            ModgirtWarning,
            stacklevel=4,
        )
