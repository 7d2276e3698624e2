"""Assemble a model's components into a target for the samplers."""

import numpy as np

from modgirt.density import (
    bias,
    cells,
    coordinates,
    covariance,
    drift,
    field,
    following,
    frame,
    hierarchy,
    items,
    layer,
    noise,
    scalars,
    spread,
)
from modgirt.density.coordinates import Whitening
from modgirt.density.effects import Effect
from modgirt.density.guess import Guess
from modgirt.density.tape import Node, Tape
from modgirt.density.variables import read_variables
from modgirt.kernel.compiling import Floats
from modgirt.kernel.program import Program
from modgirt.specification import Specification


def _capacity(spec: Specification) -> int:
    """More than the tape will need."""
    survey, n_dims = spec.survey, spec.n_dims
    n_series = len(survey.groups) + len(survey.items) + 1
    n_series += 0 if spec.predictors is None else len(spec.predictors.names)
    by_cell = len(survey.cell_item) * (1 + 2 * (len(spec.item_bias) + spec.cell_noise))
    by_group = len(survey.groups) * len(spec.spread)
    by_series = n_series * (survey.n_periods + 1) * n_dims
    return 20 * (by_series + by_cell + by_group + int(survey.n_answers.sum()) + n_dims**2 + 20)


def _point_information(spec: Specification, guess: Guess, loading: Floats) -> Floats:
    """The cells' information about each (period, group)'s position."""
    survey, loading = spec.survey, loading[spec.survey.cell_item]
    shape = (survey.n_periods, len(survey.groups))
    point = np.ravel_multi_index((survey.cell_period, survey.cell_group), shape)
    weighted = guess.information[0, 0] * loading.T
    sums = [np.bincount(point, a * b, np.prod(shape)) for a in weighted for b in loading.T]
    return np.stack(sums, axis=-1).reshape(*shape, spec.n_dims, spec.n_dims)


class Posterior:
    """The posterior of a group model, in the coordinates that a guess and a whitening set."""

    def __init__(self, spec: Specification, guess: Guess, whitening: Whitening | None = None):
        self.spec, self.tape = spec, Tape(_capacity(spec))
        tape, priors, dynamic = self.tape, spec.priors, spec.survey.n_periods > 1
        self.slots = scalars.build(tape, spec, guess)
        cell_noise, guess = noise.plan(tape, spec, guess, self.slots)
        self.items, within = items.build(tape, spec, guess), None
        if not spec.layered:
            raw = covariance.build(tape, "raw_within", guess, True)
            within = items.build_within(tape, guess, self.items, raw)
        first = covariance.build(tape, "residual_cov", guess, not spec.whitened)
        innovation = covariance.build(tape, "innovation_cov", guess, dynamic)
        self.biases, diluted = bias.plan(tape, spec, guess, self.slots)
        levels, seen = self._build_groups(guess, first, innovation)
        dispersion = self.slots.get("dispersion", -1)
        self.cells = cells.build(tape, spec, seen, guess.communality, dispersion)
        self._build_item_effects(guess, diluted, cell_noise)

        prior_frame = frame.build(tape, spec, guess.strong, levels, first)
        tape.record(items.prior, None, self.items, prior_frame)
        if within is not None:
            constants = float(priors.within_scale), float(priors.within_lkj)
            tape.record(frame.covariance_prior, None, prior_frame, within, *constants)
        if dynamic:
            constants = float(priors.innovation_scale), float(priors.innovation_lkj)
            tape.record(frame.covariance_prior, None, prior_frame, innovation, *constants)

        self.size, self._base = len(tape.value_at), tape.buffer.copy()
        self._y, self._gradient = np.zeros(self.size), np.zeros(self.size)
        self.whiten(whitening or Whitening.identity(self.size))

    def _build_groups(self, guess: Guess, first: Node, innovation: Node) -> tuple[Node, Node]:
        """Returns the node that sets the priors' origin, and the points that the cells see."""
        spec, tape, pairs = self.spec, self.tape, self.spec.survey.pairs
        log_sd, no_lag = tape.nodes["log_sd"], tape.node("no_lag", [1.0])
        overlap = pairs.overlap if spec.layered and pairs is not None else None
        loading, inform = guess.strong_loading, None
        if spec.item_bias and overlap is None:
            loading = guess.values["loading"]
            inform = following.build(tape, spec, guess, self.biases[-1])
        direct = _point_information(spec, guess, loading)
        information = direct if overlap is None else layer.blurred(direct, overlap, guess)
        levels = mean = None
        if not spec.whitened:
            dynamics = field.Dynamics(first, first, no_lag, log_sd)
            levels, mean = hierarchy.build(tape, spec, guess, information, self.slots, dynamics)
        dynamics = field.Dynamics(first, innovation, tape.nodes["lag"], log_sd)
        ones = np.full((2, len(spec.survey.groups)), self.slots["one"])
        name = "ideal_point"
        points = field.build(tape, name, guess, information, ones, dynamics, mean, inform)
        seen, self.noise_links = points, []
        if overlap is not None:
            seen, links = layer.build(tape, guess, points, direct, overlap)
            self.noise_links.append(links)
        return points if levels is None else levels, seen

    def _build_item_effects(self, guess: Guess, diluted: Guess, cell_noise: list[Effect]) -> None:
        spec, tape = self.spec, self.tape
        unit = tape.node("unit", [[1.0]])
        dynamics = field.Dynamics(unit, unit, tape.nodes["no_lag"], tape.nodes["log_sd"])
        if spec.item_drift:
            drift.build(tape, spec, guess, self.slots, dynamics)
        spread.build(tape, spec, guess, diluted.information[1, 1], self.slots, dynamics)
        for variable in self.biases:
            bias.build(tape, spec, guess, variable, dynamics)
        for effect in cell_noise:
            noise.build(tape, spec, guess, effect, dynamics)

    def whiten(self, whitening: Whitening) -> None:
        """Change the map from the sampler's position to the parameters."""
        self.whitening, tape = whitening, self.tape
        placing, collecting = coordinates.steps(
            whitening, tape, self._base, self._y, self._gradient
        )
        forward = [*placing, *tape.forward]
        self._forward = Program(forward)
        self._whole = Program(
            [*forward, (cells.likelihood, self.cells), *tape.backward, *collecting]
        )

    def evaluate(self, y: Floats) -> tuple[float, Floats]:
        self._y[:] = y
        return self._whole(), self._gradient.copy()

    def expand(self, y: Floats) -> dict[str, Floats]:
        self._y[:] = y
        self._forward()
        return read_variables(self.spec, self.tape, self.slots)

    def values(self, y: Floats) -> dict[str, Floats]:
        """Every node's value at a position."""
        self.evaluate(y)
        return {name: node[0].copy() for name, node in self.tape.nodes.items()}
