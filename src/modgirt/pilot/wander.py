"""A short, rough Hamiltonian run, to find the posterior's mass where its mode misleads."""

import numpy as np

from modgirt.kernel.compiling import Floats
from modgirt.sampling.target import Target

_TRAJECTORIES, _DISCARDED, _STEPS = 36, 12, 60


def wander(target: Target) -> Floats:
    """Positions that are roughly draws from the target. They set coordinates and nothing else."""
    random, step = np.random.default_rng(0), 0.1
    y, (value, slope) = np.zeros(target.size), target.evaluate(np.zeros(target.size))
    positions = []
    for _ in range(_TRAJECTORIES):
        momentum = random.standard_normal(target.size)
        energy, trial, trial_slope = momentum @ momentum / 2 - value, y.copy(), slope
        with np.errstate(all="ignore"):
            # A fixed length could match the period of every well-whitened direction.
            for _ in range(random.integers(_STEPS // 2, 3 * _STEPS // 2)):
                momentum += step / 2 * trial_slope
                trial += step * momentum
                trial_value, trial_slope = target.evaluate(trial)
                momentum += step / 2 * trial_slope
            error = abs(momentum @ momentum / 2 - trial_value - energy)
        # Only an unstable trajectory is refused: a small bias does no harm here.
        if error < 2:
            y, value, slope, step = trial, trial_value, trial_slope, step * 1.1
        else:
            step *= 0.7
        positions.append(y)
    return np.array(positions[_DISCARDED:])
