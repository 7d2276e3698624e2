"""The path diagram: which names are factors, items and covariates, and how they may be joined."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import combinations

import numpy as np

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.sem import definitions
from modgirt.sem.syntax import (
    COVARIES_WITH,
    MEASURED_BY,
    REGRESSED_ON,
    VARIES_WITH,
    Statement,
    Syntax,
)

MOST_FACTORS = 20
MOST_ITEMS = 1000
HIGHEST_DEGREE = 4


@dataclass(frozen=True)
class Diagram:
    """A checked model. Factors come after their predictors, and loadings in the items' order.

    ``loading_order`` has each loading's place in the user's text.
    ``correlations`` holds the pairs that the user named and those that are free by default.
    ``variances`` holds ``f ~~ f`` statements and the terms of ``log_var(f)``.
    """

    factors: tuple[str, ...]
    items: tuple[str, ...]
    covariates: tuple[str, ...]
    loadings: tuple[Statement, ...]
    loading_order: tuple[int, ...]
    paths: tuple[Statement, ...]
    variances: tuple[Statement, ...]
    correlations: tuple[Statement, ...]
    definitions: dict[str, str]


def draw_diagram(syntax: Syntax, columns: Iterable[str]) -> Diagram:
    """Resolve the names of a model against the data's columns, and check its structure."""
    columns = list(columns)
    loadings = syntax.having(MEASURED_BY)
    factors = list(dict.fromkeys(loading.left for loading in loadings))
    items = list(dict.fromkeys(loading.right[0] for loading in loadings))
    _check_measurement(factors, items, columns)
    _check_labels(syntax, factors, items, columns)
    paths, spreads = syntax.having(REGRESSED_ON), syntax.having(VARIES_WITH)
    for statement in paths + spreads:
        _check_regression(statement, factors, items, columns)
    covariances = syntax.having(COVARIES_WITH)
    for statement in covariances:
        _check_covariance(statement, factors, items, columns)

    parents = {
        factor: [x for path in paths if path.left == factor for x in path.right if x in factors]
        for factor in factors
    }
    ordered = _causal_order(parents)
    _check_degree(ordered, paths)
    variances = [statement for statement in covariances if statement.right == (statement.left,)]
    pairs = [statement for statement in covariances if statement not in variances]
    _check_fixed_pairs(pairs, variances)
    position = {item: index for index, item in enumerate(items)}
    order = sorted(range(len(loadings)), key=lambda index: position[loadings[index].right[0]])
    return Diagram(
        factors=ordered,
        items=tuple(items),
        covariates=tuple(
            dict.fromkeys(x for term in paths + spreads for x in term.right if x not in factors)
        ),
        loadings=tuple(loadings[index] for index in order),
        loading_order=tuple(order),
        paths=tuple(paths),
        variances=(*variances, *spreads),
        correlations=(*pairs, *_default_pairs(parents, pairs)),
        definitions=syntax.definitions,
    )


def _check_measurement(factors: list[str], items: list[str], columns: list[str]) -> None:
    if not factors:
        raise ModgirtError("The model has no factor. Define one with '=~', as in 'f =~ a + b + c'.")
    if len(factors) > MOST_FACTORS or len(items) > MOST_ITEMS:
        raise ModgirtError(
            f"The model has {len(factors)} factors and {len(items)} items; the limits are "
            f"{MOST_FACTORS} and {MOST_ITEMS:,}."
        )
    if nested := [item for item in items if item in factors]:
        raise ModgirtError(
            f"Second-order factors are not supported, and {listing(nested)} stands on both sides "
            "of '=~'. Let the items load on the general factor too (a bifactor model)."
        )
    if clashing := [factor for factor in factors if factor in columns]:
        raise ModgirtError(
            f"{listing(clashing)} names both a factor and a column of the data. Rename the factor."
        )
    for item in items:
        if item not in columns:
            raise unknown("column for the item", item, columns)


def _check_labels(syntax: Syntax, factors: list[str], items: list[str], columns: list[str]) -> None:
    users: dict[str, list[Statement]] = {}
    for statement in syntax.statements:
        if (label := statement.label) is None:
            continue
        users.setdefault(label, []).append(statement)
        regression = statement.operator in (REGRESSED_ON, VARIES_WITH)
        if regression and (label in factors or label in columns):
            term = ":".join(statement.right)
            wanted = replace(statement, right=(f"{label} + {term} + {label}:{term}",))
            raise ModgirtError(
                f"'{label}*{term}' is ambiguous: in lavaan it labels the effect of {term}, "
                f"and in an R formula it is an interaction. For the interaction write "
                f"'{wanted.name}'. For a label, choose a name that is not a variable."
            )
        if label in factors or label in items:
            raise ModgirtError(
                f"The label {label!r} on {statement.name!r} is also a variable. Rename the label."
            )
    for label, shared in users.items():
        operators = {statement.operator for statement in shared}
        if len(shared) > 1 and (len(operators) > 1 or COVARIES_WITH in operators):
            raise ModgirtError(
                f"The label {label!r} would make {listing(s.name for s in shared)} equal. That is "
                "supported among loadings, among paths and among log_var terms only."
            )
        if len({statement.value for statement in shared}) > 1:
            raise ModgirtError(
                f"The parameters labelled {label!r} must all be free, or all have one value."
            )
    definitions.evaluate(syntax.definitions, dict.fromkeys(users, np.ones(1)))


