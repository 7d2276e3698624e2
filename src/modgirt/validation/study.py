"""Compare fits with a simulated truth, once or over many runs."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError, listing
from modgirt.identification.identify import identify
from modgirt.record import SAMPLE, metadata
from modgirt.results.summary import intervals
from modgirt.simulation.result import Simulation
from modgirt.validation import running

MEASURES = ("coverage", "width", "mse", "correlation")


@dataclass(frozen=True, repr=False)
class Study:
    """The results of a simulation study.

    Attributes
    ----------
    table
        By model, variable and dimension: the mean over runs of each measure of
        :func:`recovery`, and its Monte Carlo standard error.
    runs
        The measures of every run.
    fits
        The seed and the convergence of every fit.

    Examples
    --------
    >>> modgirt.simulation_study(modgirt.simulate).table.loc["model"]  # doctest: +SKIP
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    fits: pd.DataFrame

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.4f}".format, na_rep="")


def recovery(idata: xr.DataTree, truth: xr.Dataset, *, ci_prob: float = 0.9) -> pd.DataFrame:
    """How near a fit is to the truth, after rotating each draw to the true loadings.

    Parameters
    ----------
    idata
        A fit of simulated data. A confirmatory fit, or an SEM, is not rotated.
    truth
        The simulation's ``truth``. It is matched to the fit by label.
    ci_prob
        The probability of the equal-tailed intervals.

    Returns
    -------
    pandas.DataFrame
        By variable and dimension: the ``coverage`` and mean ``width`` of the intervals, and the
        ``mse`` of the posterior means and their ``correlation`` with the truth. Parameters that
        the model fixes are left out.

    Examples
    --------
    >>> simulation = modgirt.simulate(seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1)
    >>> measures = modgirt.recovery(idata, simulation.truth)
    >>> bool(measures.loc[("ideal_point", "dim1"), "correlation"] > 0.95)
    True
    """
    running.check_probability(ci_prob)
    return _measures(_in_true_frame(idata, truth), truth, ci_prob)


def _in_true_frame(idata: xr.DataTree, truth: xr.Dataset) -> xr.DataTree:
    record = metadata(idata)
    if not isinstance(truth, xr.Dataset):
        raise ModgirtError(f"Pass a simulation's .truth, not a {type(truth).__name__}.")
    if record["kind"] != "modgirt":
        return idata
    if record["options"]["confirmatory"]:
        return identify(idata)
    if len(record["dimensions"]) != truth.sizes["dimension"]:
        raise ModgirtError(
            f"The fit has {len(record['dimensions'])} dimension(s) and the truth has "
            f"{truth.sizes['dimension']}, so they cannot be matched. To choose n_dims, use compare."
        )
    loading, points = truth["loading"], truth["ideal_point"]
    correlation = np.corrcoef(points.values.reshape(-1, points.shape[-1]).T)
    correlated = (loading == 0).any() and not np.allclose(correlation, np.eye(loading.shape[1]))
    target = loading.sel(item=loading["item"].isin(idata["posterior"]["item"].values))
    return identify(idata, target=target, oblique=bool(correlated), align="rsp")


def _measures(idata: xr.DataTree, truth: xr.Dataset, ci_prob: float) -> pd.DataFrame:
    rows = {}
    for key, draws, true in _matched(idata["posterior"].to_dataset(), truth):
        free = (draws.max(SAMPLE) > draws.min(SAMPLE)).values
        if not free.any():
            continue
        found = intervals(draws, ci_prob=ci_prob)
        mean, lower, upper, value = (
            array.values[free] for array in (found["mean"], found["lower"], found["upper"], true)
        )
        varies = len(value) > 2 and np.ptp(value) > 0
        rows[key] = (
            ((lower <= value) & (value <= upper)).mean(),
            (upper - lower).mean(),
            ((mean - value) ** 2).mean(),
            np.corrcoef(mean, value)[0, 1] if varies else np.nan,
        )
    index = pd.MultiIndex.from_tuples(rows, names=["variable", "dimension"])
    return pd.DataFrame(rows.values(), index=index, columns=MEASURES)


