"""Survey data as the group model sees them: counts by item, period and group."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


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
class Survey:
    """Effective counts of the observed cells, sorted by item, then period, then group.

    A static model has ``periods=None`` and every cell in period 0. ``counts`` is (cell, answer),
    with zeros past an item's last answer. ``groups`` has a column for each grouping variable
    and the groups' labels as its index.
    """

    items: tuple[Item, ...]
    groups: pd.DataFrame
    periods: pd.Index | None
    cell_item: NDArray[np.int64]
    cell_period: NDArray[np.int64]
    cell_group: NDArray[np.int64]
    counts: NDArray[np.float64]
    pairs: Pairs | None = None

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
