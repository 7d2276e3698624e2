"""From a specification to an identified fit: pilot, sampling, labels, identification, verdict."""

import warnings
from functools import partial
from typing import Any

import xarray as xr
from threadpoolctl import threadpool_limits

from modgirt.errors import ModgirtError, ModgirtWarning
from modgirt.identification.identify import identify as identified
from modgirt.identification.unidentified import unidentified
from modgirt.results.convergence import warn_if_unconverged
from modgirt.results.tree import assemble
from modgirt.sampling import Progress, Settings, draw
from modgirt.sampling.recorder import forecast
from modgirt.specification import Specification


def fit(
    specification: Specification, *, progressbar: bool = True, identify: bool = True, **options: Any
) -> xr.DataTree:
    """Fit a group model. The options are those of `Model.fit`."""
    settings, progress = Settings.choose(**options), Progress(progressbar)
    forecast(specification.values_a_draw, settings)
    tree = _sample(specification, settings, progress)
    if not identify:
        return unidentified(tree, "first" if specification.whitened else "pooled", settings.seed)
    progress.stage("Identifying the draws and checking convergence.")
    try:
        tree = identified(tree)
    except (ModgirtError, MemoryError) as error:
        message = f"The draws are returned as sampled, because identifying them failed. {error}"
        warnings.warn(message, ModgirtWarning, stacklevel=3)
        return tree
    warn_if_unconverged(tree)
    return tree


def _sample(specification: Specification, settings: Settings, progress: Progress) -> xr.DataTree:
    with progress.waiting("Finding the posterior. A new kind of model is first compiled, once."):
        from modgirt.density.posterior import Posterior
        from modgirt.density.variables import unstandardised
        from modgirt.pilot.refine import refine
        from modgirt.pilot.start import first_guess

        # The matrices are small, so threads would only compete, and make sums irreproducible.
        with threadpool_limits(1):
            guess, whitening = refine(specification, first_guess(specification))
    with threadpool_limits(1):
        make_target = partial(Posterior, specification, guess, whitening)
        draws, statistics, run = draw(make_target, settings, progress)
    draws |= unstandardised(specification, draws)
    if specification.layered:
        draws["communality"] = guess.communality
    return assemble(specification, draws, statistics, run)
