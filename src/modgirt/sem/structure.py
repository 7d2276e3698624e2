"""A diagram as arrays: what the graph, the sampler and the simulator all read.

For person n and factor d, with e_n ~ Normal(0, R) and R a correlation matrix,

    score_nd = sum of path * product of its variables + exp(sum of log_variance * v_n / 2) e_nd
    P(answer_nq > k) = F(sum of loading * score_nd - threshold_qk)
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import log
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing
from modgirt.sem.covariates import encode
from modgirt.sem.diagram import Diagram
from modgirt.sem.syntax import COVARIES_WITH, Statement

MOST_TERMS = 300


@dataclass(frozen=True)
class Table:
    """Parameters of one kind. ``slot`` numbers the free ones, and is -1 where ``fixed`` applies.

    ``factor`` is the one on each statement's left. Parameters that share a label share a slot.
    """

    statements: tuple[Statement, ...]
    factor: NDArray[np.int64]
    slot: NDArray[np.int64]
    fixed: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.statements)

    @property
    def names(self) -> list[str]:
        return [statement.name for statement in self.statements]

    @property
    def first(self) -> NDArray[np.int64]:
        """The first parameter in each slot."""
        slots, first = np.unique(self.slot, return_index=True)
        return first[slots >= 0]

    @property
    def n_free(self) -> int:
        return len(self.first)

    def filled(self, free: Any) -> Any:
        """Every parameter, given a NumPy or PyTensor vector of the free ones."""
        if not self.n_free:
            return self.fixed
        return free[np.maximum(self.slot, 0)] * (self.slot >= 0) + self.fixed


@dataclass(frozen=True)
class Structure:
    """A model's parameters, with every name resolved to a position.

    A path multiplies the two factors in its row of ``path_factors`` (``n_factors`` stands for the
    constant 1) by its row of ``path_design``, the product of its covariates for each person.
    Terms without a factor are centred, so the average person is at the origin, with variance 1.
    """

    diagram: Diagram
    columns: pd.DataFrame
    loadings: Table
    loading_item: NDArray[np.int64]
    paths: Table
    path_factors: NDArray[np.int64]
    path_design: NDArray[np.float64]
    variances: Table
    variance_design: NDArray[np.float64]
    correlations: Table
    pairs: NDArray[np.int64]

    @property
    def factors(self) -> tuple[str, ...]:
        return self.diagram.factors

    @property
    def n_factors(self) -> int:
        return len(self.factors)

    @property
    def tables(self) -> dict[str, Table]:
        """The tables by the names of their variables in the posterior."""
        return {
            "loading": self.loadings,
            "path": self.paths,
            "log_variance": self.variances,
            "correlation": self.correlations,
        }

    @property
    def markers(self) -> NDArray[np.int64]:
        """The loading that gives each factor its direction: a fixed one, or else its first."""
        table, order = self.loadings, np.array(self.diagram.loading_order)
        rank = order + len(table) * np.where(table.fixed != 0, 0, np.where(table.slot >= 0, 1, 2))
        owns = table.factor == np.arange(self.n_factors)[:, None]
        return np.where(owns, rank, np.inf).argmin(axis=1)

    def orientation(self, loading: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each factor, -1 if these loadings point the wrong way, and otherwise 1."""
        wanted = np.where(self.loadings.fixed[self.markers] < 0, -1.0, 1.0)
        return np.where(loading[self.markers] * wanted < 0, -1.0, 1.0)

    def loading_matrix(self, loading: NDArray[Any]) -> NDArray[Any]:
        """(item, factor), from the loadings that the model names."""
        matrix = np.zeros((len(self.diagram.items), self.n_factors), loading.dtype)
        matrix[self.loading_item, self.loadings.factor] = loading
        return matrix

    def correlation_matrix(self, correlation: NDArray[Any]) -> NDArray[Any]:
        """(..., factor, factor), from (..., pair)."""
        size = self.n_factors
        matrix = np.zeros((*correlation.shape[:-1], size, size), correlation.dtype) + np.eye(size)
        later, earlier = self.pairs.T
        matrix[..., later, earlier] = matrix[..., earlier, later] = correlation
        return matrix

    def correlations_from(self, partial: Sequence[Any]) -> list[Any]:
        """Each pair's correlation, from the free pairs' partial correlations (NumPy or PyTensor).

        The Cholesky factor is filled row by row. A fixed correlation settles its own entry.
        """
        named = {(later, earlier): index for index, (later, earlier) in enumerate(self.pairs)}
        correlation = list(self.correlations.fixed)
        root: list[list[Any]] = [[] for _ in self.factors]
        for i, row in enumerate(root):
            left: Any = 1.0
            for j in range(i):
                shared = sum(row[k] * root[j][k] for k in range(j))
                pair = named.get((i, j))
                if pair is not None and self.correlations.slot[pair] >= 0:
                    row.append(partial[self.correlations.slot[pair]] * left**0.5)
                    correlation[pair] = shared + row[j] * root[j][j]
                else:
                    row.append(((0.0 if pair is None else correlation[pair]) - shared) / root[j][j])
                left = left - row[j] ** 2
            row.append(np.sqrt(left))
        return correlation

    def propagate(self, path: Any, residual: Sequence[Any]) -> list[Any]:
        """Each factor's scores, given each factor's residuals."""
        scores: list[Any] = [*residual, 1.0]
        for term in np.argsort(self.paths.factor, kind="stable"):
            outcome, (first, second) = self.paths.factor[term], self.path_factors[term]
            effect = path[term] * self.path_design[term] * scores[first] * scores[second]
            scores[outcome] = scores[outcome] + effect
        return scores[:-1]

    def residual_sd(self, log_variance: Any, exp: Callable[[Any], Any] = np.exp) -> Any:
        """(person, factor), for NumPy or PyTensor."""
        owner = np.eye(self.n_factors)[self.variances.factor]
        return exp((self.variance_design.T * log_variance) @ owner / 2)


