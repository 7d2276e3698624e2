"""nutpie's NUTS, with each chain on a thread of its own."""

import ctypes
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import nutpie
from numpy.typing import NDArray
from nutpie.compiled_pyfunc import from_pyfunc

from modgirt.sampling.progress import Progress
from modgirt.sampling.recorder import Recorder
from modgirt.sampling.settings import Settings
from modgirt.sampling.target import Target, dispersed_start

_STATISTICS = {
    "lp": "logp",
    "diverging": "diverging",
    "energy": "energy",
    "n_steps": "n_steps",
    "tree_depth": "depth",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
    "reached_max_treedepth": "maxdepth_reached",
}


def sample(
    make_target: Callable[[], Target], settings: Settings, recorder: Recorder, progress: Progress
) -> dict[str, NDArray[Any]]:
    """Fill the recorder, and return the sampler's statistics by (chain, draw)."""
    size = make_target().size

    # nutpie does not tell a callback its chain, so each takes a slot and reports it in the trace.
    slots = count()

    def take_slot() -> int:
        # Python builds and frees a state for a foreign thread at every call into it, which takes
        # as long as a small gradient. One unmatched Ensure keeps the state for the thread's life.
        ctypes.pythonapi.PyGILState_Ensure()
        return next(slots)

    def make_expand(*_: int) -> Callable[..., dict[str, NDArray[Any]]]:
        target, slot = make_target(), cache(take_slot)

        def expand(y: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
            recorder.record(slot(), target, y)
            return {"slot": np.array(slot(), dtype=float)}

        return expand

    compiled = from_pyfunc(
        size,
        lambda: make_target().evaluate,
        make_expand,
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[()],
        expanded_names=["slot"],
        make_initial_point_fn=lambda seed: dispersed_start(size, seed),
    )
    running = nutpie.sample(
        compiled,
        draws=settings.draws,
        tune=settings.tune,
        chains=settings.chains,
        cores=min(settings.cores, settings.chains),
        seed=settings.seed,
        target_accept=settings.target_accept,
        progress_bar=False,
        return_raw_trace=True,
        blocking=False,
    )
    try:
        while True:
            try:
                reported, chains = running.wait(timeout=0.25).get_arrow_trace()
                break
            except TimeoutError:
                progress.bar(recorder.done, recorder.total)
    except KeyboardInterrupt:
        running.cancel()
        raise
    order = [int(chain.column("slot")[0].as_py()) for chain in reported]
    for values in recorder.draws.values():
        values[:] = values[order]
    return {
        name: np.array([chain.column(theirs).to_numpy()[-settings.draws :] for chain in chains])
        for name, theirs in _STATISTICS.items()
    }
