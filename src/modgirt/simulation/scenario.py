"""The checked settings of a simulation, and who is asked what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, prod
from numbers import Integral, Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, listing, unknown

MOST_CELLS = 20_000_000
MOST_ANSWERS = 100_000_000
RESERVED = ("person", "year", "item", "response", "n", "x", "group", "period", "dimension")


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The arguments of ``simulate``, which documents them."""

    groups: Mapping[str, int]
    items: tuple[int, ...]
    periods: int | None
    categories: Sequence[int]
    group_size: int
    items_per_person: int
    rows: str
    empty: float
    discrimination: float
    discrimination_sd: float
    threshold_sd: float
    within_sd: float
    innovation_sd: float
    concentration: float | None
    item_bias: tuple[str, ...]
    item_shift_sd: float
    item_scale_sd: float
    item_drift_sd: float
    spread: tuple[str, ...]
    spread_sd: float
    cell_shift_sd: float
    cell_scale_sd: float
    coefficient: float | None
    coefficient_step_sd: float
    effect_sd: float
    trend_sd: float
    lag: float
    confirmatory: bool
    correlation: float
    unequal_within: float
    unequal_sizes: float

    def __post_init__(self) -> None:
        self._check_numbers()
        if self.rows not in ("counts", "people"):
            raise unknown("kind of rows", self.rows, ("counts", "people"))
        if taken := [name for name in self.groups if name in RESERVED or not name.isidentifier()]:
            raise ModgirtError(
                f"A simulated grouping variable cannot be called {listing(taken)}. "
                f"Use a plain word other than {listing(RESERVED)}."
            )
        for name in self.item_bias + self.spread:
            if name not in self.groups:
                raise unknown("grouping variable", name, self.groups)
        self._check_combination()

    def _check_numbers(self) -> None:
        whole = {
            "groups": (self.groups.values(), 2),
            "items": (self.items, 1),
            "periods": ([] if self.periods is None else [self.periods], 2),
            "categories": (self.categories, 2),
            "group_size": ([self.group_size], 1),
            "items_per_person": ([self.items_per_person], 1),
        }
        for name, (values, least) in whole.items():
            for value in values:
                if not isinstance(value, Integral) or int(value) < least:
                    raise ModgirtError(
                        f"{name}= takes whole numbers of at least {least}, not {value!r}."
                    )
        ranges = {name: (0.0, inf) for name in vars(self) if name.endswith("_sd")} | {
            "empty": (0, 0.99),
            "lag": (0, 1),
            "unequal_within": (0, 1),
            "unequal_sizes": (0, 3),
            "correlation": (-0.99 / max(self.n_dims - 1, 1), 0.99),
            "discrimination": (-inf, inf),
            "coefficient": (-inf, inf),
            "concentration": (0.1, inf),
        }
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value is None and name in ("coefficient", "concentration"):
                continue
            if not (isinstance(value, Real) and low <= float(value) <= high and abs(value) != inf):
                raise ModgirtError(
                    f"{name}= must be a finite number from {low:g} to {high:g}, not {value!r}."
                )

    def _check_combination(self) -> None:
        n_periods, n_groups, n_items = self.shape
        one_by_one = self.rows == "people" or self.items_per_person > 1
        answers = n_periods * n_groups * self.group_size * self.items_per_person
        faults = {
            "Give at least one dimension and one number of categories.": (
                not self.items or not len(self.categories)
            ),
            f"items_per_person= cannot exceed the {n_items} items.": (
                self.items_per_person > n_items
            ),
            "Ideal points need more group-periods than dimensions: add groups= or periods=.": (
                n_periods * n_groups <= self.n_dims
            ),
            "item_drift_sd=, trend_sd=, lag= and coefficient_step_sd= need periods=.": (
                self.periods is None
                and (
                    self.item_drift_sd or self.trend_sd or self.coefficient_step_sd or self.lag < 1
                )
            ),
            "coefficient_step_sd= needs coefficient=, the value that the steps start from.": (
                self.coefficient_step_sd and self.coefficient is None
            ),
            "coefficient=, trend_sd= and lag= need more than one group.": (
                self.hierarchical and n_groups == 1
            ),
            "effect_sd= needs two or more grouping variables, as in groups={'a': 8, 'b': 3}.": (
                self.effect_sd and len(self.groups) < 2
            ),
            "One group's series needs innovation_sd= above zero, or it does not vary.": (
                n_groups <= self.n_dims and not self.innovation_sd
            ),
            "correlation= needs confirmatory=True: exploratory dimensions are uncorrelated.": (
                self.correlation and not self.confirmatory
            ),
            f"The limit is {MOST_CELLS:,} cells: ask for fewer groups, periods or items.": (
                prod(self.shape) > MOST_CELLS
            ),
            f"The limit is {MOST_ANSWERS:,} people's answers: lower group_size=.": (
                one_by_one and answers > MOST_ANSWERS
            ),
        }
        for message, holds in faults.items():
            if holds:
                raise ModgirtError(message)

    @property
    def n_dims(self) -> int:
        return len(self.items)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of periods, groups and items."""
        return self.periods or 1, prod(self.groups.values()), sum(self.items)

    @property
    def hierarchical(self) -> bool:
        return self.coefficient is not None or bool(self.effect_sd or self.trend_sd) or self.lag < 1

    @cached_property
    def levels(self) -> dict[str, NDArray[np.int64]]:
        """Each group's level of each grouping variable."""
        names = sorted(self.groups)
        grid = np.indices([self.groups[name] for name in names])
        return {name: codes.ravel() for name, codes in zip(names, grid, strict=True)}

    @property
    def group_names(self) -> list[str]:
        return [", ".join(row) or "all" for row in self.group_table.to_numpy()]

    @cached_property
    def group_table(self) -> pd.DataFrame:
        columns = {
            name: numbered(name, self.groups[name])[codes] for name, codes in self.levels.items()
        }
        return pd.DataFrame(columns, index=range(self.shape[1]))

    @property
    def item_names(self) -> NDArray[np.str_]:
        return numbered("q", self.shape[2])

    @property
    def dimensions(self) -> list[str]:
        return [f"dim{d + 1}" for d in range(self.n_dims)]

    @property
    def years(self) -> NDArray[np.int64]:
        return 2001 + np.arange(self.shape[0])

    @property
    def home(self) -> NDArray[np.int64]:
        """The dimension that each item mainly measures."""
        return np.repeat(np.arange(self.n_dims), self.items)

    @property
    def n_answers(self) -> NDArray[np.int64]:
        return np.resize(self.categories, self.shape[2])


def numbered(stem: str, count: int) -> NDArray[np.str_]:
    """Labels whose text order is their numerical order."""
    return np.array([f"{stem}{k + 1:0{len(str(count))}}" for k in range(count)])


def asked_cells(scenario: Scenario, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Which (period, group, item) cells are in the survey. No period, group or item is lost."""
    asked = rng.random(scenario.shape) >= scenario.empty
    for axis in range(3):
        lost = np.flatnonzero(~asked.any(axis=tuple({0, 1, 2} - {axis})))
        index = [rng.integers(size, size=len(lost)) for size in scenario.shape]
        index[axis] = lost
        asked[tuple(index)] = True
    return asked


def sample_sizes(scenario: Scenario, rng: np.random.Generator) -> NDArray[np.int64]:
    """The people in each group, the same in every period."""
    relative = np.exp(scenario.unequal_sizes * rng.standard_normal(scenario.shape[1]))
    return np.maximum(np.rint(scenario.group_size * relative / relative.mean()), 1).astype(int)