def build_structure(
    diagram: Diagram, covariates: pd.DataFrame, weights: NDArray[np.float64]
) -> Structure:
    """Lay out the parameters, with a term for each level of a categorical covariate."""
    factors = diagram.factors
    encoded = encode(covariates[list(diagram.covariates)].reset_index(drop=True))
    columns = pd.concat([pd.DataFrame(index=range(len(covariates))), *encoded.values()], axis=1)
    levels = {name: list(frame.columns) for name, frame in encoded.items()}
    paths = _by_level(diagram.paths, levels)
    # A fixed variance is stored as its logarithm, like the effects on it.
    variances = [
        replace(term, value=log(term.value))
        if term.operator == COVARIES_WITH and term.value
        else term
        for term in _by_level(diagram.variances, levels)
    ]
    latent = [[factors.index(x) for x in path.right if x in factors] for path in paths]
    position = {item: index for index, item in enumerate(diagram.items)}
    pairs = [
        sorted(map(factors.index, (pair.left, *pair.right)), reverse=True)
        for pair in diagram.correlations
    ]
    return Structure(
        diagram=diagram,
        columns=columns,
        loadings=_table(diagram.loadings, factors),
        loading_item=np.array([position[loading.right[0]] for loading in diagram.loadings]),
        paths=_table(paths, factors),
        path_factors=_pairs([*term, len(factors), len(factors)][:2] for term in latent),
        path_design=_design(paths, columns, weights),
        variances=_table(variances, factors),
        variance_design=_design(variances, columns, weights),
        correlations=_table(diagram.correlations, factors),
        pairs=_pairs(pairs),
    )


def _pairs(rows: Iterable[Sequence[int]]) -> NDArray[np.int64]:
    return np.array(list(rows), dtype=np.int64).reshape(-1, 2)


def _table(statements: Sequence[Statement], factors: tuple[str, ...]) -> Table:
    slots: dict[object, int] = {}
    slot = [
        slots.setdefault(statement.label or index, len(slots)) if statement.value is None else -1
        for index, statement in enumerate(statements)
    ]
    return Table(
        tuple(statements),
        np.array([factors.index(statement.left) for statement in statements], dtype=np.int64),
        np.array(slot, dtype=np.int64),
        np.array([statement.value or 0.0 for statement in statements]),
    )


def _by_level(terms: Sequence[Statement], levels: dict[str, list[str]]) -> list[Statement]:
    present = {(term.left, tuple(sorted(term.right))) for term in terms}
    expanded: list[Statement] = []
    for term in terms:
        choices = [levels.get(name, [name]) for name in term.right]
        for name, columns in zip(term.right, choices, strict=True):
            rest = tuple(other for other in term.right if other != name)
            # R would give the reference level an effect here, and we would fix it at zero.
            if columns != [name] and rest and (term.left, tuple(sorted(rest))) not in present:
                raise ModgirtError(
                    f"{term.name!r} compares the levels of {name!r} with the first, so it needs "
                    f"the term {replace(term, right=rest).name!r} too. Add it."
                )
        count = np.prod([len(columns) for columns in choices])
        if count > 1 and (term.label or term.value is not None):
            raise ModgirtError(
                f"{term.name!r} stands for {count} terms, one for each level, so it cannot take a "
                "label or a value. Make a column of 0 and 1 for each level, and name those."
            )
        if len(expanded) + count > MOST_TERMS:
            raise ModgirtError(
                f"The regressions have more than {MOST_TERMS} terms at {term.name!r}, which is "
                "the limit. Merge categories, or remove terms."
            )
        expanded += [replace(term, right=names) for names in product(*choices)]
    return expanded


def _design(
    terms: Sequence[Statement], columns: pd.DataFrame, weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    design = np.ones((len(terms), len(columns)))
    by_outcome: dict[object, list[int]] = {}
    for index, term in enumerate(terms):
        observed = [name for name in term.right if name in columns]
        for name in observed:
            design[index] *= columns[name].to_numpy()
        latent = tuple(sorted(name for name in term.right if name not in columns))
        if not latent:
            design[index] -= np.average(design[index], weights=weights)
        if term.value is None and term.label is None:
            by_outcome.setdefault((term.left, latent), []).append(index)
    for rows in by_outcome.values():
        own = abs(np.linalg.qr(design[rows].T, mode="r").diagonal())
        own = np.pad(own, (0, len(rows) - len(own)))
        if (redundant := own <= 1e-9 * np.linalg.norm(design[rows], axis=1)).any():
            names = listing(terms[row].name for row in np.array(rows)[redundant])
            raise ModgirtError(
                f"{names} cannot be told from the terms before it: its column is constant, or a "
                "combination of theirs. Remove it, or merge categories."
            )
    return design
