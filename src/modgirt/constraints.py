"""Confirmatory restrictions, from names to positions."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import structural_rank

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.specification import Constraints
from modgirt.survey.table import Survey

ItemsByDimension = Mapping[str, str | Iterable[str]]

MOST_DIMENSIONS = 10


def resolve(
    survey: Survey,
    n_dims: int | None,
    zeros: ItemsByDimension | None,
    signs: ItemsByDimension | None,
) -> tuple[tuple[str, ...], Constraints | None]:
    """The dimensions' names, and the restrictions if there are any.

    ``zeros`` gives for each dimension the items that do not load on it, and ``signs`` those that
    load positively, or negatively if written ``"-item"``. Dimensions are put in the order of
    their names, so that the order of writing changes nothing.
    """
    names = [item.name for item in survey.items]
    zero_entries, sign_entries = list(_entries("zeros", zeros)), list(_entries("signs", signs))
    named = sorted({*(zeros or {}), *(signs or {})})
    dimensions = _dimensions(n_dims, named, len(names))
    if not named:
        return dimensions, None

    position = {name: q for q, name in enumerate(names)}
    free = np.ones((len(names), len(dimensions)), dtype=bool)
    sign = np.zeros(free.shape, dtype=np.int64)
    for dimension, item in zero_entries:
        if item not in position:
            raise unknown("item", item, names)
        free[position[item], dimensions.index(dimension)] = False
    for dimension, text in sign_entries:
        direction = -1 if text.startswith("-") and text not in position else 1
        item = text[1:] if direction < 0 else text
        if item not in position:
            raise unknown("item", item, names)
        at = position[item], dimensions.index(dimension)
        if not free[at] or sign[at] == -direction:
            other = "the opposite sign" if free[at] else "a zero"
            raise ModgirtError(
                f"Item {item!r} has both a sign and {other} on dimension {dimension!r}. "
                "Remove one of them."
            )
        sign[at] = direction
    constraints = Constraints(free, sign)
    _check_zeros(free, names, dimensions)
    if unsigned := [d for d, column in zip(dimensions, sign.T, strict=True) if not column.any()]:
        example = names[free[:, dimensions.index(unsigned[0])].argmax()]
        raise ModgirtError(
            f"Nothing fixes the direction of {listing(unsigned)}. Name an item that loads "
            f"clearly on each dimension, as in signs={{{unsigned[0]!r}: {example!r}}}, or "
            f"{'-' + example!r} for a negative loading."
        )
    return dimensions, constraints


def _entries(option: str, given: ItemsByDimension | None) -> Iterator[tuple[str, str]]:
    if given is not None and not isinstance(given, Mapping):
        raise _shape_error(option, given)
    for dimension, items in (given or {}).items():
        listed = isinstance(items, Iterable) and not isinstance(items, Mapping)
        if not (isinstance(dimension, str) and dimension and listed):
            raise _shape_error(option, {dimension: items})
        for item in [items] if isinstance(items, str) else items:
            yield dimension, str(item)


def _shape_error(option: str, given: object) -> ModgirtError:
    return ModgirtError(
        f"{option}= maps each dimension's name to items, as in "
        f"{option}={{'economic': ['taxes', 'spending']}}, not {given!r}."
    )


def _dimensions(n_dims: int | None, named: list[str], n_items: int) -> tuple[str, ...]:
    if n_dims is None:
        n_dims = len(named) or 1
    if isinstance(n_dims, bool) or not isinstance(n_dims, Integral) or n_dims < 1:
        raise ModgirtError(f"n_dims= must be a whole number of at least 1, not {n_dims!r}.")
    if named and len(named) != n_dims:
        raise ModgirtError(
            f"n_dims is {n_dims}, but zeros= and signs= name {len(named)}: {listing(named)}. "
            "Their keys are the dimensions, and a confirmatory fit must name every one. "
            "To name or turn the dimensions of an exploratory fit, use identify(anchors=...)."
        )
    if n_dims > min(n_items, MOST_DIMENSIONS):
        raise ModgirtError(
            f"{n_dims} dimensions are too many: the limit is the number of items ({n_items}) "
            f"and at most {MOST_DIMENSIONS}. Use fewer dimensions."
        )
    return tuple(named) or tuple(f"dim{d + 1}" for d in range(n_dims))


def _check_zeros(free: np.ndarray, names: list[str], dimensions: tuple[str, ...]) -> None:
    """Howe's conditions: with correlated dimensions, the items that are zero on one dimension
    must have loadings of full rank on the others, or those could be mixed into it."""
    if idle := [name for name, row in zip(names, free, strict=True) if not row.any()]:
        raise ModgirtError(
            f"zeros= leaves {listing(idle)} loading on no dimension. Free a loading, or leave "
            "the item out of the data."
        )
    if empty := [d for d, column in zip(dimensions, free.T, strict=True) if not column.any()]:
        raise ModgirtError(f"zeros= leaves no item loading on {listing(empty)}. Free some.")
    needed = len(dimensions) - 1
    for d, dimension in enumerate(dimensions):
        pattern = free[~free[:, d]]
        if len(pattern) < needed:
            raise ModgirtError(
                f"Too few zeros: with {needed + 1} dimensions each needs at least {needed}, and "
                f"{dimension!r} has {len(pattern)}. Add items that do not load on it to zeros=, "
                "or fit without zeros= and signs= and use identify(anchors=...)."
            )
        if needed and structural_rank(csr_array(pattern.astype(float))) < needed:
            raise ModgirtError(
                f"The zeros do not set {dimension!r} apart. Among the items that are zero on it, "
                "there must be a different one that loads on each other dimension."
            )
