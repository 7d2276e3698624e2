"""Run many fits, here or on an executor, and judge whether each converged."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.sampling.settings import Settings


def fit_settings(given: Mapping[str, Any] | None, executor: Executor | None) -> dict[str, Any]:
    """The options of every fit, checked before the first one starts."""
    if executor is not None and not hasattr(executor, "submit"):
        raise ModgirtError(
            f"executor= takes a concurrent.futures executor, not {executor!r}. "
            "For several processes, pass concurrent.futures.ProcessPoolExecutor()."
        )
    options = dict(given or {})
    valid = [field.name for field in fields(Settings) if field.name != "seed"] + ["progressbar"]
    if "seed" in options:
        raise ModgirtError("Give seed= beside fit_options=, not in it: each fit gets its own.")
    for name in options:
        if name not in valid:
            raise unknown("fit option", name, valid)
    Settings.choose(**{name: options[name] for name in options if name != "progressbar"})
    # An executor's workers share the machine, and have nobody to show progress to.
    return options if executor is None else {"cores": 1, "progressbar": False} | options


def check_probability(ci_prob: float) -> None:
    if not isinstance(ci_prob, Real) or not 0 < ci_prob < 1:
        raise ModgirtError(f"ci_prob must be between 0 and 1, such as 0.8, not {ci_prob!r}.")


def seeds(seed: int | None, count: int) -> list[int]:
    """A seed for each job, so that results do not depend on where or when it runs."""
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise ModgirtError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return np.random.default_rng(seed).integers(2**31, size=count).tolist()


def run_all[T](
    function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], executor: Executor | None
) -> list[T]:
    """Each job's result, in order. A failure or Ctrl-C cancels the jobs that have not begun."""
    if executor is None:
        return [function(*job) for job in jobs]
    futures = [executor.submit(function, *job) for job in jobs]
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def verdict(idata: Any) -> dict[str, Any]:
    """The convergence of an identified fit, as a row of a table."""
    from modgirt.results.convergence import convergence

    judged = convergence(idata)
    names = ("converged", "max_rhat", "min_ess", "divergences")
    return {name: getattr(judged, name) for name in names}


def warn_of_unconverged(converged: Mapping[str, bool | None]) -> None:
    """One warning for all the fits, because a worker's own warnings never reach the user."""
    if failed := [name for name, value in converged.items() if value is not None and not value]:
        warnings.warn(
            f"{len(failed)} of {len(converged)} fits did not converge: {listing(failed)}. "
            "The result's `fits` table has their R-hat and ESS. Raise draws or tune in "
            "fit_options= before you report these scores.",
            ModgirtWarning,
            stacklevel=4,
        )
