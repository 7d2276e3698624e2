"""A model with every name resolved to a position: what the graph and the sampler both read."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.priors import Priors
from modgirt.survey.table import Survey


@dataclass(frozen=True)
class Constraints:
    """Confirmatory restrictions by (item, dimension): ``free`` is False at a zero, and ``sign``
    is 1, -1, or 0 for none."""

    free: NDArray[np.bool_]
    sign: NDArray[np.int64]


@dataclass(frozen=True)
class Predictors:
    """The design of the hierarchical model, without an intercept.

    ``matrix`` is (period, group, predictor). A fixed predictor has been centred and divided by
    its ``scale``, and has ``batch`` -1. A pooled effect is an indicator, with scale 1, and its
    ``batch`` is its position in ``batches``, the names of the variances.
    """

    matrix: NDArray[np.float64]
    names: tuple[str, ...]
    scale: NDArray[np.float64]
    batch: NDArray[np.int64]
    batches: tuple[str, ...]
    evolving: bool


@dataclass(frozen=True)
class Specification:
    """The data and the options of one group model."""

    survey: Survey
    dimensions: tuple[str, ...]
    priors: Priors = field(default_factory=Priors)
    overdispersion: bool = True
    independent_answers: bool = False
    item_bias: tuple[str, ...] = ()
    item_drift: bool = False
    spread: tuple[str, ...] = ()
    predictors: Predictors | None = None
    constraints: Constraints | None = None

    @property
    def n_dims(self) -> int:
        return len(self.dimensions)

    @property
    def layered(self) -> bool:
        """Whether the sample-mean layer is on."""
        return not self.independent_answers and self.survey.pairs is not None

    @property
    def whitened(self) -> bool:
        """Whether the first period is whitened, as in the paper, or has a prior of its own."""
        plain = self.predictors is None and self.constraints is None
        return plain and len(self.survey.groups) > self.n_dims

    def levels(self, variable: str) -> tuple[NDArray[np.int64], pd.Index]:
        """Each group's level of a grouping variable, and the levels."""
        return pd.factorize(self.survey.groups[variable])

    @cached_property
    def bias_pairs(self) -> tuple[pd.DataFrame, NDArray[np.int64]]:
        """The observed pairs of a level and an item, and each cell's pair for each variable.

        The table has positions in the columns ``variable``, ``level`` and ``item``, and is sorted
        in that order. The array is (variable, cell).
        """
        survey, n_items = self.survey, len(self.survey.items)
        tables, of_cell = [], []
        for position, variable in enumerate(self.item_bias):
            level = self.levels(variable)[0][survey.cell_group]
            keys, pair = np.unique(level * n_items + survey.cell_item, return_inverse=True)
            of_cell.append(pair + sum(map(len, tables)))
            columns = {"variable": position, "level": keys // n_items, "item": keys % n_items}
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True), np.array(of_cell)
