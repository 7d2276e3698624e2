"""The design of the hierarchical model: fixed predictors and batches of pooled effects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import qr

from modgirt.errors import ModgirtError, listing
from modgirt.specification import Predictors
from modgirt.survey import lookup
from modgirt.survey.attributes import variable_table
from modgirt.survey.frames import plain
from modgirt.survey.table import Survey

MOST_COLUMNS = 1_000
MOST_ENTRIES = 50_000_000


def design(
    survey: Survey, predictors: str | None, data: Any, attributes: Any, evolving: bool
) -> Predictors | None:
    """The predictors of group means, or None if the model is not hierarchical.

    The terms of an additive main formula, such as ``a + b``, are batches of pooled effects.
    """
    if evolving and survey.n_periods == 1:
        raise ModgirtError("evolving=True needs several periods, as in 'item ~ region | year'.")
    additive = survey.formula.terms if survey.formula.additive else ()
    if predictors is None and attributes is not None:
        raise ModgirtError("attributes= needs predictors=, a formula that names columns of it.")
    formula = None
    if predictors is not None:
        from modgirt.survey.predictor_formula import parse_predictors

        formula = parse_predictors(predictors)
    asked = formula.pooled if formula else ()
    names = {*(formula.variables if formula else ()), *(n for term in additive for n in term)}
    if evolving and not names:
        raise ModgirtError("evolving=True lets coefficients change, so it needs predictors=.")
    if formula is None and not additive:
        return None

    table = variable_table(survey, sorted(names), data, attributes)
    batches = _batches(survey, table, additive, asked)
    pooled_width = sum(len(effect.categories) for effect in batches.values())
    _check_size(len(table), pooled_width + (formula.width(table) if formula else 0))
    fixed = table[[]]
    if formula and formula.fixed:
        fixed = formula.columns(table)
        _check_fixed(survey, fixed)
    scale = fixed.std(ddof=0)
    blocks = [(fixed - fixed.mean()) / scale, *map(pd.get_dummies, batches.values())]
    matrix = np.hstack([block.to_numpy(dtype=float) for block in blocks])
    return Predictors(
        matrix=matrix.reshape(survey.n_periods, len(survey.groups), matrix.shape[1]),
        names=_unique_names([str(name) for block in blocks for name in block.columns]),
        scale=np.concatenate([scale.to_numpy(dtype=float), np.ones(pooled_width)]),
        batch=np.repeat(np.arange(len(blocks)) - 1, [block.shape[1] for block in blocks]),
        batches=tuple(batches),
        evolving=bool(evolving),
    )


def _batches(
    survey: Survey,
    table: pd.DataFrame,
    additive: Sequence[tuple[str, ...]],
    asked: Sequence[tuple[str, ...]],
) -> dict[str, pd.Categorical]:
    """Each batch's effect in every period and group, by the batch's name."""
    batches = {}
    for term in sorted({*additive, *asked}, key=lambda term: (len(term), term)):
        name, by_level = ":".join(term), table.groupby(list(term), observed=True)
        # With one level, or one for each residual, the model has this effect already.
        if by_level.ngroups in (1, len(table)):
            if term in asked:
                raise ModgirtError(
                    f"(1 | {name}) has {by_level.ngroups} level(s), so it repeats the "
                    f"{'intercept' if by_level.ngroups == 1 else 'residual of each group'}, which "
                    "the model has already. Leave it out; predictors='1' names no predictor."
                )
            continue
        levels = by_level.size().index.to_frame().to_numpy()
        labels = [f"{name}[{':'.join(str(plain(value)) for value in row)}]" for row in levels]
        batches[name] = pd.Categorical.from_codes(by_level.ngroup(), _unique_names(labels))
    return batches


def _unique_names(names: list[str]) -> tuple[str, ...]:
    index = pd.Index(names)
    if index.has_duplicates:
        raise ModgirtError(
            f"The predictors {listing(index[index.duplicated()], 3)} appear twice. A variable is "
            "either a fixed predictor or pooled, by (1 | name) or by '+' in the main formula."
        )
    return tuple(names)


def _check_size(n_rows: int, n_columns: int) -> None:
    if n_columns > MOST_COLUMNS or n_rows * n_columns > MOST_ENTRIES:
        raise ModgirtError(
            f"The predictors make {n_columns:,} columns for {n_rows:,} group-periods. The limits "
            f"are {MOST_COLUMNS:,} columns and {MOST_ENTRIES:,} entries. Use fewer interactions, "
            "or variables with fewer levels."
        )


def _check_fixed(survey: Survey, fixed: pd.DataFrame) -> None:
    from modgirt.survey.predictor_formula import constant

    for name, values in fixed.items():
        if not (finite := np.isfinite(values)).all():
            where = lookup.places(survey, lookup.place_grid(survey)[~finite])
            raise ModgirtError(
                f"The predictor {name!r} is not a finite number for {where}. Correct those "
                "values, or transform it another way."
            )
        if np.ptp(values) <= 1e-12 * values.abs().max():
            raise constant(name)
    if fixed.shape[1]:
        # Without pivoting, each diagonal entry is what a column adds to those before it.
        added = np.zeros(fixed.shape[1])
        diagonal = np.diag(qr((fixed - fixed.mean()) / fixed.std(ddof=0), mode="r")[0])
        added[: len(diagonal)] = np.abs(diagonal) / np.sqrt(len(fixed))
        if (added < 1e-7).any():
            raise ModgirtError(
                f"The predictor {fixed.columns[(added < 1e-7).argmax()]!r} is a combination of "
                "those before it, so their effects cannot be told apart. Leave one out, or pool "
                "the variable with the most levels: (1 | name)."
            )
