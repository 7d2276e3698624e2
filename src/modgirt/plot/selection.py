"""Which draws a figure shows, and what it calls them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError, unknown
from modgirt.plot.style import percent
from modgirt.record import SAMPLE, group_model, identified_draws, period_position
from modgirt.results.convergence import is_approximate
from modgirt.results.summary import intervals

type Names = str | Sequence[str] | None
type Selection = Mapping[str, Any] | None

# The axes along which poststratify puts different quantities, as opposed to different people.
_QUANTITIES = ("dimension", "domain", "answer")


def selected(draws: xr.DataArray, select: Selection) -> xr.DataArray:
    """Keep the given values of each coordinate, in the order given."""
    along = {
        str(name): coord.dims[0]
        for name, coord in draws.coords.items()
        if coord.ndim == 1 and name not in (*SAMPLE, "interpolated")
    }
    whole = draws
    for name, wanted in (select or {}).items():
        if wanted is None:
            continue
        if name not in along:
            raise unknown("variable to select by", name, along)
        valid, present = pd.Index(whole[name].values).unique(), draws[name].values
        keep = []
        for value in dict.fromkeys(wanted if pd.api.types.is_list_like(wanted) else [wanted]):
            keep += np.flatnonzero(present == valid[position(valid, value, name)]).tolist()
        if not keep:
            raise ModgirtError(f"Nothing is left to draw after selecting by {name!r}.")
        draws = draws.isel({along[name]: sorted(keep) if name == "period" else keep})
    return draws


def position(levels: pd.Index, value: object, name: str) -> int:
    """Where a value that a user gave is among a variable's levels."""
    if name == "period":
        return period_position(levels, value)
    if value not in list(levels):
        raise unknown(name, value, levels)
    return list(levels).index(value)


def interval_name(source: xr.DataTree | xr.DataArray, ci_prob: float) -> str:
    """What a figure calls its intervals, so that a draft is not mistaken for a result."""
    is_array = isinstance(source, xr.DataArray)
    rough = "approximate" in source.attrs if is_array else is_approximate(source)  # type: ignore[arg-type]
    return f"{'approx. ' * rough}{percent(ci_prob)} interval"


def level_names(levels: Any) -> list[str]:
    """Levels as text. Dates lose a time of midnight."""
    return list(pd.Index(levels).astype(str))


@dataclass(frozen=True)
class Estimates:
    """A tidy table of means and intervals, with the columns that tell its rows apart.

    ``who`` are the grouping variables that vary, and ``what`` is the column that names the
    quantity, which is usually ``dimension``. ``variables`` are all that define a group.
    """

    table: pd.DataFrame
    who: list[str]
    what: str
    variables: list[str]

    @property
    def quantity(self) -> str:
        """What the numbers are, for an axis."""
        return "Ideal point" if self.what == "dimension" else "Probability"

    def names(self, columns: Sequence[str]) -> pd.Series:
        """Each row's values of some columns, joined into a label."""
        if self.variables and set(self.variables) <= set(columns):
            # A group's own label has a file's value labels, where its variables keep the codes.
            columns = ["group", *(name for name in columns if name not in self.variables)]
        parts = [level_names(self.table[column]) for column in columns]
        joined = [", ".join(row) for row in zip(*parts, strict=True)]
        return pd.Series(joined or "", index=self.table.index)

    def at(self, period: object) -> "Estimates":
        """The rows of one period: by default, the last that has data."""
        if "period" not in self.table:
            if period is not None:
                raise ModgirtError("This fit is static, so leave out period=.")
            return self
        periods = pd.Index(self.table["period"].unique())
        surveyed = self.table.loc[~self.table["interpolated"], "period"]
        if period is None:
            chosen = surveyed.iloc[-1] if len(surveyed) else periods[-1]
        else:
            chosen = periods[period_position(periods, period)]
        return replace(self, table=self.table[self.table["period"] == chosen])


def estimates(source: xr.DataTree | xr.DataArray, select: Selection, ci_prob: float) -> Estimates:
    """Summarise a fit's ideal points, or the draws that ``poststratify`` returns."""
    draws = source if isinstance(source, xr.DataArray) else _ideal_points(source)
    if not set(SAMPLE) <= set(draws.dims):
        raise ModgirtError("A figure needs draws, with chain and draw axes, not their summary.")
    for name in _QUANTITIES:
        if name in draws.coords and draws[name].ndim == 0:
            draws = draws.expand_dims(name)
    what = next((name for name in _QUANTITIES if name in draws.dims), "dimension")
    draws = selected(draws, select)
    if what not in draws.dims:
        draws = draws.expand_dims({what: [""]})
    if "interpolated" not in draws.coords:
        draws = draws.assign_coords(interpolated=False)
    axes = [str(dim) for dim in draws.dims if dim not in (*SAMPLE, "period", what)]
    order = [name for name in ("period", *axes, what) if name in draws.dims]
    table = intervals(draws, ci_prob).to_dataframe(order).reset_index().dropna(subset="mean")
    along_group = {str(name) for name, coord in draws.coords.items() if coord.dims == ("group",)}
    variables = sorted(along_group - {"group", "interpolated"})
    who = [name for axis in axes for name in (variables if axis == "group" else []) or [axis]]
    varying = [name for name in who if table[name].nunique() > 1]
    selects_people = not {*who, "group"}.isdisjoint(select or {})
    return Estimates(table, varying or (who if selects_people else []), what, variables)


def _ideal_points(idata: xr.DataTree) -> xr.DataArray:
    group_model(idata, "This figure")
    draws = identified_draws(idata)["ideal_point"]
    # A group can miss a survey that others had.
    return draws.assign_coords(interpolated=~idata["constant_data"]["surveyed"].variable)
