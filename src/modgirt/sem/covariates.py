"""Observed covariates as columns of numbers: categories become indicators, as in R."""

import numpy as np
import pandas as pd

from modgirt.errors import ModgirtError
from modgirt.survey.frames import is_number, levels_of

MOST_LEVELS = 50


def blanks(covariates: pd.DataFrame) -> pd.DataFrame:
    """Where a covariate is missing, or is empty text."""
    blank = {name: levels_of(covariates[name]).codes < 0 for name in covariates.columns}
    return pd.DataFrame(blank, index=covariates.index, dtype=bool)


def encode(covariates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each covariate's columns. The first level of a category is the reference."""
    return {name: _columns(name, covariates[name]) for name in covariates.columns}


def _columns(name: str, column: pd.Series) -> pd.DataFrame:
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    levels = levels_of(column)
    used = np.unique(levels.codes)
    if len(used) < 2:
        raise ModgirtError(
            f"The covariate {name!r} has one value for everyone in the fit. Leave it out."
        )
    if not categorical and all(map(is_number, levels.values)):
        numbers = np.array(levels.values, dtype=float)[levels.codes]
        if not np.isfinite(numbers).all():
            raise ModgirtError(f"The covariate {name!r} has infinite values. Set them to missing.")
        return pd.DataFrame({name: numbers}, index=column.index)
    if len(used) > MOST_LEVELS:
        raise ModgirtError(
            f"The covariate {name!r} has {len(used):,} categories, and the limit is "
            f"{MOST_LEVELS}. Convert it to numbers, or merge categories."
        )
    order = list(used) if categorical else sorted(used, key=lambda code: _key(levels.values[code]))
    indicators = {f"{name}[{levels.values[code]}]": levels.codes == code for code in order[1:]}
    return pd.DataFrame(indicators, index=column.index, dtype=float)


def _key(level: object) -> tuple[str, str]:
    return str(level).casefold(), str(level)
