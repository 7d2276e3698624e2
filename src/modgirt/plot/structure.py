"""Loadings: by item, as a heat map, by domain (figure 4) and against a reference (figure 2)."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.plot import style
from modgirt.plot.selection import Names, interval_name, selected
from modgirt.plot.style import COLORS, INK, MUTED, Drawn, Where
from modgirt.record import group_model, identified_draws, metadata
from modgirt.results.summary import intervals


def loadings(
    idata: xr.DataTree,
    *,
    items: Names = None,
    dimension: Names = None,
    sort: bool = True,
    ci_prob: float = 0.9,
    ax: Where = None,
) -> Drawn:
    """Draw each item's loadings with intervals, a panel for each dimension.

    For an SEM there is one panel, of standardised loadings in the order of the specification.

    Parameters
    ----------
    idata
        A fit.
    items
        The items to draw, by name. The default is all. Rows show the codebook's labels.
    sort
        Gather items by the dimension on which they load most, and rank them on it.
    dimension, ci_prob, ax
        As in :func:`trends`.

    Examples
    --------
    >>> idata = modgirt.simulate(n_dims=2, seed=1).model().fit(method="approximate", seed=1)
    >>> axes = modgirt.plot.loadings(idata)
    >>> len(axes)
    2
    """
    if metadata(idata)["kind"] == "sem":
        draws = identified_draws(idata)["loading_std"]
        draws = selected(draws, {"indicator_item": items, "indicator_factor": dimension})
        found = intervals(draws, ci_prob).expand_dims(dimension=["standardised"])
        names = list(found["indicator"].values)
    else:
        found = _loadings(idata, items, dimension, ci_prob, sort)
        names = list(found["item_label"].values)
    n_dims = found.sizes["dimension"]
    axes = style.panels(ax, n_dims, columns=n_dims, **style.rows_size(names))
    for one, name in zip(axes, found["dimension"].values, strict=True):
        part = found.sel(dimension=name)
        style.interval_rows(one, part["mean"], part["lower"], part["upper"])
        style.name_rows(one, names)
        style.title(one, name, width=24)
    style.axis_labels(axes, x=f"Loading ({interval_name(idata, ci_prob)})")
    return style.drawn(axes)


def loading_heatmap(
    idata: xr.DataTree,
    *,
    items: Names = None,
    sort: bool = True,
    ci_prob: float = 0.9,
    ax: Where = None,
) -> Axes:
    """Draw mean loadings as a shaded table. Those whose interval excludes zero are bold.

    Parameters
    ----------
    idata, items, sort, ci_prob, ax
        As in :func:`loadings`.

    Examples
    --------
    >>> idata = modgirt.simulate(n_dims=2, seed=1).model().fit(method="approximate", seed=1)
    >>> ax = modgirt.plot.loading_heatmap(idata)
    """
    found = _loadings(idata, items, None, ci_prob, sort)
    names, mean = list(found["item_label"].values), found["mean"].values
    clear = ((found["lower"] > 0) | (found["upper"] < 0)).values
    (one,) = style.panels(ax, **style.rows_size(names, width=max(0.9 * mean.shape[1], 2.2)))
    limit = np.abs(mean).max()
    one.imshow(mean, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
    for (row, column), value in np.ndenumerate(mean):
        one.text(
            column,
            row,
            f"{value:z.2f}".replace("-", "\N{MINUS SIGN}"),
            ha="center",
            va="center_baseline",
            fontsize="x-small",
            fontweight="bold" if clear[row, column] else "normal",
            color="white" if abs(value) > 0.6 * limit else INK,
            in_layout=False,
        )
    style.name_rows(one, names)
    headings = [style.text(name, 11, lines=2) for name in found["dimension"].values]
    one.set_xticks(range(len(headings)), headings)
    one.tick_params(axis="x", length=0, labeltop=True, labelbottom=False)
    one.spines[:].set_visible(False)
    one.set_xlabel(f"Bold: the {interval_name(idata, ci_prob)} excludes 0", fontsize="small")
    return one


def loadings_by_domain(
    idata: xr.DataTree,
    *,
    domains: Mapping[str, str] | None = None,
    dimension: Names = None,
    ax: Where = None,
) -> Drawn:
    """Draw box plots of the items' mean loadings in each domain: the paper's figure 4.

    Parameters
    ----------
    idata
        A fit.
    domains
        Each item's domain, as ``{item: domain}``. The default is the codebook's.
    dimension, ax
        As in :func:`trends`.

    Examples
    --------
    >>> idata = modgirt.simulate(n_dims=2, seed=1).model().fit(method="approximate", seed=1)
    >>> items = idata["posterior"]["item"].values
    >>> domains = dict(zip(items, ["economic", "social"] * 6))
    >>> axes = modgirt.plot.loadings_by_domain(idata, domains=domains)
    """
    mean = _loadings(idata, None, dimension)["mean"]
    domain = mean["item_domain"].to_series()
    if domains is not None:
        for item in set(domains) - set(domain.index):
            raise unknown("item", item, domain.index)
        domain = pd.Series([str(domains.get(item, "")) for item in domain.index])
    if (domain == "").all():
        raise ModgirtError("No item has a domain. Give domains=, or a codebook that has them.")
    codes, levels = pd.factorize(domain.replace("", "(no domain)"))
    names = [f"{level} ({n})" for level, n in zip(levels, np.bincount(codes), strict=True)]
    n_dims = mean.sizes["dimension"]
    room: dict[str, Any] = style.rows_size(names) | {"size": (2.4, 0.5 * len(names))}
    axes = style.panels(ax, n_dims, columns=n_dims, **room)
    # Spread like this, an item keeps its height from panel to panel and from run to run.
    height = codes + 0.4 * (np.arange(len(codes)) * 0.618 % 1 - 0.5)
    for one, name in zip(axes, mean["dimension"].values, strict=True):
        values = mean.sel(dimension=name).values
        one.axvline(0, color=MUTED, linewidth=0.7)
        for code in range(len(levels)):
            _box(one, values[codes == code], code)
        one.plot(values, height, "o", color=COLORS[0], markersize=3, alpha=0.7, markeredgewidth=0)
        style.name_rows(one, names)
        style.title(one, name, width=24)
    style.axis_labels(axes, x="Mean loading")
    return style.drawn(axes)


def _box(ax: Axes, values: np.ndarray, row: int) -> None:
    # Axes.boxplot reads every setting, which makes matplotlib choose a backend.
    (box,) = boxplot_stats(values)
    ax.hlines([row, row], [box["whislo"], box["q3"]], [box["q1"], box["whishi"]], MUTED, lw=1)
    ax.barh(row, box["iqr"], 0.6, box["q1"], fill=False, edgecolor=MUTED)
    ax.vlines(box["med"], row - 0.3, row + 0.3, INK, linewidth=1.6)
    ax.use_sticky_edges = False


def loadings_against(
    idata: xr.DataTree,
    reference: pd.DataFrame | xr.DataArray,
    *,
    labels: bool = False,
    ci_prob: float = 0.9,
    ax: Where = None,
) -> Drawn:
    """Plot loadings against another analysis's, with their correlation: the paper's figure 2.

    Nothing is rotated here. ``modgirt.identify(idata, target=reference)`` turns a fit toward a
    reference, and names its dimensions after the reference's columns.

    Parameters
    ----------
    idata
        A fit.
    reference
        Loadings with items as the index, and columns named like the dimensions to compare.
    labels
        Name up to fifty items, where a name covers nothing.
    ci_prob, ax
        As in :func:`trends`.

    Examples
    --------
    >>> simulation = modgirt.simulate(n_dims=2, seed=1)
    >>> truth = simulation.truth["loading"]
    >>> idata = simulation.model().fit(method="approximate", seed=1)
    >>> axes = modgirt.plot.loadings_against(modgirt.identify(idata, target=truth), truth)
    """
    if isinstance(reference, xr.DataArray):
        reference = pd.DataFrame(reference.transpose("item", ...).to_pandas())
    table = pd.DataFrame(reference).rename(index=str, columns=str)
    found = _loadings(idata, None, list(table.columns), ci_prob)
    table = _matched(table, found.get_index("item"))
    axes = style.panels(ax, table.shape[1], size=(3.2, 3.2), sharex=False)
    for one, (name, theirs) in zip(axes, table.items(), strict=True):
        ours = found.sel(dimension=name)
        one.axhline(0, color=style.FAINT, linewidth=0.8, zorder=0)
        one.axvline(0, color=style.FAINT, linewidth=0.8, zorder=0)
        one.vlines(theirs, ours["lower"], ours["upper"], color=COLORS[0], linewidth=0.9, alpha=0.6)
        one.plot(theirs, ours["mean"], "o", color=COLORS[0], markersize=4)
        style.title(one, name, width=22)
        if theirs.nunique() > 1:
            r = theirs.corr(ours["mean"].to_series())
            one.set_title(f"r = {r:.2f}", loc="right", fontsize="small")
    style.axis_labels(axes, "Reference loading", f"Loading ({interval_name(idata, ci_prob)})")
    for one, (name, theirs) in zip(axes, table.items(), strict=True) if labels else ():
        known = theirs.notna().to_numpy()
        mean = found["mean"].sel(dimension=name)
        style.label_points(one, theirs[known], mean[known], list(table.index[known]))
    return style.drawn(axes)


def _matched(table: pd.DataFrame, items: pd.Index) -> pd.DataFrame:
    """The reference's rows in the fit's order, with NaN for items that it lacks."""
    if not table.index.is_unique or not all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        raise ModgirtError("The reference must have one row of numbers for each item.")
    shared = items.intersection(table.index)
    if len(shared) < 3:
        raise ModgirtError(
            f"The reference's index ({listing(table.index, 5)}) names {len(shared)} of the fit's "
            f"items ({listing(items, 5)}), and three are needed. Put item names in its index."
        )
    if len(alone := items.symmetric_difference(table.index)):
        message = f"Not drawn, being in only one of the fit and the reference: {listing(alone)}."
        warnings.warn(message, ModgirtWarning, stacklevel=3)
    return table.reindex(items).astype(float)


def _loadings(
    idata: xr.DataTree, items: Names, dimension: Names, ci_prob: float = 0.9, sort: bool = False
) -> xr.Dataset:
    group_model(idata, "This figure")
    draws = selected(identified_draws(idata)["loading"], {"item": items, "dimension": dimension})
    found = intervals(draws, ci_prob).transpose("item", "dimension")
    if not sort:
        return found
    mean = found["mean"].values
    main = np.abs(mean).argmax(axis=1)
    return found.isel(item=np.lexsort((-mean[np.arange(len(mean)), main], main)))