def _matched(
    posterior: xr.Dataset, truth: xr.Dataset
) -> Iterator[tuple[tuple[str, str], xr.DataArray, xr.DataArray]]:
    """Draws beside their true values, a dimension at a time."""
    for name in map(str, truth.data_vars):
        if name not in posterior or posterior[name].dims[2:] != truth[name].dims:
            continue
        draws, true = xr.align(posterior[name], truth[name], join="inner")
        if not true.size:
            raise ModgirtError(
                f"The fit and the truth share no labels of {name!r} along {listing(true.dims)}. "
                "Pass the truth of the simulation that was fitted."
            )
        if "dimension" not in true.dims:
            yield (name, ""), draws, true
            continue
        for label in true["dimension"].values.tolist():
            yield (name, label), draws.sel(dimension=label), true.sel(dimension=label)


def simulation_study(
    simulator: Callable[..., Simulation],
    *,
    runs: int = 30,
    models: Mapping[str, Mapping[str, Any]] | None = None,
    ci_prob: float = 0.9,
    fit_options: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    seed: int | None = None,
) -> Study:
    """Simulate, fit and measure :func:`recovery`, many times.

    Parameters
    ----------
    simulator
        Called as ``simulator(seed=...)``, such as ``partial(modgirt.simulate, groups=40)``.
    runs
        The number of simulated data sets.
    models
        The models to fit to each data set, by name: the arguments in which each differs from
        the matching model, such as ``{"default": {}, "paper": {"overdispersion": False}}``.
    ci_prob
        The probability of the intervals.
    fit_options, executor, seed
        As in :func:`cross_validate`. Each fit is one job.

    Returns
    -------
    Study

    Examples
    --------
    >>> from functools import partial
    >>> simulator = partial(modgirt.simulate, groups=10, items=5)
    >>> quick = {"method": "approximate"}
    >>> study = modgirt.simulation_study(simulator, runs=2, fit_options=quick, seed=1)
    >>> study.table.columns[:2].tolist()
    ['coverage', 'coverage_se']
    """
    if not callable(simulator):
        raise ModgirtError(
            "The simulator must be a function of seed=, such as "
            "functools.partial(modgirt.simulate, groups=40), so that each run has new data."
        )
    if not isinstance(runs, Integral) or runs < 1:
        raise ModgirtError(f"runs must be a whole number from 1 up, not {runs!r}.")
    models = models or {"model": {}}
    if not all(isinstance(changes, Mapping) for changes in models.values()):
        raise ModgirtError(
            "models= maps names to changed arguments, as in {'paper': {'overdispersion': False}}."
        )
    running.check_probability(ci_prob)
    options = running.fit_settings(fit_options, executor)
    fits = [
        {"model": name, "run": run + 1, "seed": own}
        for run, own in enumerate(running.seeds(seed, runs))
        for name in models
    ]
    jobs = [(simulator, models[str(f["model"])], ci_prob, options, f["seed"]) for f in fits]
    measures, verdicts = zip(*running.run_all(_one_run, jobs, executor), strict=True)
    return _summarised(fits, measures, verdicts)


def _one_run(
    simulator: Callable[..., Simulation],
    changes: Mapping[str, Any],
    ci_prob: float,
    options: dict[str, Any],
    seed: int,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    simulation = simulator(seed=seed)
    raw = {"identify": False} if simulation.family == "Model" else {}
    # The fit must not reuse the random numbers that made its data.
    idata = simulation.model(changes).fit(seed=seed + 1, **raw, **options)
    idata = _in_true_frame(idata, simulation.truth)
    return _measures(idata, simulation.truth, ci_prob), running.verdict(idata)


def _summarised(
    fits: list[dict[str, Any]],
    measures: tuple[pd.DataFrame, ...],
    verdicts: tuple[dict[str, Any], ...],
) -> Study:
    fits = [fit | verdict for fit, verdict in zip(fits, verdicts, strict=True)]
    running.warn_of_unconverged({f"{f['model']}, run {f['run']}": f["converged"] for f in fits})
    runs = pd.concat(measures, keys=[(f["model"], f["run"]) for f in fits], names=["model", "run"])
    table = runs.groupby(["model", "variable", "dimension"], sort=False).agg(["mean", "sem"])
    table.columns = [name + suffix for name in MEASURES for suffix in ("", "_se")]
    return Study(table, runs.reset_index(), pd.DataFrame(fits))
