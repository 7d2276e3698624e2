"""Paths over time: the paper's figures 3 and 6."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from modgirt.errors import ModgirtError, unknown
from modgirt.plot import style
from modgirt.plot.selection import (
    Estimates,
    Names,
    Selection,
    estimates,
    interval_name,
    level_names,
)
from modgirt.plot.style import COLORS, MARKERS, MUTED, Drawn, Where

MOST_SMALL_PANELS = 36


def trends(
    draws: xr.DataTree | xr.DataArray,
    *,
    dimension: Names = None,
    select: Selection = None,
    facet: str | None = None,
    ci_prob: float = 0.9,
    ax: Where = None,
) -> Drawn:
    """Draw paths over time, with intervals. Hollow points are interpolated, not surveyed.

    Up to seven series share a panel for each dimension, and up to 36 get a panel each. More are
    drawn as thin lines, with the highest and the lowest on average picked out.

    Parameters
    ----------
    draws
        A dynamic fit, or what :func:`modgirt.poststratify` returns for one.
    dimension
        The dimension or dimensions to draw. The default is all.
    select
        Values to keep, such as ``{"country": ["Spain", "Italy"]}``.
    facet
        A grouping variable, or ``"dimension"``, whose values get a panel each.
    ci_prob
        The probability in each equal-tailed interval.
    ax
        Axes to draw on, one for each panel, or an empty Figure to fill.

    Returns
    -------
    matplotlib.axes.Axes, or an array of them

    Examples
    --------
    >>> model = modgirt.simulate(groups=4, periods=6, seed=1).model()
    >>> ax = modgirt.plot.trends(model.fit(method="approximate", seed=1), ci_prob=0.5)
    """
    found = estimates(draws, {"dimension": dimension, **(select or {})}, ci_prob)
    if "period" not in found.table:
        raise ModgirtError(
            "These draws have no periods. Use modgirt.plot.ideal_points, or add `| period` to "
            "the formula."
        )
    interval = interval_name(draws, ci_prob)
    across, within = _arrangement(found, facet)
    table = found.table.assign(panel=found.names(across), line=found.names(within))
    periods = pd.Index(table["period"].unique())
    table["x"] = periods.get_indexer(table["period"]) if _is_text(periods) else table["period"]
    lines, n_panels = list(table["line"].unique()), table["panel"].nunique()
    crowded = len(lines) > len(COLORS)
    size = (5.0, 3.2) if n_panels == 1 else (3.6, 2.8) if n_panels <= 4 else (2.1, 1.6)
    axes = style.panels(ax, n_panels, size=size, margin=(0.6 if crowded else 2.0, 0.5))
    for one, (name, panel) in zip(axes, table.groupby("panel", sort=False), strict=True):
        style.title(one, name, width=int(10 * size[0]))
        one.grid(axis="y", color=style.FAINT, linewidth=0.5)
        if crowded:
            _crowd(one, panel, interval)
        else:
            for label, path in panel.groupby("line", sort=False):
                _path(one, path, lines.index(label), small=n_panels > 4 or len(periods) > 40)
        _time_axis(one, periods, ticks=int(1.5 * size[0]))
    style.axis_labels(axes, y=found.quantity)
    if not crowded:
        key = _key(lines, bool(table["interpolated"].any()), interval)
        style.legend(axes, key, given=ax, heading=", ".join(within) if len(lines) > 1 else "")
    return style.drawn(axes)


def _arrangement(found: Estimates, facet: str | None) -> tuple[list[str], list[str]]:
    """The columns that tell panels apart, and those that tell lines apart."""
    columns = [*found.who, found.what]
    if facet is not None:
        if facet not in columns:
            raise unknown("variable to facet by", facet, columns)
        across = [facet]
    elif len(COLORS) < found.names(found.who).nunique() <= MOST_SMALL_PANELS:
        across = found.who
    else:
        across = [found.what]
    return across, [name for name in columns if name not in across]


def _path(ax: Axes, path: pd.DataFrame, turn: int, small: bool) -> Line2D:
    color, marker = COLORS[turn], MARKERS[turn]
    if len(path) == 1:
        ax.vlines(path["x"], path["lower"], path["upper"], color=color, alpha=0.4)
    ax.fill_between(path["x"], path["lower"], path["upper"], color=color, alpha=0.18, linewidth=0)
    (line,) = ax.plot(path["x"], path["mean"], color=color, linewidth=1.3)
    for interpolated, points in path.groupby("interpolated"):
        ax.plot(
            points["x"],
            points["mean"],
            marker,
            color=color,
            markerfacecolor="white" if interpolated else color,
            markersize=2.8 if small else 4,
            markeredgewidth=0.7,
        )
    return line


def _crowd(ax: Axes, panel: pd.DataFrame, interval: str) -> None:
    paths = panel.groupby("line", sort=False)
    for _, path in paths:
        ax.plot(path["x"], path["mean"], color=MUTED, linewidth=0.5, alpha=0.35)
    level = paths["mean"].mean()
    ends = list(dict.fromkeys([level.idxmax(), level.idxmin()]))
    handles = [_path(ax, paths.get_group(name), turn, small=True) for turn, name in enumerate(ends)]
    low, high = ax.dataLim.intervaly
    ax.update_datalim([(0, high + 0.3 * (high - low))], updatex=False)
    labels = [style.text(name, 36) for name in ends]
    heading = f"Highest and lowest of {len(level)} ({interval})"
    ax.legend(
        handles,
        labels,
        title=heading,
        loc="upper left",
        alignment="left",
        frameon=False,
        fontsize="x-small",
        title_fontsize="x-small",
    )


def _is_text(periods: pd.Index) -> bool:
    return periods.dtype.kind not in "iufM"


def _time_axis(ax: Axes, periods: pd.Index, ticks: int) -> None:
    if _is_text(periods):
        shown = np.arange(0, len(periods), -(-len(periods) // max(ticks - 1, 1)))
        ax.set_xticks(shown, [style.text(name, 12) for name in level_names(periods[shown])])
    elif periods.dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=ticks + 2)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        whole = bool((periods.to_numpy() % 1 == 0).all())
        ax.xaxis.set_major_locator(MaxNLocator(ticks, integer=whole, steps=[1, 2, 5, 10]))
        ax.ticklabel_format(axis="x", useOffset=False, style="plain")


def _key(lines: list[str], interpolated: bool, interval: str) -> list[tuple[Artist, str]]:
    key: list[tuple[Artist, str]] = [
        (Line2D([], [], color=color, marker=marker, markersize=4), style.text(name, 22, lines=2))
        for name, color, marker in zip(lines, COLORS, MARKERS, strict=False)
        if name
    ]
    key.append((Patch(color=MUTED, alpha=0.3, linewidth=0), interval))
    if interpolated:
        key.append((style.hollow_key(), "interpolated"))
    return key
