"""Where groups stand: ranked, on a map of two dimensions, and by their attributes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.plot import style
from modgirt.plot.selection import (
    Estimates,
    Names,
    Selection,
    estimates,
    interval_name,
    level_names,
    position,
    selected,
)
from modgirt.plot.style import COLORS, MARKERS, MUTED, Drawn, Where
from modgirt.record import group_model, identified_draws
from modgirt.results.summary import intervals


def ideal_points(
    draws: xr.DataTree | xr.DataArray,
    *,
    period: Any = None,
    dimension: Names = None,
    select: Selection = None,
    ci_prob: float = 0.9,
    ax: Where = None,
) -> Drawn:
    """Rank groups by their ideal points in one period, with intervals.

    Hollow points are groups that were not surveyed in that period.

    Parameters
    ----------
    draws
        A fit, or what :func:`modgirt.poststratify` returns.
    period
        The default is the last with data.
    dimension, select, ci_prob, ax
        As in :func:`trends`. Groups are ranked on the first dimension that is drawn.

    Examples
    --------
    >>> idata = modgirt.simulate(seed=1).model().fit(method="approximate", seed=1)
    >>> ax = modgirt.plot.ideal_points(idata)
    """
    found = estimates(draws, {"dimension": dimension, **(select or {})}, ci_prob).at(period)
    table = found.table.assign(name=found.names(found.who))
    parts = [part.reset_index() for _, part in table.groupby(found.what, sort=False)]
    order = parts[0].sort_values("mean", ascending=False).index
    names = list(parts[0].loc[order, "name"])
    axes = style.panels(ax, len(parts), columns=len(parts), **style.rows_size(names))
    for one, part in zip(axes, parts, strict=True):
        part = part.loc[order].reset_index(drop=True)
        style.interval_rows(one, part["mean"], part["lower"], part["upper"])
        guessed = part[part["interpolated"]]
        one.plot(guessed["mean"], guessed.index, "o", color=COLORS[0], mfc="white", markersize=3.5)
        style.name_rows(one, names)
        style.title(one, part[found.what].iloc[0], width=24)
    style.axis_labels(axes, x=f"{found.quantity}{_when(found)}\n({interval_name(draws, ci_prob)})")
    return style.drawn(axes)


def groups(
    draws: xr.DataTree | xr.DataArray,
    *,
    period: Any = None,
    dimension: tuple[str, str] | None = None,
    color: str | None = None,
    select: Selection = None,
    labels: bool = True,
    ci_prob: float = 0.9,
    ax: Where = None,
) -> Axes:
    """Map groups on two dimensions in one period, with an interval along each.

    Hollow points are groups that were not surveyed in that period.

    Parameters
    ----------
    draws, period, select, ci_prob, ax
        As in :func:`ideal_points`.
    dimension
        The horizontal and the vertical dimension. The default is the first two.
    color
        A grouping variable, of up to seven values, to show by colour and marker.
    labels
        Name up to fifty groups, the outermost first, where a name covers nothing.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups={"region": 6, "age": 3}, n_dims=2, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1)
    >>> ax = modgirt.plot.groups(idata, color="age")
    """
    found = estimates(draws, {"dimension": dimension, **(select or {})}, ci_prob).at(period)
    if color is not None and color not in found.who:
        raise unknown("grouping variable to colour by", color, found.who)
    table = found.table.assign(
        name=found.names([name for name in found.who if name != color] or found.who),
        kind=found.names([color] if color else []),
    )
    parts = [part.reset_index() for _, part in table.groupby(found.what, sort=False)]
    if len(parts) < 2 or (dimension is not None and len(parts) > 2):
        raise ModgirtError(
            f"A map needs two dimensions, and here there are {listing(table[found.what].unique())}."
            " Name two with dimension=, or use modgirt.plot.ideal_points."
        )
    x, y = parts[:2]
    kinds = list(x["kind"].unique())
    if len(kinds) > len(COLORS):
        raise ModgirtError(
            f"{color!r} has {len(kinds)} values, and only {len(COLORS)} colours can be told "
            "apart. Choose some with select=, or colour by another variable."
        )
    side = 5.0 if len(x) <= 40 else 7.0
    (one,) = style.panels(ax, size=(side, side), margin=(2.0 if color else 0.6, 0.4))
    one.axhline(0, color=style.FAINT, linewidth=0.8, zorder=0)
    one.axvline(0, color=style.FAINT, linewidth=0.8, zorder=0)
    key: list[tuple[Artist, str]] = []
    for kind, tint, marker in zip(kinds, COLORS, MARKERS, strict=False):
        a, b = x[x["kind"] == kind], y[x["kind"] == kind]
        one.hlines(b["mean"], a["lower"], a["upper"], color=tint, linewidth=0.8, alpha=0.4)
        one.vlines(a["mean"], b["lower"], b["upper"], color=tint, linewidth=0.8, alpha=0.4)
        faces = ["white" if guessed else tint for guessed in a["interpolated"]]
        one.scatter(a["mean"], b["mean"], 20, faces, marker=marker, edgecolors=tint, zorder=3)
        handle = Line2D([], [], color=tint, marker=marker, linestyle="")
        key.append((handle, style.text(kind, 22, lines=2)))
    one.margins(0.08)
    style.axis_labels([one], *(style.text(part[found.what].iloc[0], 60) for part in (x, y)))
    heading = f"{found.quantity}{_when(found)}, with {interval_name(draws, ci_prob)}s"
    one.set_title(heading, loc="left", fontsize="medium")
    if color:
        style.legend([one], key, given=ax, heading=color)
    if labels:
        style.label_points(one, x["mean"], y["mean"], list(x["name"]))
    return one


def _when(found: Estimates) -> str:
    if "period" not in found.table:
        return ""
    return f" in {style.text(level_names(found.table['period'])[0])}"


def predictors(
    idata: xr.DataTree,
    *,
    by: Names = None,
    baseline: Mapping[str, Any] | None = None,
    dimension: Names = None,
    ci_prob: float = 0.9,
    ax: Where = None,
) -> Drawn:
    """Show how groups differ by each attribute and period: the paper's figure 5.

    A dot is the mean ideal point of the group-periods that have an attribute, minus that of the
    baseline (a hollow square), taken within each draw. Every group-period counts equally, surveyed
    or not, and nothing is held constant. For populations, use :func:`modgirt.poststratify` and
    :func:`modgirt.contrast`.

    Parameters
    ----------
    idata
        A fit.
    by
        Grouping variables, and ``"period"``. The default is all.
    baseline
        A baseline for any of them, such as ``{"country": "Germany"}``. The default is the first.
    dimension, ci_prob, ax
        As in :func:`trends`.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups={"region": 6, "age": 3}, seed=1)
    >>> ax = modgirt.plot.predictors(simulation.model().fit(method="approximate", seed=1))
    """
    coordinates = group_model(idata, "This figure")["coordinates"]
    draws = selected(identified_draws(idata)["ideal_point"], {"dimension": dimension})
    valid = ({"period": "period"} if "period" in draws.dims else {}) | coordinates
    chosen = list(valid) if by is None else [by] if isinstance(by, str) else list(by)
    for name in [*chosen, *(baseline or {})]:
        if name not in valid:
            raise unknown("grouping variable", name, valid)
    if not chosen:
        raise ModgirtError("by= names nothing to compare. Give a grouping variable or 'period'.")
    blocks = [
        _differences(draws, name, valid[name], (baseline or {}).get(name), ci_prob)
        for name in chosen
    ]
    rows = xr.concat(blocks, "row")
    names, base = list(rows["name"].values), np.flatnonzero(rows["baseline"])
    n_dims = rows.sizes["dimension"]
    axes = style.panels(ax, n_dims, columns=n_dims, **style.rows_size(names))
    for one, name in zip(axes, rows["dimension"].values, strict=True):
        part = rows.sel(dimension=name)
        style.interval_rows(one, part["mean"], part["lower"], part["upper"])
        one.plot(np.zeros(len(base)), base, "s", color=style.INK, mfc="white", markersize=5)
        for end in np.cumsum([block.sizes["row"] for block in blocks[:-1]]):
            one.axhline(end - 0.5, color=MUTED, linewidth=0.7)
        style.name_rows(one, names)
        style.title(one, name, width=24)
    style.axis_labels(axes, x=f"Difference from baseline\n({interval_name(idata, ci_prob)})")
    return style.drawn(axes)


def _differences(
    draws: xr.DataArray, name: str, coordinate: str, baseline: object, ci_prob: float
) -> xr.Dataset:
    axis = draws[coordinate].dims[0]
    values = pd.Index(draws[coordinate].values)
    # Names keep the order of the groups, which is that of a categorical column.
    codes, levels = pd.factorize(values, sort=values.dtype.kind in "iufb")
    base = 0 if baseline is None else position(levels, baseline, name)
    member = codes == np.arange(len(levels))[:, None]
    weight = member / member.sum(axis=1, keepdims=True)
    averaged = draws.mean([dim for dim in ("period", "group") if dim in draws.dims and dim != axis])
    difference = xr.dot(
        averaged, xr.DataArray(weight - weight[base], dims=("row", axis)), dim=[axis]
    )
    block = intervals(difference, ci_prob).assign_coords(
        name=("row", [f"{name}: {level}" for level in level_names(levels)]),
        baseline=("row", np.arange(len(levels)) == base),
    )
    # A long list of names, such as countries, has no order of its own worth keeping.
    if axis != "period" and levels.dtype.kind not in "iufb" and len(levels) > len(COLORS):
        return block.isel(row=np.argsort(-block["mean"].isel(dimension=0).values))
    return block
