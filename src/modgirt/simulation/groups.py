"""Simulate a survey of groups."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from modgirt.errors import ModgirtError
from modgirt.simulation.answers import answer_table
from modgirt.simulation.effects import effects
from modgirt.simulation.parameters import Parameters, group_parameters, item_parameters
from modgirt.simulation.result import Simulation
from modgirt.simulation.scenario import Scenario, asked_cells


def simulate(
    *,
    groups: int | Mapping[str, int] = 30,
    items: int | Sequence[int] = 12,
    n_dims: int | None = None,
    periods: int | None = None,
    categories: int | Sequence[int] = 2,
    group_size: int = 1000,
    items_per_person: int = 1,
    rows: Literal["counts", "people"] = "counts",
    empty: float = 0.0,
    discrimination: float = 0.6,
    discrimination_sd: float = 0.15,
    threshold_sd: float = 0.5,
    within_sd: float = 1.0,
    innovation_sd: float = 0.2,
    concentration: float | None = None,
    item_bias: str | Sequence[str] = (),
    item_shift_sd: float = 0.25,
    item_scale_sd: float = 0.15,
    item_drift_sd: float = 0.0,
    spread: str | Sequence[str] = (),
    spread_sd: float = 0.2,
    cell_shift_sd: float = 0.0,
    cell_scale_sd: float = 0.0,
    coefficient: float | None = None,
    coefficient_step_sd: float = 0.0,
    effect_sd: float = 0.0,
    trend_sd: float = 0.0,
    lag: float = 1.0,
    confirmatory: bool = False,
    correlation: float = 0.0,
    unequal_within: float = 0.0,
    unequal_sizes: float = 0.0,
    seed: int | None = None,
) -> Simulation:
    """Simulate survey data whose parameters are known.

    Parameters
    ----------
    groups
        The number of groups (levels of ``region``), or the number of levels of each crossed
        grouping variable, such as ``{"country": 27, "sex": 2}``.
    items, n_dims
        The number of items, shared evenly over ``n_dims`` dimensions (one by default), or the
        number that mainly measure each dimension, such as ``(17, 3)``.
    periods
        The number of years, from 2001. Without it the data are static.
    categories
        The number of answers to an item. Several numbers are given to the items in turn.
    group_size, items_per_person
        The people in each group and period, and how many items each answers, chosen at random
        from those asked there.
    rows
        Counts by category, or one row an answer with a ``person`` column.
    empty
        The chance that an item is not asked of a group in a period.
    discrimination, discrimination_sd
        The mean of beta on an item's main dimension (it is zero on the others), and its
        standard deviation on every dimension.
    threshold_sd
        The standard deviation of items' difficulty.
    within_sd
        The standard deviation of people about their group's mean. That of the means is 1.
    innovation_sd
        The standard deviation of a group's steps, relative to that of its first residual.
    concentration
        Makes cells Dirichlet-multinomial. Smaller is noisier.
    item_bias, item_shift_sd, item_scale_sd
        The grouping variables by which items differ, and the sizes of the differences.
    item_drift_sd
        The standard deviation of the steps of items' own trends.
    spread, spread_sd
        The grouping variables by which the log scale of responses differs, and by how much.
    cell_shift_sd, cell_scale_sd
        The scales of each cell's own shift and log scale, which are Student's t with 3 degrees
        of freedom.
    coefficient, coefficient_step_sd, effect_sd, trend_sd, lag
        The hierarchical model, in units of the first residual: the effect of a standard normal
        attribute ``x`` and its steps, additive effects of the grouping variables, steps of the
        common period effect, and the lag coefficient.
    confirmatory, correlation
        Items load, positively, on their main dimension only, and dimensions correlate.
    unequal_within, unequal_sizes
        Violations studied in the paper: each group's within standard deviations are multiplied
        by a uniform draw from 1 +/- ``unequal_within``, and log group sizes have the standard
        deviation ``unequal_sizes``.
    seed
        Makes the result repeatable.

    Returns
    -------
    Simulation
        The ``data``, the matching ``formula`` and ``arguments`` of ``Model``, and the ``truth``.
        True ideal points are standardised over the surveyed group-periods, like a fit's. With
        several exploratory dimensions, rotate a fit to the true loadings before comparing.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=20, items=10, n_dims=2, periods=5, seed=1)
    >>> simulation.formula
    'item ~ region | year'
    >>> simulation.truth["ideal_point"].shape
    (5, 20, 2)
    """
    if not isinstance(groups, Mapping):
        groups = {} if groups == 1 else {"region": groups}
    scenario = Scenario(
        groups=groups,
        items=_split(items, n_dims),
        periods=periods,
        categories=np.atleast_1d(categories).tolist(),
        group_size=group_size,
        items_per_person=items_per_person,
        rows=rows,
        empty=empty,
        discrimination=discrimination,
        discrimination_sd=discrimination_sd,
        threshold_sd=threshold_sd,
        within_sd=within_sd,
        innovation_sd=innovation_sd,
        concentration=concentration,
        item_bias=tuple(np.atleast_1d(item_bias).tolist()),
        item_shift_sd=item_shift_sd,
        item_scale_sd=item_scale_sd,
        item_drift_sd=item_drift_sd,
        spread=tuple(np.atleast_1d(spread).tolist()),
        spread_sd=spread_sd,
        cell_shift_sd=cell_shift_sd,
        cell_scale_sd=cell_scale_sd,
        coefficient=coefficient,
        coefficient_step_sd=coefficient_step_sd,
        effect_sd=effect_sd,
        trend_sd=trend_sd,
        lag=lag,
        confirmatory=confirmatory,
        correlation=correlation,
        unequal_within=unequal_within,
        unequal_sizes=unequal_sizes,
    )
    rng = np.random.default_rng(seed)
    asked = asked_cells(scenario, rng)
    truth, x = group_parameters(scenario, asked.any(axis=2), rng)
    truth |= item_parameters(scenario, rng)
    if concentration is not None:
        truth["concentration"] = float(concentration)
    shift, log_scale, labelled_effects = effects(scenario, asked, truth["loading"], rng)
    data = answer_table(scenario, asked, truth, shift, log_scale, rng)
    right = (" + " if effect_sd else "*").join(groups) or "1"
    formula = f"item ~ {right}" + (" | year" if periods else "")
    labelled = _labelled(scenario, truth).merge(labelled_effects)
    return Simulation(formula, data, _arguments(scenario, x), labelled)


def _split(items: int | Sequence[int], n_dims: int | None) -> tuple[int, ...]:
    """The number of items on each dimension."""
    given = np.atleast_1d(items).tolist()
    if n_dims is None or len(given) == n_dims:
        return tuple(given)
    if not (isinstance(items, Integral) and n_dims in range(1, int(items) + 1)):
        raise ModgirtError(
            f"items={items!r} cannot be shared over n_dims={n_dims!r}. Give a number of items "
            "that is at least n_dims, or one number for each dimension."
        )
    return tuple(len(range(d, int(items), n_dims)) for d in range(n_dims))


def _arguments(scenario: Scenario, x: NDArray[np.float64]) -> dict[str, Any]:
    """The arguments of the model that made the data."""
    names = scenario.item_names.tolist()
    arguments: dict[str, Any] = {"n_dims": scenario.n_dims}
    arguments |= {"counts": "n"} if scenario.rows == "counts" else {"respondent": "person"}
    arguments["codebook"] = {
        name: {"answers": list(range(1, k + 1))}
        for name, k in zip(names, scenario.n_answers, strict=True)
    }
    if scenario.item_bias:
        arguments["item_bias"] = list(scenario.item_bias)
    if scenario.item_drift_sd:
        arguments["item_drift"] = True
    if scenario.spread:
        arguments["spread"] = list(scenario.spread)
    if scenario.cell_shift_sd or scenario.cell_scale_sd:
        arguments["cell_noise"] = True
    if scenario.coefficient is not None:
        arguments |= {"predictors": "x", "attributes": scenario.group_table.assign(x=x)}
        arguments["evolving"] = bool(scenario.coefficient_step_sd)
    elif scenario.hierarchical and not scenario.effect_sd:
        arguments["predictors"] = "1"
    if scenario.confirmatory:
        main = dict(zip(names, np.array(scenario.dimensions)[scenario.home].tolist(), strict=True))
        arguments["zeros"] = {
            dimension: [name for name in names if main[name] != dimension]
            for dimension in scenario.dimensions
        }
        arguments["signs"] = {
            dimension: next(name for name in names if main[name] == dimension)
            for dimension in scenario.dimensions
        }
    return arguments


def _labelled(scenario: Scenario, truth: Parameters) -> xr.Dataset:
    square = ("dimension", "dimension_2")
    dims = {
        "ideal_point": ("period", "group", "dimension"),
        "period_effect": ("period", "dimension"),
        "coefficient": ("period",) * bool(scenario.coefficient_step_sd)
        + ("predictor", "dimension"),
        **dict.fromkeys(["loading", "discrimination"], ("item", "dimension")),
        **dict.fromkeys(["cutpoint", "threshold"], ("cut",)),
        **dict.fromkeys(["within_cov", "innovation_cov", "residual_cov"], square),
    }
    table = scenario.group_table
    cut_item = np.repeat(scenario.item_names, scenario.n_answers - 1)
    cut_answer = np.concatenate([np.arange(1, k) for k in scenario.n_answers])
    coords = {
        "period": scenario.years,
        "group": scenario.group_names,
        "item": scenario.item_names,
        "cut": [f"{item} > {k}" for item, k in zip(cut_item, cut_answer, strict=True)],
        "cut_item": ("cut", cut_item),
        **{name: ("group", table[name].to_numpy(dtype=str)) for name in table},
        **dict.fromkeys(square, scenario.dimensions),
        **({"predictor": ["x"]} if "coefficient" in truth else {}),
    }
    labelled = xr.Dataset({name: (dims.get(name, ()), truth[name]) for name in truth}, coords)
    return labelled if scenario.periods else labelled.isel(period=0, drop=True)
