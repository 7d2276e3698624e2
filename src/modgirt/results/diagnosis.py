"""Everything that can be wrong with a fit, each with advice in plain words."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from modgirt.errors import listing
from modgirt.identification.criteria import rotated
from modgirt.identification.rsp import FLAT_DEGREES, common_frame
from modgirt.identification.scale import standard_points, standardized
from modgirt.record import SAMPLE, chunks, identified_draws, metadata, stacked
from modgirt.results.checks import item_fit, predictive_check
from modgirt.results.convergence import APPROXIMATE, convergence, judged
from modgirt.results.summary import SIGMA_FROM_COUNTS

# Chains whose means are this many of their own SDs apart have almost no draws in common.
_APART = 3.0


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What :func:`diagnose` found. Printing it gives the report.

    Attributes
    ----------
    converged
        The verdict, or None for an approximate fit.
    max_rhat, min_ess, divergences
        The numbers on which it rests.
    advice
        One entry for each fault, with its remedy. Empty when nothing is wrong.
    notes
        What was checked, and what to keep in mind.
    convergence, chains, dimensions, items, answers
        Tables by variable, chain, dimension, item (:func:`item_fit`) and answer
        (:func:`predictive_check`). One that does not apply is empty.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> list(modgirt.diagnose(idata).dimensions)[:3]
    ['dimension', 'sum_of_squares', 'clear_items']
    """

    converged: bool | None
    max_rhat: float
    min_ess: float
    divergences: int
    advice: tuple[str, ...]
    notes: tuple[str, ...]
    convergence: pd.DataFrame
    chains: pd.DataFrame
    dimensions: pd.DataFrame
    items: pd.DataFrame
    answers: pd.DataFrame

    def __repr__(self) -> str:
        lines = ["Approximate fit: convergence is not judged."]
        if self.converged is not None:
            lines = [
                f"{'Converged' if self.converged else 'Not converged'}: largest R-hat "
                f"{self.max_rhat:.3f}, smallest bulk ESS {self.min_ess:.0f}, "
                f"{self.divergences} divergent draws."
            ]
        for title, entries in (("Advice", self.advice or ("None.",)), ("Notes", self.notes)):
            lines += ["", title] if entries else []
            lines += [textwrap.fill(f"- {e}", 88, subsequent_indent="  ") for e in entries]
        return "\n".join(lines)


def diagnose(idata: xr.DataTree, *, draws: int = 200, seed: int | None = 0) -> Diagnosis:
    """Check convergence, modes, the number of dimensions, the rotation and the fit to the data.

    Parameters
    ----------
    idata
        A fit of :class:`Model`, or of :class:`SEM`, for which only the chains are checked.
    draws, seed
        The number of replicated surveys in the predictive checks, and their seed.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=12, items=6, n_dims=1, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
    >>> print(modgirt.diagnose(idata))
    Approximate fit: convergence is not judged.
    ...
    """
    record, verdict = metadata(idata), convergence(idata)
    advice, notes = list(verdict.problems), []
    chains = dimensions = items = answers = pd.DataFrame()
    if verdict.converged is None:
        advice.append(APPROXIMATE)
    else:
        chains = _chains(idata)
        advice += _advice_on_chains(chains, idata["posterior"].sizes["draw"], verdict.converged)
    if record["kind"] == "modgirt" and verdict.max_rhat != np.inf:
        dimensions = _dimensions(idata)
        items = item_fit(idata, draws=draws, seed=seed)
        answers = predictive_check(idata, draws=draws, seed=seed)
        advice += _advice_on_dimensions(idata, dimensions)
        advice += _advice_on_fit(items, answers, record["options"])
        notes.append(
            f"The typical item is {items['ratio'].median():.2f} times as far from the model as "
            f"its replicates are, and its fitted shares are off by {items['mae'].median():.3f}."
        )
        notes += [] if record["options"]["layered"] else [SIGMA_FROM_COUNTS]
    return Diagnosis(
        *(verdict.converged, verdict.max_rhat, verdict.min_ess, verdict.divergences),
        *(tuple(advice), tuple(notes), verdict.table, chains, dimensions, items, answers),
    )


def _chains(idata: xr.DataTree) -> pd.DataFrame:
    """Each chain's statistics. Chains have the same ``mode`` unless some parameter parts them."""
    posterior = identified_draws(idata)
    n_chains, n_draws = (posterior.sizes[dim] for dim in SAMPLE)
    gap = np.zeros((n_chains, n_chains))
    for draws in judged(idata) if n_draws > 10 else ():
        values = draws.values.reshape(n_chains, n_draws, -1)
        for part in chunks(values.shape[2], n_chains * n_draws):
            mean, variance = values[..., part].mean(1, float), values[..., part].var(1, float)
            spread = np.sqrt((variance[:, None] + variance) / 2).clip(1e-9)
            gap = np.fmax(gap, (np.abs(mean[:, None] - mean) / spread).max(axis=2))
    table = pd.DataFrame({"chain": posterior["chain"].values})
    table["mode"] = pd.factorize((gap < _APART).argmax(axis=1))[0] + 1
    stats: Any = idata["sample_stats"].to_dataset() if "sample_stats" in idata else {}
    for name in ("lp", "step_size", "n_steps"):
        if name in stats:
            table[name] = stats[name].mean("draw").values
    for name in ("diverging", "reached_max_treedepth"):
        if name in stats:
            table[name] = stats[name].sum("draw").values
    return table


