"""Which questions were put to whom, and when."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, NullLocator

from modgirt.errors import ModgirtError, unknown
from modgirt.plot import style
from modgirt.plot.selection import level_names
from modgirt.plot.style import Where
from modgirt.record import group_model
from modgirt.results.tree import group_table

if TYPE_CHECKING:
    from modgirt.model import Model

MOST_COLUMN_NAMES = 60


def coverage(
    source: "Model | xr.DataTree",
    *,
    rows: str = "item",
    columns: str | None = None,
    ax: Where = None,
) -> Axes:
    """Shade the number of answers to each item in each period. Blank means not asked.

    Rows are in order of their first appearance, so that breaks in a series stand out.

    Parameters
    ----------
    source
        A model, which need not have been fitted, or a fit.
    rows, columns
        ``"item"``, ``"period"``, ``"group"`` or a grouping variable. Columns are periods by
        default, or groups in a static model.
    ax
        As in :func:`trends`.

    Examples
    --------
    >>> ax = modgirt.plot.coverage(modgirt.simulate(periods=8, empty=0.5, seed=1).model())
    """
    axes, answers = _cells(source)
    columns = columns or ("period" if "period" in axes else "group")
    for name in (rows, columns):
        if name not in axes:
            raise unknown("variable", name, axes)
    if rows == columns:
        raise ModgirtError(f"rows= and columns= are both {rows!r}. Change one.")
    (row, row_names), (column, column_names) = axes[rows], axes[columns]
    room = style.rows_size(row_names, width=float(np.clip(0.17 * len(column_names), 3, 9)) + 1)
    total = np.zeros((len(row_names), len(column_names)))
    np.add.at(total, (row, column), answers)
    if columns == "period":
        order = np.lexsort((-(total[:, ::-1] > 0).argmax(axis=1), (total > 0).argmax(axis=1)))
        total, row_names = total[order], [row_names[index] for index in order]
    step = -(-len(column_names) // MOST_COLUMN_NAMES)
    headings = [style.text(name, 24) for name in column_names[::step]]
    room["margin"] = (room["margin"][0], 0.5 + 0.07 * max(map(len, headings)))
    (one,) = style.panels(ax, **room)
    shades = one.pcolormesh(
        np.arange(total.shape[1]),
        np.arange(total.shape[0]),
        np.ma.masked_equal(total, 0),
        cmap="viridis_r",
        norm=LogNorm(total[total > 0].min() / 1.5, total.max() * 1.5),
        edgecolors="white",
        linewidth=0.5 if step == 1 else 0,
    )
    style.name_rows(one, row_names)
    one.set_xticks(range(0, len(column_names), step), headings, rotation=90)
    height = min(1.0, 15 / len(row_names))
    bar = one.figure.colorbar(shades, ax=one, shrink=height, anchor=(0, 1), format="{x:,.0f}")
    bar.ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    bar.ax.yaxis.set_minor_locator(NullLocator())
    bar.ax.tick_params(labelsize="small")
    bar.set_label("Answers", fontsize="small")
    return one


def _cells(
    source: "Model | xr.DataTree",
) -> tuple[dict[str, tuple[np.ndarray, list[str]]], np.ndarray]:
    """Each cell's position on every axis, with that axis's names, and its number of answers."""
    if hasattr(getattr(source, "specification", None), "survey"):
        survey = source.specification.survey
        items, groups, periods = [i.label for i in survey.items], survey.groups, survey.periods
        item, period, group = survey.cell_item, survey.cell_period, survey.cell_group
        answers = np.asarray(survey.respondents)
    else:
        group_model(source, "This figure")  # type: ignore[arg-type]
        posterior, constants = source["posterior"], source["constant_data"]  # type: ignore[index]
        items, groups = list(posterior["item_label"].values), group_table(source)  # type: ignore[arg-type]
        periods = posterior.indexes.get("period")
        names = ("cell_item", "cell_period", "cell_group", "respondents")
        item, period, group, answers = (np.asarray(constants[name]) for name in names)
    axes = {"item": (item, items), "group": (group, level_names(groups.index))}
    for name, values in groups.items():
        codes, levels = pd.factorize(values)
        axes.setdefault(str(name), (codes[group], level_names(levels)))
    if periods is not None:
        axes["period"] = (period, level_names(periods))
    return axes, answers
