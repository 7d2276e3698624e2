"""Survey data as the group model sees them: counts by item, period and group."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.formula import Formula


@dataclass(frozen=True)
class Item:
    """A question, with its answers from the lowest to the highest."""

    name: str
    answers: tuple[Any, ...]
    answer_labels: tuple[str, ...]
    label: str
    domain: str | None = None


@dataclass(frozen=True)
class Pairs:
    """What people who answer several items show about the sample-mean layer.

    ``overlap`` (period, group) is c: the sum of n_qr over the sum of n_q n_r across distinct
    pairs of items. ``correlation`` (item, item) is the within-group correlation of the latent
    responses, and ``weight`` its precision, which is zero on the diagonal and for unseen pairs.
    """

    overlap: NDArray[np.float64]
    correlation: NDArray[np.float64]
    weight: NDArray[np.float64]


@dataclass(frozen=True)
class Responses:
    """The answers of identified people, sorted by person, with weights in effective counts."""

    person: NDArray[np.int32]
    cell: NDArray[np.int32]
    answer: NDArray[np.int8]
    weight: NDArray[np.float64]


@dataclass(frozen=True)
class Survey:
    """Effective counts of the observed cells, sorted by item, then period, then group.

    A static model has ``periods=None`` and every cell in period 0. ``counts`` is (cell, answer),
    with zeros past an item's last answer. ``groups`` has a column for each grouping variable
    and the groups' labels as its index.

    ``columns`` has the user's names for the item, response and period columns. ``period_rule``
    places raw periods on the grid, through ``periods.locate``. ``respondents`` is each cell's raw
    number of answers. ``population`` (period, group) sums people's weights, scaled to a mean of
    one in each original survey. ``account`` says what became of every row.
    """

    items: tuple[Item, ...]
    groups: pd.DataFrame
    periods: pd.Index | None
    cell_item: NDArray[np.int64]
    cell_period: NDArray[np.int64]
    cell_group: NDArray[np.int64]
    counts: NDArray[np.float64]
    pairs: Pairs | None = None
    formula: Formula = field(default_factory=lambda: Formula("item ~ 1", ("item",)))
    columns: dict[str, str | None] = field(
        default_factory=lambda: {"item": "item", "response": "response", "period": None}
    )
    period_rule: dict[str, Any] = field(default_factory=lambda: {"unit": "label"})
    respondents: NDArray[np.float64] | None = None
    population: NDArray[np.float64] | None = None
    account: dict[str, Any] = field(default_factory=dict)
    responses: Responses | None = field(default=None, repr=False)

    @property
    def n_periods(self) -> int:
        return 1 if self.periods is None else len(self.periods)

    @property
    def n_answers(self) -> NDArray[np.int64]:
        return np.array([len(item.answers) for item in self.items])

    @property
    def surveyed(self) -> NDArray[np.bool_]:
        """Which (period, group) pairs have any data."""
        seen = np.zeros((self.n_periods, len(self.groups)), dtype=bool)
        seen[self.cell_period, self.cell_group] = True
        return seen

    def subset(self, keep: NDArray[np.bool_]) -> "Survey":
        """Only the kept cells, with the same items, answers, groups and periods."""
        keep = np.asarray(keep, dtype=bool)
        old, responses = self.responses, None
        if old is not None:
            kept = keep[old.cell]
            cell = (np.cumsum(keep, dtype=np.int32) - 1)[old.cell[kept]]
            responses = Responses(old.person[kept], cell, old.answer[kept], old.weight[kept])
        return replace(
            self,
            cell_item=self.cell_item[keep],
            cell_period=self.cell_period[keep],
            cell_group=self.cell_group[keep],
            counts=self.counts[keep],
            respondents=None if self.respondents is None else self.respondents[keep],
            responses=responses,
        ).with_pairs()

    def with_pairs(self) -> "Survey":
        """The survey with ``pairs`` estimated from its ``responses``, if it has any."""
        if self.responses is None:
            return self
        from modgirt.survey.pairs import estimate_pairs

        return replace(self, pairs=estimate_pairs(self))

    def describe(self) -> str:
        """A report on the data: what was used and dropped, and how it is linked."""
        from modgirt.survey.description import describe

        return describe(self)
