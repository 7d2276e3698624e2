"""Whether shared items connect all groups and periods.

Two group-periods are comparable through the data if a chain of shared items joins them. Across
a break in that chain, a difference in opinion and a difference in the items' thresholds fit
equally well, so the priors alone decide.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, ModgirtWarning, listing
from modgirt.survey.table import Survey

_PARTS_NAMED = 5


@dataclass(frozen=True)
class Linkage:
    """``part`` is each cell's connected part, numbered from the one with most cells."""

    survey: Survey
    part: NDArray[np.int64]

    @property
    def n_parts(self) -> int:
        return int(self.part.max()) + 1

    def bridges(self) -> list[str]:
        """The items without which the other items would fall into more parts."""
        survey = self.survey
        asked = np.zeros((survey.surveyed.size, len(survey.items)), dtype=bool)
        asked[_places(survey), survey.cell_item] = True
        # Group-periods that were asked the same items link the same things, so one stands for all.
        distinct = {row.tobytes(): i for i, row in enumerate(np.packbits(asked, axis=1))}
        place, item = np.nonzero(asked[list(distinct.values())])
        return [survey.items[q].name for q in _cut_items(item, place)]

    def pooling(self) -> int | None:
        """The fewest neighbouring periods that, pooled, would connect everything."""
        survey = self.survey
        for width in [*range(2, 13), 15, 20, 24, 30, 50, 100]:
            if width < survey.n_periods and not _parts(survey, width).any():
                return width
        return None

    def describe(self) -> str:
        """The state of the links, in words."""
        bridges = self.bridges()
        resting = (
            f" Each of these items is the only bridge between some others: {listing(bridges)}."
        )
        if self.n_parts == 1:
            return "Shared items connect all surveyed groups and periods." + resting * bool(bridges)
        named = [self._name(part) for part in range(min(self.n_parts, _PARTS_NAMED))]
        more = self.n_parts - len(named)
        return (
            f"The data fall into {self.n_parts} parts that share no item, so the priors alone "
            f"place each against the others. The largest has {named[0]}. Cut off from it: "
            f"{'; '.join(f'({text})' for text in named[1:])}{f' and {more} more' * bool(more)}."
            f"{resting * bool(bridges)} {self._remedy()}"
        )

    def _name(self, part: int) -> str:
        survey, cells = self.survey, self.part == part
        items = (survey.items[q].name for q in np.unique(survey.cell_item[cells]))
        text = f"items {listing(items, 5)}"
        if len(survey.groups) > 1:
            text += (
                f" in groups {listing(survey.groups.index[np.unique(survey.cell_group[cells])], 5)}"
            )
        if survey.periods is not None:
            periods = survey.periods[np.unique(survey.cell_period[cells])].astype(str)
            text += f" in periods {listing(periods, 5)}"
        return text

    def _remedy(self) -> str:
        width, rule = self.pooling(), self.survey.period_rule
        if width is None:
            return "Add an item that was asked on both sides, or fit the parts separately."
        if rule["unit"] == "label":
            return f"Pooling every {width} periods into one would connect them."
        step = f"{width * rule['step']:g}"
        option = step if rule["unit"] == "number" else f"'{step} {rule['unit']}s'"
        return f"Pooling with periods={option} would connect them."


def find_linkage(survey: Survey) -> Linkage:
    """Find the connected parts of a survey."""
    return Linkage(survey, _parts(survey, 1))


def check_linkage(survey: Survey) -> None:
    """Warn if some part is cut off, and refuse data in which nothing can be compared."""
    n_places = int(survey.surveyed.sum())
    if n_places == 1:
        raise ModgirtError(
            "The data have one group in one period, so there is nothing to compare. Add a "
            "grouping variable or '| period' to the formula, or pool fewer periods."
        )
    linkage = find_linkage(survey)
    if linkage.n_parts == n_places:
        raise ModgirtError(
            f"No item was asked in two groups or periods, so none can be compared. "
            f"{linkage.describe()}"
        )
    if linkage.n_parts > 1:
        warnings.warn(linkage.describe(), ModgirtWarning, stacklevel=3)


def _places(survey: Survey, width: int = 1) -> NDArray[np.int64]:
    return survey.cell_period // width * len(survey.groups) + survey.cell_group


def _parts(survey: Survey, width: int) -> NDArray[np.int64]:
    """Each cell's part, if periods are pooled ``width`` at a time."""
    item, place = survey.cell_item, _places(survey, width)
    label = np.arange(len(survey.items))
    while True:
        # Each item takes the lowest label of any that shares a group-period with it.
        lowest = np.full(place.max() + 1, len(label))
        np.minimum.at(lowest, place, label[item])
        merged = label.copy()
        np.minimum.at(merged, item, lowest[place])
        merged = merged[merged]
        if (merged == label).all():
            break
        label = merged
    rank = np.argsort(np.argsort(-np.bincount(label[item]), kind="stable"))
    return rank[label[item]]


def _cut_items(item: NDArray[np.int64], place: NDArray[np.int64]) -> list[int]:
    """The items that alone join other items: articulation points, by depth-first search."""
    shared = np.bincount(place)[place] > 1
    neighbours: dict[int, list[int]] = {}
    for q, p in zip(item[shared].tolist(), (~place[shared]).tolist(), strict=True):
        neighbours.setdefault(q, []).append(p)  # group-periods are the negative nodes
        neighbours.setdefault(p, []).append(q)
    depth: dict[int, int] = {}
    low: dict[int, int] = {}
    cuts = set()
    for root in (node for node in neighbours if node < 0):
        if root in depth:
            continue
        depth[root] = low[root] = 0
        stack = [(root, iter(neighbours[root]))]
        while stack:
            node, rest = stack[-1]
            other = next(rest, None)
            if other is None:
                stack.pop()
                if stack:
                    parent = stack[-1][0]
                    low[parent] = min(low[parent], low[node])
                    if parent >= 0 and low[node] >= depth[parent]:
                        cuts.add(parent)
            elif other in depth:
                low[node] = min(low[node], depth[other])
            else:
                depth[other] = low[other] = len(stack)
                stack.append((other, iter(neighbours[other])))
    return sorted(cuts)
