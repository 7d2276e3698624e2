"""A model with every name resolved to a position: what the graph and the sampler both read."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError
from modgirt.priors import Priors
from modgirt.survey.table import Survey

# Added to 1 / concentration, so that counts without overdispersion keep it finite.
LEAST_DISPERSION = 1e-7
# Caps on the share of an item's variance that the layer assigns to people: as estimated from
# their answers, and as implied by the reported Sigma.
MOST_COMMUNALITY = 0.9
MOST_SHARE = 0.95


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
    cell_noise: bool = False
    predictors: Predictors | None = None
    constraints: Constraints | None = None

    def __post_init__(self) -> None:
        n_points = int(self.survey.surveyed.sum())
        if n_points <= self.n_dims:
            raise ModgirtError(
                f"{self.n_dims} dimension(s) need at least {self.n_dims + 1} surveyed "
                f"group-periods to set their zero and unit, and the data have {n_points}. "
                "Add grouping variables or periods, or lower n_dims."
            )
        if self.item_drift and self.survey.n_periods == 1:
            raise ModgirtError("item_drift needs at least two periods: add `| period`.")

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

    @property
    def has_item_effects(self) -> bool:
        return bool(self.item_bias or self.spread or self.item_drift or self.cell_noise)

    @property
    def values_a_draw(self) -> int:
        """About how many numbers one stored draw holds."""
        survey, n_items = self.survey, len(self.survey.items)
        n_series = len(survey.groups) * (1 + self.layered)
        if self.predictors is not None and self.predictors.evolving:
            n_series += len(self.predictors.names)
        by_period = n_series * self.n_dims + n_items * self.item_drift
        by_item = n_items * self.n_dims + int(np.sum(survey.n_answers - 1))
        n_pairs = len(self.bias_pairs[0]) if self.item_bias else 0
        n_noisy = len(survey.counts) * self.cell_noise
        return survey.n_periods * by_period + 2 * (by_item + n_pairs + n_noisy)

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
        tables: list[pd.DataFrame] = []
        of_cell = []
        for position, variable in enumerate(self.item_bias):
            level = self.levels(variable)[0][survey.cell_group]
            keys, pair = np.unique(level * n_items + survey.cell_item, return_inverse=True)
            of_cell.append(pair + sum(map(len, tables)))
            columns = {"variable": position, "level": keys // n_items, "item": keys % n_items}
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True), np.array(of_cell)
