"""The groups' prior means: a common level, which may trend, and the effects of predictors."""

import numpy as np

from modgirt.density import field
from modgirt.density.field import Dynamics, by_period
from modgirt.density.frame import HOLD
from modgirt.density.guess import Guess
from modgirt.density.tape import Links, Node, Tape, positions
from modgirt.kernel.compiling import Floats, Ints
from modgirt.specification import Specification


def _design(spec: Specification, slots: dict[str, int]) -> tuple[Floats, Ints, int]:
    """The design with the level first, its columns' slots, and how many of them evolve."""
    survey, predictors = spec.survey, spec.predictors
    level = np.ones((survey.n_periods, len(survey.groups), 1))
    first, step = [slots["flat"]], [slots.get("trend_sd", slots["one"])]
    if predictors is None:
        return level, np.array([first, step]), 0
    first += [slots.get(f"effect_sd {batch}", slots["coefficient"]) for batch in predictors.batch]
    step += [slots.get("coefficient_step_sd", slots["one"])] * len(predictors.batch)
    n_evolving = len(first) if "coefficient_step_sd" in slots else int("trend_sd" in slots)
    return np.concatenate([level, predictors.matrix], axis=-1), np.array([first, step]), n_evolving


def build(
    tape: Tape,
    spec: Specification,
    guess: Guess,
    information: Floats,
    slots: dict[str, int],
    dynamics: Dynamics,
) -> tuple[Node, Floats]:
    """Add the means to the ideal points. Returns the effects' node whose first series is the
    common level, and the means at the guess.

    ``information`` is about the ideal points. The groups' own variation dilutes it.
    """
    design, slot, n_evolving = _design(spec, slots)
    n_periods, n_groups, _ = design.shape
    n_dims = spec.n_dims
    points = tape.node("ideal_point", np.zeros((n_periods * n_dims, n_groups)))
    target, mean = by_period(positions(points), n_dims), np.zeros((n_periods, n_groups, n_dims))
    for name, columns in [("evolving", slice(n_evolving)), ("constant", slice(n_evolving, None))]:
        x = design[..., columns]
        if name == "evolving":
            squares, direct, noise = x**2, information, tape.nodes["innovation_cov"][0]
        else:
            squares, direct = np.mean(x**2, axis=0)[None], information.sum(axis=0)[None]
            noise = dynamics.first[0]
        diluted = np.linalg.solve(np.eye(n_dims) + direct @ noise, direct)
        known = np.einsum("tgj,tgde->tjde", squares, diluted)
        if columns.start in (None, 0):
            known[0, :1] += np.diag(np.where(np.arange(n_dims) < guess.strong, 1.0, HOLD))
        effect = field.build(tape, name, guess, known, slot[:, columns], dynamics)
        source = by_period(positions(effect), n_dims)
        period, group, column = np.nonzero(x)
        weight = x[period, group, column][:, None]
        links = Links.of((target[period, group], source[period % len(source), column], weight))
        tape.link(links, effect, points)
        mean += x @ by_period(guess.value(name, *effect.shape[1:]), n_dims)
    return tape.nodes["evolving" if n_evolving else "constant"], mean
