"""Assemble a model's components into a target for the samplers."""

import numpy as np

from modgirt.density import (
    bias,
    cells,
    covariance,
    drift,
    field,
    frame,
    hierarchy,
    items,
    layer,
    scalars,
)
from modgirt.density.coordinates import Placement, Whitening
from modgirt.density.guess import Guess
from modgirt.density.passes import Core, log_density
from modgirt.density.tape import Tape, flat
from modgirt.density.variables import read_variables
from modgirt.kernel.compiling import Floats, entry
from modgirt.specification import Specification


def _capacity(spec: Specification) -> int:
    """More than the tape will need."""
    survey, n_dims = spec.survey, spec.n_dims
    n_series = len(survey.groups) + len(survey.items) + 1
    n_series += 0 if spec.predictors is None else len(spec.predictors.names)
    by_cell = len(survey.cell_item) * (1 + len(spec.item_bias))
    by_group = len(survey.groups) * len(spec.spread)
    by_series = n_series * (survey.n_periods + 1) * n_dims
    return 20 * (by_series + by_cell + by_group + int(survey.n_answers.sum()) + n_dims**2 + 20)


def _point_information(spec: Specification, guess: Guess) -> Floats:
    """The cells' information about each (period, group)'s position."""
    survey, loading = spec.survey, guess.strong_loading[spec.survey.cell_item]
    shape = (survey.n_periods, len(survey.groups))
    point = np.ravel_multi_index((survey.cell_period, survey.cell_group), shape)
    weighted = guess.information[0, 0] * loading.T
    sums = [np.bincount(point, a * b, np.prod(shape)) for a in weighted for b in loading.T]
    return np.stack(sums, axis=-1).reshape(*shape, spec.n_dims, spec.n_dims)


class Posterior:
    """The posterior of a group model, in the coordinates that a guess and a whitening set."""

    def __init__(self, spec: Specification, guess: Guess, whitening: Whitening | None = None):
        survey = spec.survey
        self.spec, self.tape = spec, Tape(_capacity(spec))
        tape = self.tape
        numbers, self.slots = scalars.build(tape, spec, guess)
        residual = covariance.build(tape, "residual_cov", guess, not spec.whitened)
        innovation = covariance.build(tape, "innovation_cov", guess, survey.n_periods > 1)
        raw_within = covariance.build(tape, "raw_within", guess, guess.within is None)
        item_part = items.build(tape, spec, guess)
        unit, no_lag = tape.node("unit", [[1.0]]), tape.node("no_lag", [1.0])

        overlap = survey.pairs.overlap if spec.layered and survey.pairs is not None else None
        direct = _point_information(spec, guess)
        information = direct if overlap is None else layer.blurred(direct, overlap, guess)
        effects = mean = None
        if not spec.whitened:
            dynamics = field.Dynamics(residual.value, residual.value, no_lag, numbers.log_sd)
            effects, mean = hierarchy.build(tape, spec, guess, information, self.slots, dynamics)
        dynamics = field.Dynamics(residual.value, innovation.value, numbers.lag, numbers.log_sd)
        ones = np.full((2, len(survey.groups)), self.slots["one"])
        groups = field.build(tape, "ideal_point", guess, information, ones, dynamics, mean)
        points = seen = groups.value
        if effects is not None:
            points = next(part.field.value for part in effects if part.field.value.size)

        sample_means, self.noise_links = None, []
        if overlap is not None:
            sample_means, links = layer.build(tape, guess, groups.value, direct, overlap)
            seen, self.noise_links = sample_means.sample, [links]
        cell_part = cells.build(
            tape, spec, seen, guess.communality, self.slots.get("dispersion", -1)
        )
        dynamics = field.Dynamics(unit, unit, no_lag, numbers.log_sd)
        self.bias = self.drift = None
        if spec.item_bias or spec.spread:
            self.bias = bias.build(tape, spec, guess, self.slots, dynamics)
        if spec.item_drift:
            self.drift = drift.build(tape, spec, guess, self.slots, dynamics)
        frame_part = frame.build(tape, spec, guess.strong, points, residual.value)
        within = items.build_within(tape, guess, raw_within.value)

        self.size = len(tape.value_at)
        self.whitening = whitening or Whitening.identity(self.size)
        priors = spec.priors
        self.core = Core(
            Placement(
                tape.buffer,
                tape.buffer.copy(),
                tape.value_at.astype(np.uint32),
                tape.gradient_at.astype(np.uint32),
                np.zeros((2, self.size)),
                np.zeros(2 * self.size),
            ),
            numbers,
            residual,
            innovation,
            raw_within,
            within,
            item_part,
            groups,
            flat(groups.value),
            unit,
            no_lag,
            frame_part,
            cell_part,
            np.array(
                [
                    *(priors.within_scale, priors.within_lkj),
                    *(priors.innovation_scale, priors.innovation_lkj),
                ],
                dtype=float,
            ),
        )
        self._parts = (self.core, sample_means, effects, self.bias, self.drift)
        self._call = entry(log_density, np.zeros(1), np.zeros(1), self.whitening, *self._parts)

    def evaluate(self, y: Floats) -> tuple[float, Floats]:
        gradient = np.empty(self.size)
        return self._call(y, gradient, self.whitening, *self._parts), gradient

    def expand(self, y: Floats) -> dict[str, Floats]:
        self._call(y, np.empty(0), self.whitening, *self._parts)
        return read_variables(self.spec, self.tape, self.slots)

    def values(self, y: Floats) -> dict[str, Floats]:
        """Every node's value at a position."""
        self.evaluate(y)
        return {name: node[0].copy() for name, node in self.tape.nodes.items()}
