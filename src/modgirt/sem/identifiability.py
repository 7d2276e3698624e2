"""Refuse a model whose parameters no amount of data could tell apart."""

import numpy as np
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing
from modgirt.sem.structure import Structure
from modgirt.sem.syntax import COVARIES_WITH

# Further items with the same pattern of loadings add nothing to the check.
_ITEMS_A_PATTERN = 4


def check_identified(structure: Structure) -> None:
    """Check that the free parameters move the items' correlations in independent directions.

    This is the rank condition on the Jacobian, at a random point. Covariates and products count
    as observed regressors, since their distributions are known given the other parameters.
    """
    _check_scales(structure)
    random = np.random.default_rng(0)
    items = _representatives(structure)
    tables = structure.tables
    point = {name: random.uniform(0.3, 0.9, table.n_free) for name, table in tables.items()}
    point["correlation"] /= structure.n_factors
    with np.errstate(invalid="ignore"):
        fixed = structure.correlations_from([0.0] * structure.correlations.n_free)
    check_fixed_correlations(structure.correlation_matrix(np.array(fixed)))

    checked = {
        "loading": np.isin(structure.loading_item, items),
        "log_variance": _constant_variances(structure),
    }
    probes = random.standard_normal((len(items), 2 * structure.n_factors + 2))
    names, columns = [], []
    for name, table in tables.items():
        for slot, first in enumerate(table.first):
            if name in checked and not checked[name][table.slot == slot].any():
                continue
            # A complex step gives the derivative exactly.
            moved = {key: value.astype(complex) for key, value in point.items()}
            moved[name][slot] += 1e-20j
            names.append(table.statements[first].name)
            columns.append(_moments(structure, moved, items, probes).imag * 1e20)
    if not columns:
        return
    _, values, vectors = np.linalg.svd(np.linalg.qr(np.array(columns).T, mode="r"))
    flat = vectors[np.sum(values > 1e-10 * max(values[0], 1)) :]
    if len(flat):
        loose = [name for name, size in zip(names, abs(flat).max(0), strict=True) if size > 1e-6]
        raise ModgirtError(
            f"The model is not identified: the data cannot settle {listing(loose)}. A factor needs "
            "three items, or two and a link to another factor, and some items that are its alone. "
            "Add items, fix a value (1*a), tie loadings with a label, or remove a path or '~~'."
        )


def check_fixed_correlations(matrix: NDArray[np.float64]) -> None:
    """Refuse values that no correlation matrix has."""
    if not np.isfinite(matrix).all() or np.linalg.eigvalsh(matrix)[0] <= 1e-10:
        raise ModgirtError("The fixed correlations contradict each other. Change or free one.")


def _check_scales(structure: Structure) -> None:
    loadings, variances = structure.loadings, structure.variances
    for index, factor in enumerate(structure.factors):
        own = loadings.factor == index
        anchored, free = loadings.fixed[own].any(), np.sum(loadings.slot[own] >= 0)
        if not anchored and free < 2:
            item = loadings.statements[np.flatnonzero(own)[0]].right[0]
            raise ModgirtError(
                f"The factor {factor!r} is not identified: it has {free} item with a free loading. "
                f"Give it more items, or fix the loading, as in '{factor} =~ 1*{item}'."
            )
        freed = _constant_variances(structure) & (variances.factor == index) & (variances.slot >= 0)
        if freed.any() and not anchored:
            raise ModgirtError(
                f"The factor {factor!r} is not identified: '{factor} ~~ {factor}' frees its "
                "variance, so nothing sets its scale. Remove that line, or fix a loading."
            )


def _constant_variances(structure: Structure) -> NDArray[np.bool_]:
    return np.array([s.operator == COVARIES_WITH for s in structure.variances.statements], bool)


def _representatives(structure: Structure) -> NDArray[np.int64]:
    patterns: dict[int, list[object]] = {}
    for item, loading in zip(structure.loading_item, structure.loadings.statements, strict=True):
        patterns.setdefault(item, []).append((loading.left, loading.value))
    alike: dict[object, list[int]] = {}
    for item, pattern in patterns.items():
        alike.setdefault(frozenset(pattern), []).append(item)
    return np.concatenate([items[:_ITEMS_A_PATTERN] for items in alike.values()])


def _moments(
    structure: Structure,
    free: dict[str, NDArray[np.complex128]],
    items: NDArray[np.int64],
    probes: NDArray[np.float64],
) -> NDArray[np.complex128]:
    """Random projections of the latent responses' correlations, and their standardised slopes."""
    value = {name: table.filled(free[name]) + 0j for name, table in structure.tables.items()}
    size = structure.n_factors
    regressors: dict[object, int] = {}
    effects = np.zeros((size, size + len(structure.paths)), complex)
    for term, statement in enumerate(structure.paths.statements):
        column = structure.path_factors[term, 0]
        if len(statement.right) > 1 or column == size:
            column = size + regressors.setdefault(tuple(sorted(statement.right)), len(regressors))
        effects[structure.paths.factor[term], column] = value["path"][term]
    log_variance = np.zeros(size, complex)
    constant = _constant_variances(structure)
    log_variance[structure.variances.factor[constant]] = value["log_variance"][constant]

    loading = structure.loading_matrix(value["loading"])[items]
    reduced = loading @ np.linalg.inv(np.eye(size) - effects[:, :size])
    slopes = reduced @ effects[:, size : size + len(regressors)]
    reduced = reduced * np.exp(log_variance / 2)
    shared = reduced @ structure.correlation_matrix(value["correlation"])
    scale = np.sqrt(1 + np.sum(shared * reduced, axis=1, keepdims=True))
    correlations = (shared / scale) @ ((reduced / scale).T @ probes) + probes / scale**2
    return np.concatenate([correlations.ravel(), (slopes / scale).ravel()])
