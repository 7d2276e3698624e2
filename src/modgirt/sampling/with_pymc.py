"""PyMC's own NUTS, with each chain in a process of its own."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt
from pytensor.compile import Mode
from pytensor.graph import Apply, Op

from modgirt.sampling.progress import Progress
from modgirt.sampling.recorder import Recorder
from modgirt.sampling.settings import Settings
from modgirt.sampling.target import Target, dispersed_start

_STATISTICS = {
    "lp": "model_logp",
    "diverging": "diverging",
    "energy": "energy",
    "n_steps": "tree_size",
    "tree_depth": "depth",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
    "reached_max_treedepth": "reached_max_treedepth",
}
# The coordinates are already whitened, which counts for as much as this many draws.
_METRIC_WEIGHT = 50


class _LogDensity(Op):
    """A target's log density and gradient, as two outputs of one node."""

    def __init__(self, make_target: Callable[[], Target]) -> None:
        self.make_target = make_target

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process builds a target of its own: a copy would lose its views of one buffer.
        return type(self), (self.make_target,)

    @cached_property
    def target(self) -> Target:
        return self.make_target()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dscalar(), inputs[0].type()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        value, outputs[1][0] = self.target.evaluate(inputs[0])
        outputs[0][0] = np.asarray(value)

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Any) -> list[Any]:
        return [cotangents[0] * outputs[1]]


@contextmanager
def _quiet() -> Iterator[None]:
    """PyMC's log would describe the working coordinates, which mean nothing to a user."""
    log = logging.getLogger("pymc")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def sample(
    make_target: Callable[[], Target], settings: Settings, recorder: Recorder, progress: Progress
) -> dict[str, NDArray[Any]]:
    """Fill the recorder, and return the sampler's statistics by (chain, draw)."""
    density = _LogDensity(make_target)
    size = density.target.size
    statistics: list[list[dict[str, Any]]] = [[] for _ in range(settings.chains)]

    def record(trace: Any, draw: Any) -> None:
        recorder.record(draw.chain, density.target, draw.point["y"])
        if not draw.tuning:
            statistics[draw.chain].append(draw.stats[0])
        if recorder.done < recorder.total:
            progress.bar(recorder.done, recorder.total)

    seeds = np.random.SeedSequence(settings.seed).generate_state(settings.chains)
    # The graph is one compiled call, so compiling it again would gain nothing.
    uncompiled = {"mode": Mode(linker="py", optimizer="fast_compile")}
    with pm.Model(model=None), _quiet():
        y = pm.Flat("y", shape=size)
        pm.Potential("density", density.make_node(y).outputs[0])
        pm.Deterministic("first", y[0])  # Stored in place of y, which the recorder has seen.
        metric = QuadPotentialDiagAdapt(
            size, np.zeros(size), np.ones(size), _METRIC_WEIGHT, adaptation_window=settings.tune
        )
        step = pm.NUTS(
            potential=metric,
            target_accept=settings.target_accept,
            initial_point={"y": np.zeros(size)},
            compile_kwargs=uncompiled,
        )
        pm.sample(
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=min(settings.cores, settings.chains),
            random_seed=settings.seed,
            step=step,
            nuts_sampler="pymc",
            initvals=[{"y": dispersed_start(size, seed)} for seed in seeds],
            var_names=["first"],
            callback=record,
            progressbar=False,
            blas_cores=None,
            compute_convergence_checks=False,
            compile_kwargs=uncompiled,
        )
    if recorder.done < recorder.total:  # pm.sample swallows Ctrl-C.
        raise KeyboardInterrupt
    return {
        name: np.array([[draw[theirs] for draw in chain] for chain in statistics])
        for name, theirs in _STATISTICS.items()
    }
