"""The hierarchical model for group means."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from modgirt.graph.labels import record_by_period
from modgirt.specification import Predictors, Specification


def expected_ideal_points(
    spec: Specification, predictors: Predictors, root: TensorVariable
) -> TensorVariable:
    """``period_effect_t + x_gt' gamma_t``, by (period, group, dimension).

    Every effect has the residuals' correlation, whose Cholesky factor is ``root``.
    """
    trend = pt.zeros((1, spec.n_dims))
    if spec.survey.n_periods > 1:
        trend_sd = pm.HalfCauchy("trend_sd", spec.priors.trend_scale)
        steps = trend_sd * pm.Normal("period_effect_raw", dims=("step", "dimension")) @ root.T
        trend = pt.concatenate([trend, steps.cumsum(axis=0)])
    expected = record_by_period("period_effect", trend, ("dimension",))[:, None]
    if predictors.names:
        expected += pt.as_tensor(predictors.matrix) @ _coefficients(spec, predictors, root)
    return expected


def _coefficients(
    spec: Specification, predictors: Predictors, root: TensorVariable
) -> TensorVariable:
    """gamma, per standard deviation of a fixed predictor. It is recorded per unit."""
    model, priors, dims = pm.modelcontext(None), spec.priors, ("predictor", "dimension")
    model.add_coord("predictor", predictors.names)
    # A fixed predictor has batch -1, so its standard deviation goes last.
    sd = pt.as_tensor([float(priors.coefficient)], dtype="float64")
    if predictors.batches:
        model.add_coord("effect", predictors.batches)
        sd = pt.concatenate([pm.HalfCauchy("effect_sd", priors.effect_scale, dims="effect"), sd])
    gamma = (sd[predictors.batch, None] * pm.Normal("coefficient_raw", dims=dims)) @ root.T
    if predictors.evolving:
        step_sd = pm.HalfCauchy("coefficient_step_sd", priors.trend_scale)
        steps = step_sd * pm.Normal("coefficient_step_raw", dims=("step", *dims)) @ root.T
        gamma = pt.concatenate([gamma[None], steps]).cumsum(axis=0)
    per_unit = gamma / predictors.scale[:, None]
    pm.Deterministic("coefficient", per_unit, dims=("period",) * predictors.evolving + dims)
    return gamma
