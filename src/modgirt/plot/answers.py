"""Answers: what the model says of an item, and whether the data agree."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.special import ndtr

from modgirt.plot import style
from modgirt.plot.selection import Names, interval_name, selected
from modgirt.plot.style import COLORS, MUTED, Drawn, Where
from modgirt.record import SAMPLE, group_model, identified_draws
from modgirt.results import checks
from modgirt.results.summary import intervals

# Enough draws for a smooth band, and few enough to draw a hundred items.
CURVE_DRAWS = 1000


def item_curves(
    idata: xr.DataTree,
    *,
    items: Names = None,
    dimension: str | None = None,
    ci_prob: float = 0.9,
    ax: Where = None,
) -> Drawn:
    """Draw the share of a group that gives each answer, against the group's ideal point.

    The other dimensions, and any item bias, drift and spread, are held at zero.

    Parameters
    ----------
    idata
        A fit.
    items
        The items to draw, a panel each. The default is all.
    dimension
        The dimension to move along. The default is the one on which each item loads most.
    ci_prob, ax
        As in :func:`trends`.

    Examples
    --------
    >>> simulation = modgirt.simulate(items=4, categories=(2, 5), seed=1)
    >>> axes = modgirt.plot.item_curves(simulation.model().fit(method="approximate", seed=1))
    """
    labels = {i["name"]: i["answer_labels"] for i in group_model(idata, "This figure")["items"]}
    posterior = identified_draws(idata)
    step = -(-posterior.sizes["chain"] * posterior.sizes["draw"] // CURVE_DRAWS)
    posterior = posterior.isel(draw=slice(None, None, step))
    loading = selected(posterior["loading"], {"item": items, "dimension": dimension})
    reach = max(3.0, float(np.abs(posterior["ideal_point"].mean(SAMPLE)).max()))
    theta = xr.DataArray(np.linspace(-reach, reach, 49), dims="theta")
    axes = style.panels(ax, loading.sizes["item"], size=(3.5, 2.3), margin=(0.5, 0.2), sharex=False)
    for one, item in zip(axes, loading["item"].values, strict=True):
        slope = loading.sel(item=item)
        slope = slope.isel(dimension=int(np.abs(slope.mean(SAMPLE).values).argmax()))
        cutpoint = posterior["cutpoint"].isel(cut=(posterior["cut_item"] == item).values)
        below = ndtr((cutpoint - slope * theta).transpose(*SAMPLE, "cut", "theta").values)
        shares = np.diff(below, axis=2, prepend=0, append=1)
        found = intervals(xr.DataArray(shares, dims=(*SAMPLE, "answer", "theta")), ci_prob)
        _curves(one, theta, found, labels[item])
        style.title(one, slope["item_label"].item())
        one.set_xlabel(style.text(slope["dimension"].item(), 30), fontsize="small")
    style.axis_labels(axes, y=f"Share ({interval_name(idata, ci_prob)})")
    return style.drawn(axes)


def _curves(ax: Axes, theta: xr.DataArray, found: xr.Dataset, answers: list[str]) -> None:
    colors = colormaps["viridis"](np.linspace(0, 0.75, len(answers)))
    lines = []
    for k, color in enumerate(colors):
        curve = found.isel(answer=k)
        ax.fill_between(theta, curve["lower"], curve["upper"], color=color, alpha=0.2, linewidth=0)
        dashes = "--" if k % 2 else "-"
        lines += ax.plot(theta, curve["mean"], dashes, color=color, linewidth=1.3)
    ax.set_ylim(0, 1)
    ax.margins(x=0)
    # A long scale shows every few answers in its key, and always both ends.
    shown = np.unique(np.linspace(0, len(answers) - 1, 11).round().astype(int))[::-1]
    ax.legend(
        [lines[k] for k in shown],
        [style.text(answers[k], 16) for k in shown],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize="x-small",
        handlelength=1.6,
        labelspacing=0.25,
    )


def predictive_check(
    idata: xr.DataTree,
    *,
    by: str | None = "cell",
    items: Names = None,
    ci_prob: float = 0.9,
    seed: int = 0,
    ax: Where = None,
) -> Drawn:
    """Plot each answer's observed share against its share in surveys drawn from the fit.

    Shares outside their predictive interval are marked. The fit has seen these data, so expect
    somewhat more than ``ci_prob`` inside; clearly fewer is a sign of misfit.

    Parameters
    ----------
    idata
        A fit.
    by
        What the shares are of: each ``"cell"`` (an item in a group and period), ``"period"``,
        ``"group"`` or level of a grouping variable, or with None all who answered an item.
    items
        Items that get a panel each. By default all share one.
    seed
        The seed of the replicated surveys.
    ci_prob, ax
        As in :func:`trends`.

    Examples
    --------
    >>> idata = modgirt.simulate(seed=1).model().fit(method="approximate", seed=1)
    >>> ax = modgirt.plot.predictive_check(idata)
    """
    group_model(idata, "This figure")
    chosen = selected(identified_draws(idata)["loading"], {"item": items})
    table = checks.predictive_check(idata, by=by, ci_prob=ci_prob, seed=seed)
    parts = [("All items", table)]
    if items is not None:
        names = zip(chosen["item"].values, chosen["item_label"].values, strict=True)
        parts = [(label, table[table["item"] == item]) for item, label in names]
    side = 4.4 if len(parts) == 1 else 2.8
    axes = style.panels(ax, len(parts), size=(side, side), margin=(0.5, 0.4))
    for one, (name, part) in zip(axes, parts, strict=True):
        _shares(one, part, interval_name(idata, ci_prob))
        style.title(one, name, width=int(10 * side))
    style.axis_labels(axes, "Predicted share", "Observed share")
    return style.drawn(axes)


def _shares(ax: Axes, table: pd.DataFrame, interval: str) -> None:
    inside = table["observed"].between(table["lower"] - 1e-9, table["upper"] + 1e-9)
    many = len(table) > 1500
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=0.7)
    for part, color, marker, where in (
        (table[inside], COLORS[0], "o", f"inside the {interval}"),
        (table[~inside], COLORS[1], "x", "outside"),
    ):
        ax.plot(
            part["mean"],
            part["observed"],
            marker,
            color=color,
            markersize=2 if many else 3.5,
            markeredgewidth=0.7 if marker == "x" else 0,
            alpha=0.35 if many else 0.7,
            rasterized=many,
            label=f"{where}: {len(part) / len(table):.0%}",
        )
    key = ax.legend(loc="upper left", frameon=False, fontsize="x-small", markerscale=1.5)
    for handle in key.legend_handles:
        if handle is not None:
            handle.set_alpha(1)
