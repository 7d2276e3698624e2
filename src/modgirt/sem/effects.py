"""Indirect effects, simple slopes and Johnson-Neyman regions of a fitted SEM."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, pairwise
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError
from modgirt.results.summary import annotated, intervals
from modgirt.sem.regressions import Regressions

MOST_ROUTES = 500
_GRID = 301


def indirect_effects(
    idata: xr.DataTree,
    source: str,
    target: str,
    *,
    at: Mapping[str, float] | None = None,
    standardized: bool = False,
) -> xr.DataArray:
    """Draws of the effect of ``source`` on ``target`` by each route, and in all.

    A route's effect is the product of its slopes, taken within each draw.

    Parameters
    ----------
    idata
        A fit of :class:`SEM`.
    source, target
        A factor or a covariate's column, and a factor.
    at
        The values of moderators, where slopes depend on them. Any other is at its mean.
    standardized
        Give effects in standard deviations of the target for one of the source.

    Returns
    -------
    DataArray
        (chain, draw, effect): each route, then ``indirect``, ``direct`` and ``total``.

    Examples
    --------
    >>> model = "x =~ a1..a4; m =~ b1..b4; y =~ c1..c4; m ~ 0.5*x; y ~ 0.5*m + 0.2*x"
    >>> idata = modgirt.simulate_sem(model, seed=1).model().fit(method="approximate", seed=1)
    >>> modgirt.summary(modgirt.indirect_effects(idata, "x", "y"))["effect"].tolist()
    ['x -> m -> y', 'indirect', 'direct', 'total']
    """
    model = Regressions(idata)
    source, target = model.check(source), model.check(target)
    given = {model.check(name): _values(value, most=1)[0] for name, value in (at or {}).items()}
    routes = list(islice(_routes(model, source, target), MOST_ROUTES + 1))
    if not routes or source == target:
        raise ModgirtError(f"No path leads from {source!r} to {target!r}. Give the cause first.")
    if len(routes) > MOST_ROUTES:
        raise ModgirtError(f"More than {MOST_ROUTES} routes join them. Choose a nearer target.")
    slope = cache(lambda predictor, outcome: model.slope(outcome, predictor, given))
    effects: dict[str, Any] = {
        " -> ".join(route): prod(slope(*step) for step in pairwise(route))
        for route in routes
        if len(route) > 2
    }
    direct = slope(source, target)
    indirect = sum(effects.values(), 0 * direct)
    effects |= {"indirect": indirect, "direct": direct, "total": indirect + direct}
    draws = xr.concat(list(effects.values()), "effect").assign_coords(effect=list(effects))
    if standardized:
        draws = draws * model.sd(source) / model.sd(target)
    return annotated(draws.transpose(..., "effect").rename("effect_size"), idata)


def simple_slopes(
    idata: xr.DataTree, term: str | None = None, *, at: Sequence[float] | None = None
) -> xr.DataArray:
    """Draws of a predictor's slope at several values of its moderator.

    Parameters
    ----------
    idata
        A fit of :class:`SEM`.
    term
        ``"y ~ x:z"`` gives the slope of x at values of z, and ``"y ~ z:x"`` the reverse. It may
        be left out when the model has one product.
    at
        Values of the moderator. The default is its mean and one standard deviation each side,
        or both values of a binary covariate. Any other moderator is at its mean.

    Returns
    -------
    DataArray
        (chain, draw, moderator).

    Examples
    --------
    >>> model = "x =~ a1..a4; z =~ b1..b4; y =~ c1..c4; y ~ 0.5*x + 0.2*z + 0.3*x:z"
    >>> idata = modgirt.simulate_sem(model, seed=1).model().fit(method="approximate", seed=1)
    >>> modgirt.summary(modgirt.simple_slopes(idata))["moderator"].tolist()
    [-1.0, 0.0, 1.0]
    """
    model = Regressions(idata)
    outcome, predictor, moderator = model.product(term)
    values = _values(model.typical(moderator, 1) if at is None else at, most=10 * _GRID)
    slopes = model.slope(
        outcome, predictor, {moderator: xr.DataArray(values, {"moderator": values})}
    )
    return annotated(slopes.transpose(..., "moderator").rename("slope"), idata)


def johnson_neyman(
    idata: xr.DataTree, term: str | None = None, *, ci_prob: float = 0.9
) -> pd.DataFrame:
    """The ranges of a moderator over which a slope's interval excludes zero, or does not.

    The search covers three standard deviations each side of the moderator's mean, within a
    covariate's observed range. ``term`` is as in :func:`simple_slopes`.

    Returns
    -------
    DataFrame
        ``start`` and ``end`` of each range, and ``slope``: positive, negative or uncertain.

    Examples
    --------
    >>> model = "x =~ a1..a4; z =~ b1..b4; y =~ c1..c4; y ~ 0.2*x + 0.2*z + 0.6*x:z"
    >>> idata = modgirt.simulate_sem(model, seed=1).model().fit(method="approximate", seed=1)
    >>> modgirt.johnson_neyman(idata)["slope"].tolist()
    ['negative', 'uncertain', 'positive']
    """
    band = slope_band(idata, term, ci_prob)
    grid, lower, upper = (band[name].values for name in ("moderator", "lower", "upper"))
    crossings = [
        grid[i] + (grid[i + 1] - grid[i]) * bound[i] / (bound[i] - bound[i + 1])
        for bound in (lower, upper)
        for i in np.flatnonzero(np.diff(bound > 0))
    ]
    edges = np.unique([grid[0], *crossings, grid[-1]])
    low, high = (np.interp((edges[1:] + edges[:-1]) / 2, grid, bound) for bound in (lower, upper))
    slope = np.select([low > 0, high < 0], ["positive", "negative"], "uncertain")
    return pd.DataFrame({"start": edges[:-1], "end": edges[1:], "slope": slope})


def slope_band(idata: xr.DataTree, term: str | None, ci_prob: float) -> xr.Dataset:
    """A slope's mean and interval over a fine grid of its moderator."""
    model = Regressions(idata)
    first, *_, last = model.typical(model.product(term)[2], 3)
    return intervals(simple_slopes(idata, term, at=list(np.linspace(first, last, _GRID))), ci_prob)


def _routes(model: Regressions, source: str, target: str) -> Iterator[tuple[str, ...]]:
    @cache
    def reaches(name: str) -> bool:
        return name == source or any(map(reaches, model.parents(name)))

    def leading_to(name: str) -> Iterator[tuple[str, ...]]:
        if name == source:
            yield (source,)
        for parent in filter(reaches, model.parents(name)):
            yield from ((*route, name) for route in leading_to(parent))

    return leading_to(target)


def _values(given: object, most: int) -> np.ndarray:
    values = np.ravel(np.asarray(given))
    if (
        values.dtype.kind not in "biuf"
        or not 0 < len(values) <= most
        or not np.isfinite(values).all()
    ):
        wanted = "one number for each moderator" if most == 1 else f"from 1 to {most:,} numbers"
        raise ModgirtError(f"at= takes {wanted}, in the moderator's own units.")
    return values.astype(float)
