"""Cells that stray from the model on their own, now and then by a long way."""

import pymc as pm
from pytensor.tensor import TensorVariable

from modgirt.specification import Specification


def cell_noise(spec: Specification) -> tuple[TensorVariable, TensorVariable]:
    """Each cell's shift and log scale."""

    def effect(name: str, sd_name: str) -> TensorVariable:
        sd = pm.HalfNormal(sd_name, spec.priors.cell_noise)
        raw = pm.StudentT(f"{name}_raw", nu=spec.priors.tails, dims="cell")
        return pm.Deterministic(name, sd * raw, dims="cell")

    return effect("cell_shift", "cell_shift_sd"), effect("cell_log_scale", "cell_scale_sd")
