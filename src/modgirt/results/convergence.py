"""Whether a fit has converged, judged on identified draws and said in plain words."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtWarning
from modgirt.record import SAMPLE, identified_draws, metadata
from modgirt.results.mixing import rhat_and_ess

_JUDGED = {
    "modgirt": ("loading", "cutpoint", "ideal_point"),
    "sem": ("loading", "threshold", "path", "correlation", "log_variance", "score"),
}
MAX_RHAT, STRICT_RHAT, MIN_ESS, STRICT_ESS, MAX_DIVERGING = 1.05, 1.01, 400, 1500, 0.001
APPROXIMATE = (
    "These draws come from an approximation, not from the posterior: R-hat and effective sample "
    "size say nothing about them, and their intervals may be too narrow. Use them to explore, "
    "and fit with method='nuts' before you publish."
)


@dataclass(frozen=True)
class Convergence:
    """The verdict on a fit. ``converged`` is None for an approximation, which has no chains.

    ``table`` has a row for each judged variable, with its largest R-hat, its smallest bulk ESS
    and where these are. ``problems`` has a sentence or two for each rule that is broken.
    """

    converged: bool | None
    max_rhat: float
    min_ess: float
    divergences: int
    table: pd.DataFrame
    problems: tuple[str, ...]


def is_approximate(idata: xr.DataTree) -> bool:
    """Whether the draws come from an approximation instead of Markov chains."""
    return metadata(idata).get("run", {}).get("method") == "approximate"


def judged(idata: xr.DataTree) -> list[xr.DataArray]:
    """The variables on which convergence is judged, as (chain, draw, ...)."""
    posterior, names = identified_draws(idata), _JUDGED[metadata(idata)["kind"]]
    return [posterior[name].transpose(*SAMPLE, ...) for name in names if name in posterior]


def convergence(idata: xr.DataTree) -> Convergence:
    """Apply the rules of convergence to loadings, cutpoints, ideal points and paths."""
    posterior = identified_draws(idata)
    if is_approximate(idata):
        return Convergence(None, np.nan, np.nan, 0, pd.DataFrame(), ())
    statistics = idata["sample_stats"].to_dataset() if "sample_stats" in idata else {}
    divergences = int(np.sum(statistics.get("n_diverging", statistics.get("diverging", 0))))
    rows = {draws.name: row for draws in judged(idata) if (row := _worst(draws))}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("variable")
    if not rows:
        problem = "The draws are too few, or move too little, to be judged. Fit with more draws."
        return Convergence(False, np.nan, np.nan, divergences, table, (problem,))
    # Divergences are counted, and draws= is given, before thinning.
    per_chain = posterior.sizes["draw"] * metadata(idata).get("run", {}).get("thin", 1)
    problems = tuple(_problems(table, divergences, posterior.sizes["chain"] * per_chain, per_chain))
    worst = float(table["max_r_hat"].max()), float(table["min_ess_bulk"].min())
    return Convergence(not problems, *worst, divergences, table, problems)


def warn_if_unconverged(verdict: Convergence) -> None:
    """Warn once, with every broken rule and its remedy."""
    if problems := verdict.problems:
        message = " ".join(["This fit has not converged, so do not report it yet.", *problems])
        warnings.warn(f"{message} modgirt.diagnose(idata) says more.", ModgirtWarning, stacklevel=4)


def _worst(draws: xr.DataArray) -> dict[str, object] | None:
    rhat, ess = rhat_and_ess(draws.values)
    if np.isnan(rhat).all():
        return None

    def place(flat: np.intp) -> str:
        positions = zip(draws.dims[2:], np.unravel_index(flat, rhat.shape), strict=True)
        labels = ", ".join(str(draws.get_index(dim)[[at]].astype(str)[0]) for dim, at in positions)
        return f"{draws.name}[{labels}]"

    return {
        "parameters": int((~np.isnan(rhat)).sum()),
        "max_r_hat": np.nanmax(rhat),
        "above_1.01": int((rhat > STRICT_RHAT).sum()),
        "min_ess_bulk": np.nanmin(ess),
        "max_r_hat_at": place(np.nanargmax(rhat)),
        "min_ess_at": place(np.nanargmin(ess)),
    }


def _problems(table: pd.DataFrame, divergences: int, n_draws: int, per_chain: int) -> list[str]:
    rhat, rhat_at = table.loc[table["max_r_hat"].idxmax(), ["max_r_hat", "max_r_hat_at"]]
    ess, ess_at = table.loc[table["min_ess_bulk"].idxmin(), ["min_ess_bulk", "min_ess_at"]]
    if ess == 0:
        return [f"Some draws of {ess_at} are not finite numbers. Fit again with another seed."]
    problems = []
    above = table["above_1.01"].sum() / table["parameters"].sum()
    if rhat > MAX_RHAT:
        problems.append(
            f"The chains disagree: R-hat is {rhat:.3f} for {rhat_at}, and should be at most "
            f"{MAX_RHAT}. Raise tune= and draws=; if that does not help, the data may not "
            "support this many dimensions."
        )
    elif ess > STRICT_ESS and above > 0.01:
        problems.append(
            f"The chains disagree slightly: R-hat is above {STRICT_RHAT} for {above:.1%} of the "
            "parameters, which is too many for so long a run. Raise tune=."
        )
    if ess < MIN_ESS:
        enough = int(np.ceil(per_chain * min(1.5 * MIN_ESS / ess, 10) / 100)) * 100
        problems.append(
            f"The draws are too few: those of {ess_at} are worth {min(round(ess), MIN_ESS - 1)} "
            f"independent ones, and {MIN_ESS} are needed. Try draws={enough}."
        )
    if divergences > MAX_DIVERGING * n_draws:
        problems.append(
            f"{divergences} of {n_draws} draws diverged, so the sampler may have missed part of "
            "the posterior. Pass target_accept=0.99, or drop dimensions or options that the data "
            "say little about."
        )
    return problems
