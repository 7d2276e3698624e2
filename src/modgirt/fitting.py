"""From a specification to an identified fit: pilot, sampling, labels, identification, verdict."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil, inf
from typing import TYPE_CHECKING, Any

import xarray as xr
from threadpoolctl import threadpool_limits

from modgirt.errors import ModgirtError, ModgirtWarning
from modgirt.identification.identify import identify as identified
from modgirt.identification.unidentified import unidentified
from modgirt.results.convergence import MIN_ESS, Convergence, convergence, warn_if_unconverged
from modgirt.results.tree import assemble
from modgirt.sampling import Progress, Settings, draw
from modgirt.sampling.recorder import forecast
from modgirt.specification import Specification

if TYPE_CHECKING:
    from modgirt.density.guess import Guess

# A run is repeated only if its gradients times its terms come to less: about 15 s of one core.
# Counting work and not seconds keeps a seed's fit the same however busy the machine is.
_CHEAP = 3.5e9
_LONGEST = 12
_LENGTH = ("draws", "tune", "target_accept")


def fit(
    specification: Specification, *, progressbar: bool = True, identify: bool = True, **options: Any
) -> xr.DataTree:
    """Fit a group model. The options are those of `Model.fit`."""
    settings, progress = Settings.choose(**options), Progress(progressbar)
    forecast(specification.values_a_draw, settings)
    sample, guess = _sampler(specification, progress)
    if settings.method == "approximate" and not guess.settled:
        raise ModgirtError(
            "The middle of the posterior was not found, so an approximation around it would be "
            "wrong. Check that no prior contradicts the data, or use method='nuts'."
        )
    if options.get("target_accept") is None:
        settings = replace(settings, target_accept=_target_accept(specification, guess))
    tree = sample(settings)
    length_chosen = any(options.get(name) is not None for name in _LENGTH)
    work = _work(specification, tree) if settings.method == "nuts" else inf
    may_repeat = not length_chosen and work < _CHEAP
    result, verdict = _judged(tree, progress) if identify or may_repeat else (tree, None)
    if may_repeat and verdict is not None and verdict.problems:
        progress.stage("That run has not converged. Making a longer and more careful one.")
        tree = sample(_more_careful(settings, verdict, work))
        result, verdict = _judged(tree, progress) if identify else (tree, None)
    if not identify:
        return unidentified(tree, "first" if specification.whitened else "pooled", settings.seed)
    if verdict is not None:
        warn_if_unconverged(verdict)
    return result


def _judged(tree: xr.DataTree, progress: Progress) -> tuple[xr.DataTree, Convergence | None]:
    """The identified fit and its convergence, or the draws as they are if identifying fails."""
    progress.stage("Identifying the draws and checking convergence.")
    try:
        result = identified(tree)
    except (ModgirtError, MemoryError) as error:
        message = f"The draws are returned as sampled, because identifying them failed. {error}"
        warnings.warn(message, ModgirtWarning, stacklevel=4)
        return tree, None
    return result, convergence(result)


def _sampler(
    specification: Specification, progress: Progress
) -> tuple[Callable[[Settings], xr.DataTree], Guess]:
    """Run the pilot. Returns a function that samples, and what the pilot found."""
    with progress.waiting("Finding the posterior. A new kind of model is first compiled, once."):
        from modgirt.density.posterior import Posterior
        from modgirt.density.variables import unstandardised
        from modgirt.pilot.refine import refine
        from modgirt.pilot.start import first_guess

        # The matrices are small, so threads would only compete, and make sums irreproducible.
        with threadpool_limits(1):
            guess, whitening = refine(specification, first_guess(specification))

    def sample(settings: Settings) -> xr.DataTree:
        with threadpool_limits(1):
            make_target = partial(Posterior, specification, guess, whitening)
            draws, statistics, run = draw(make_target, settings, progress)
        draws |= unstandardised(specification, draws)
        if specification.layered:
            draws["communality"] = guess.communality
        return assemble(specification, draws, statistics, run)

    return sample, guess


def _target_accept(specification: Specification, guess: Guess) -> float:
    """The less the data say, the more the curvature varies, and the smaller steps must be."""
    loose = not specification.layered and guess.squashed.mean() > 0.75
    if loose or guess.strong < specification.n_dims:
        return 0.95
    return 0.9 if specification.survey.surveyed.sum() < 300 else 0.8


def _work(specification: Specification, tree: xr.DataTree) -> float:
    survey = specification.survey
    terms = survey.n_answers[survey.cell_item].sum() + 4 * specification.values_a_draw
    return float(tree["sample_stats"]["n_steps"].sum()) * float(terms)


def _more_careful(settings: Settings, verdict: Convergence, work: float) -> Settings:
    """More draws, thinned to the same number, and smaller steps if any diverged."""
    # A small ESS is itself measured loosely, so the aim is three times what is needed.
    wanted = ceil(3 * MIN_ESS / max(1, verdict.min_ess))
    times = max(3, min(wanted, _LONGEST, int(3 * _CHEAP / work)))
    shortfall = (1 - settings.target_accept) / (5 if verdict.divergences else 1)
    return replace(
        settings,
        draws=times * settings.draws,
        thin=times * settings.thin,
        tune=3 * settings.tune,
        target_accept=round(1 - shortfall, 3),
    )