def _advice_on_chains(chains: pd.DataFrame, n_draws: int, converged: bool) -> list[str]:
    advice = []
    if chains["mode"].max() > 1:
        modes = [
            f"chain(s) {', '.join(map(str, rows['chain']))}"
            + (f" at mean log density {rows['lp'].mean():.1f}" if "lp" in rows else "")
            for _, rows in chains.groupby("mode")
        ]
        advice.append(
            f"The chains sit in different modes, which no rotation, swap or change of sign "
            f"explains: {'; '.join(modes)}. More draws will not help. Fit again with other seeds "
            "and more chains, and compare the modes' loadings; if two modes persist, use fewer "
            "dimensions or constrain the loadings."
        )
    capped = chains.get("reached_max_treedepth", pd.Series([0])).mean() / n_draws
    if capped > 0.1 and not converged:
        advice.append(
            f"{capped:.0%} of the draws reached the sampler's limit on steps, so it moves slowly. "
            "Raise tune=, or simplify the model."
        )
    return advice


def _clear_items(loadings: np.ndarray) -> np.ndarray:
    """How many items load on each dimension beyond doubt, allowing for their number."""
    bar = -ndtri(0.025 / loadings.shape[1])
    return (np.abs(loadings.mean(axis=0)) > bar * loadings.std(axis=0)).sum(axis=0)


def _dimensions(idata: xr.DataTree) -> pd.DataFrame:
    posterior = identified_draws(idata)
    loadings = stacked(posterior["loading"], "item", "dimension").astype(float)
    table = pd.DataFrame({"dimension": posterior["dimension"].values})
    table["sum_of_squares"] = (loadings.mean(axis=0) ** 2).sum(axis=0)
    table["clear_items"] = _clear_items(loadings)
    identification = metadata(idata)["identification"]
    if identification.get("align") == "rsp" or identification.get("flat"):
        table["wobble_degrees"] = identification["wobble"]
    return table


def _supported(idata: xr.DataTree, table: pd.DataFrame) -> int:
    """A rotation can spread one real dimension over two, so the principal axes are counted."""
    if metadata(idata)["options"]["confirmatory"]:
        return int((table["clear_items"] > 0).sum())
    frame = standardized(idata, standard_points(idata, "pooled"), correlated=False)
    loadings = stacked(identified_draws(idata)["loading"], "item", "dimension")
    loadings = rotated(loadings, frame.matrix)
    loadings = loadings @ common_frame(loadings)[0]
    signal = (loadings.mean(axis=0) ** 2).sum(axis=0) / (loadings**2).mean(axis=0).sum(axis=0)
    return int(((signal > 0.6) & (_clear_items(loadings) > 0)).sum())


def _advice_on_dimensions(idata: xr.DataTree, table: pd.DataFrame) -> list[str]:
    advice, supported = [], _supported(idata, table)
    identification = metadata(idata)["identification"]
    if supported == 0:
        advice.append(
            "No dimension has loadings that are clearly not zero: the groups differ too little, or "
            "are too small, to be scaled by these items."
        )
    elif supported < len(table):
        advice.append(
            f"The data show only {supported} of the {len(table)} dimensions; the rest is surplus, "
            f"with loadings that cannot be told from noise. Fit with n_dims={supported}, or let "
            "modgirt.compare choose."
        )
    loose = table["dimension"][table.get("wobble_degrees", table["clear_items"] * 0) > FLAT_DEGREES]
    if len(loose):
        treatment = (
            "Every draw was therefore turned toward their mean, so intervals take these axes as "
            "given, and another seed may give other axes."
            if identification["flat"]
            else "Their intervals are wide for that reason."
        )
        advice.append(
            f"The {identification['rotation']} criterion is nearly flat, so it does not settle "
            f"the axes of {listing(loose)}. {treatment} Predictions are not affected. To give the "
            "axes a meaning, pass identify a target=."
        )
    return advice


def _advice_on_fit(
    items: pd.DataFrame, answers: pd.DataFrame, options: dict[str, Any]
) -> list[str]:
    advice = []
    misfits = items[items["misfit"]].sort_values("ratio", ascending=False)
    if len(misfits):
        remedy = (
            "Check their coding and wording across surveys; then try item_bias=, item_drift=, "
            "cell_noise= or another dimension."
            if options["overdispersion"]
            else "Intervals are probably too narrow: fit with overdispersion=True."
        )
        advice.append(
            f"{len(misfits)} of {len(items)} items are further from the model than its noise "
            f"explains, by a factor of up to {misfits['ratio'].iloc[0]:.1f}: "
            f"{listing(misfits['item'])}. {remedy}"
        )
    extreme = (answers["p_value"] - 0.5).abs() > 0.495
    missed = answers[extreme & ((answers["observed"] - answers["mean"]).abs() > 0.03)]
    if len(missed):
        advice.append(
            f"Replicated surveys miss the overall share of some answers to "
            f"{listing(missed['item'].unique())} by more than three points. See "
            "predictive_check(idata, by=...) for where, and check those items' coding."
        )
    return advice
