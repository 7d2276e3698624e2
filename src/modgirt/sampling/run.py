"""Run the chosen sampler, or draw from the normal approximation."""

from collections.abc import Callable
from dataclasses import asdict
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modgirt.sampling.progress import Progress
from modgirt.sampling.recorder import Recorder
from modgirt.sampling.settings import Settings
from modgirt.sampling.target import Target

Arrays = dict[str, NDArray[Any]]


def draw(
    make_target: Callable[[], Target], settings: Settings, progress: Progress
) -> tuple[Arrays, Arrays, dict[str, Any]]:
    """Draws and sampler statistics by (chain, draw, ...), and a record of the run.

    ``make_target`` must pickle, because PyMC's chains run in other processes. Ctrl-C raises
    KeyboardInterrupt, so a partial run is never returned.
    """
    target, exact = make_target(), settings.method == "nuts"
    recorder = Recorder(target, settings, warm_up=settings.tune if exact else 0)
    megabytes = sum(values.nbytes for values in recorder.draws.values()) / 1e6
    storage = f"The draws will take {megabytes:,.0f} MB."
    statistics: Arrays = {}
    if exact:
        progress.stage(f"Sampling {settings.chains} chains with {settings.sampler}. {storage}")
        sampler = import_module(f"modgirt.sampling.with_{settings.sampler}")
        statistics = sampler.sample(make_target, settings, recorder, progress)
        if settings.thin > 1:
            statistics["n_diverging"] = statistics["diverging"]
        statistics = {name: _thinned(name, values, settings) for name, values in statistics.items()}
    else:
        progress.stage(f"Drawing from a normal approximation, without NUTS. {storage}")
        random = np.random.default_rng(settings.seed)
        for chain in np.repeat(range(settings.chains), settings.draws):
            recorder.record(chain, target, random.standard_normal(target.size))
    progress.bar(recorder.done, recorder.total)
    return recorder.draws, statistics, {**asdict(settings), "seconds": progress.seconds}


def _thinned(name: str, values: NDArray[Any], settings: Settings) -> NDArray[Any]:
    """A kept draw's statistic. It inherits the failures of the draws dropped before it."""
    runs = values[:, : settings.kept * settings.thin].reshape(len(values), -1, settings.thin)
    if name == "n_diverging":
        return runs.sum(axis=-1)
    if name in ("diverging", "reached_max_treedepth"):
        return runs.any(axis=-1)
    return runs[..., -1].astype(int if name in ("n_steps", "tree_depth") else float)
