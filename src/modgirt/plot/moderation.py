"""Figures of an SEM's paths and interactions."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.artist import Artist

from modgirt.plot import style
from modgirt.plot.selection import interval_name
from modgirt.plot.style import Drawn, Where
from modgirt.results.summary import intervals
from modgirt.sem import effects
from modgirt.sem.regressions import Regressions


def paths(
    idata: xr.DataTree, *, standardized: bool = True, ci_prob: float = 0.9, ax: Where = None
) -> Drawn:
    """Draw an SEM's paths with their intervals, standardised unless told otherwise.

    Examples
    --------
    >>> simulation = modgirt.simulate_sem("x =~ a1..a4; y =~ b1..b4; y ~ 0.5*x", seed=1)
    >>> axes = modgirt.plot.paths(simulation.model().fit(method="approximate", seed=1))
    """
    draws = Regressions(idata).posterior["path_std" if standardized else "path"]
    found, names = intervals(draws, ci_prob), list(draws["term"].values)
    (axes,) = style.panels(ax, **style.rows_size(names, width=3.5))
    style.interval_rows(axes, found["mean"], found["lower"], found["upper"])
    style.name_rows(axes, names)
    kind = "Standardised path" if standardized else "Path"
    style.axis_labels([axes], x=f"{kind} ({interval_name(idata, ci_prob)})")
    return axes


def interaction(
    idata: xr.DataTree,
    term: str | None = None,
    *,
    at: Sequence[float] | None = None,
    ci_prob: float = 0.9,
    ax: Where = None,
) -> Drawn:
    """Draw an outcome against a predictor, with a line for each value of the moderator.

    ``term`` and ``at`` are as in :func:`modgirt.simple_slopes`. A square is one curve.

    Examples
    --------
    >>> model = "x =~ a1..a4; z =~ b1..b4; y =~ c1..c4; y ~ 0.5*x + 0.2*z + 0.3*x:z"
    >>> idata = modgirt.simulate_sem(model, seed=1).model().fit(method="approximate", seed=1)
    >>> len(modgirt.plot.interaction(idata).lines)
    3
    """
    model = Regressions(idata)
    outcome, predictor, moderator = model.product(term)
    levels = effects.simple_slopes(idata, term, at=at)["moderator"].values
    first, *_, last = model.typical(predictor, 2)
    grid = xr.DataArray(np.linspace(first, last, 41), dims="predictor")
    (axes,) = style.panels(ax)
    entries: list[tuple[Artist, str]] = []
    for k, level in enumerate(levels[:1] if moderator == predictor else levels):
        found = intervals(model.expected(outcome, {moderator: level, predictor: grid}), ci_prob)
        color, marker = style.COLORS[k % len(style.COLORS)], style.MARKERS[k % len(style.MARKERS)]
        axes.fill_between(grid, found["lower"], found["upper"], color=color, alpha=0.2, linewidth=0)
        (line,) = axes.plot(grid, found["mean"], color=color, marker=marker, markevery=20, ms=4)
        entries.append((line, f"{level:.4g}"))
    if moderator != predictor:
        style.legend([axes], entries, given=ax, heading=moderator)
    y = f"Expected {style.text(outcome)} ({interval_name(idata, ci_prob)})"
    style.axis_labels([axes], x=style.text(predictor), y=y)
    return axes


def johnson_neyman(
    idata: xr.DataTree, term: str | None = None, *, ci_prob: float = 0.9, ax: Where = None
) -> Drawn:
    """Draw a slope against its moderator. The band is grey where it includes zero.

    ``term`` is as in :func:`modgirt.simple_slopes`.

    Examples
    --------
    >>> model = "x =~ a1..a4; z =~ b1..b4; y =~ c1..c4; y ~ 0.5*x + 0.2*z + 0.3*x:z"
    >>> idata = modgirt.simulate_sem(model, seed=1).model().fit(method="approximate", seed=1)
    >>> modgirt.plot.johnson_neyman(idata).get_xlabel()
    'z'
    """
    outcome, predictor, moderator = Regressions(idata).product(term)
    band = effects.slope_band(idata, term, ci_prob)
    grid = band["moderator"].values
    (axes,) = style.panels(ax)
    axes.axhline(0, color=style.MUTED, linewidth=0.7)
    for start, end, slope in effects.johnson_neyman(idata, term, ci_prob=ci_prob).to_numpy():
        x = np.array([start, *grid[(grid > start) & (grid < end)], end])
        lower, upper = (np.interp(x, grid, band[bound]) for bound in ("lower", "upper"))
        color = style.MUTED if slope == "uncertain" else style.COLORS[0]
        axes.fill_between(x, lower, upper, color=color, alpha=0.3, linewidth=0)
        if start > grid[0]:
            axes.axvline(start, color=style.MUTED, linewidth=0.7, linestyle="--")
    axes.plot(grid, band["mean"], color=style.INK)
    y = f"Slope of {style.text(outcome, 20)} on {style.text(predictor, 20)}"
    style.axis_labels([axes], x=style.text(moderator), y=f"{y} ({interval_name(idata, ci_prob)})")
    return axes