def _check_regression(
    statement: Statement, factors: list[str], items: list[str], columns: list[str]
) -> None:
    outcome = statement.left
    if outcome in columns:
        raise ModgirtError(
            f"In {statement.name!r} the outcome is an observed variable, which is not supported. "
            f"Give an ordinal outcome a factor of its own, as in 'F =~ 1*{outcome}', and regress F."
        )
    if outcome not in factors:
        raise unknown("factor", outcome, factors)
    for name in statement.right:
        if name in items:
            raise ModgirtError(
                f"In {statement.name!r} the item {name!r} is a predictor, which is not supported. "
                "Use its factor, or take it out of the '=~' line."
            )
        if name not in factors and name not in columns:
            raise unknown("factor or column", name, [*factors, *columns])
    latent = [name for name in statement.right if name in factors]
    if latent and statement.operator == VARIES_WITH:
        raise ModgirtError(
            f"In {statement.name!r} a factor predicts a variance, which is not supported. "
            "Only observed covariates can."
        )
    if len(latent) > 2 or len(statement.right) > 4:
        raise ModgirtError(
            f"{statement.name!r} is not supported: a product may have two factors, and four "
            "variables in all."
        )


def _check_covariance(
    statement: Statement, factors: list[str], items: list[str], columns: list[str]
) -> None:
    left, right = statement.left, statement.right[0]
    if left in items and right in items and left != right:
        raise ModgirtError(
            f"Residual covariances of items ({statement.name!r}) are not supported. Give the pair "
            f"a factor: 'pair =~ w*{left} + w*{right}', with 'pair ~~ 0*f' for each other factor f."
        )
    for name in (left, right):
        if name in columns:
            raise ModgirtError(
                f"Variances and covariances of observed variables ({statement.name!r}) are not "
                "supported. Items have a fixed residual scale, and covariates are taken as given."
            )
        if name not in factors:
            raise unknown("factor", name, factors)
    if statement.value is None:
        return
    if left == right and statement.value <= 0:
        raise ModgirtError(f"The variance {statement.name!r} must be positive.")
    if left != right and abs(statement.value) >= 1:
        raise ModgirtError(f"The correlation {statement.name!r} must lie between -1 and 1.")


def _check_fixed_pairs(pairs: list[Statement], variances: list[Statement]) -> None:
    """``~~`` is a correlation here and a covariance in lavaan, so they must not differ."""
    rescaled = {variance.left for variance in variances if variance.value != 1}
    for pair in pairs:
        if (pair.value or pair.label) and rescaled & {pair.left, *pair.right}:
            raise ModgirtError(
                f"{pair.name!r} can have a label, or a value other than 0, only when both "
                "variances are 1, so that the covariance is a correlation."
            )


def _causal_order(parents: dict[str, list[str]]) -> tuple[str, ...]:
    try:
        return tuple(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise ModgirtError(
            f"The paths form a cycle: {' -> '.join(error.args[1])}. Remove one of them, or join "
            "the factors with '~~'."
        ) from None


def _check_degree(ordered: tuple[str, ...], paths: list[Statement]) -> None:
    degree: Counter[str] = Counter()
    for factor in ordered:
        terms = [sum(degree[x] for x in path.right) for path in paths if path.left == factor]
        degree[factor] = max([1, *terms])
        if degree[factor] > HIGHEST_DEGREE:
            raise ModgirtError(
                f"Products of products make {factor!r} a polynomial of degree {degree[factor]} in "
                f"the other factors; the limit is {HIGHEST_DEGREE}. Remove an interaction."
            )


def _default_pairs(parents: dict[str, list[str]], named: list[Statement]) -> list[Statement]:
    """As in lavaan, exogenous factors correlate, and so do the residuals of final outcomes."""
    predictors = {name for names in parents.values() for name in names}
    exogenous = [factor for factor in parents if not parents[factor]]
    final = [factor for factor in parents if parents[factor] and factor not in predictors]
    taken = [{pair.left, *pair.right} for pair in named]
    return [
        Statement(first, COVARIES_WITH, (second,))
        for block in (exogenous, final)
        for first, second in combinations(block, 2)
        if {first, second} not in taken
    ]
