"""The dimensions of the graph."""

from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from modgirt.specification import Specification

SQUARE = ("dimension", "dimension_2")


def coordinates(spec: Specification) -> dict[str, Any]:
    """The labels that every model has. A ``step`` is named by the period that it leads to."""
    survey = spec.survey
    coords = {
        "group": survey.groups.index,
        "item": [item.name for item in survey.items],
        "cut": [f"{item.name} > {answer}" for item in survey.items for answer in item.answers[:-1]],
        "cell": np.arange(len(survey.counts)),
        "answer": 1 + np.arange(survey.counts.shape[1]),
        **dict.fromkeys(SQUARE, spec.dimensions),
    }
    if survey.periods is not None:
        coords["period"] = survey.periods
    if survey.periods is not None and survey.n_periods > 1:
        coords["step"] = survey.periods[1:]
    return coords


def record_by_period(name: str, value: TensorVariable, dims: tuple[str, ...]) -> TensorVariable:
    """Name a value whose first axis is the period. A static model shows it without that axis."""
    if "period" in pm.modelcontext(None).coords:
        return pm.Deterministic(name, value, dims=("period", *dims))
    return pm.Deterministic(name, value[0], dims=dims)[None]
