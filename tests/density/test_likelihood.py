"""The compiled density against the plain model and against finite differences."""

import numpy as np
import pytensor
import pytest
from baseline import plain_model
from harness import PAPER
from options import OPTIONS, SMALL

import modgirt
from modgirt.density import cells
from modgirt.density.field import by_period, rows
from modgirt.density.posterior import Posterior
from modgirt.kernel.program import Program
from modgirt.pilot.refine import refine
from modgirt.pilot.start import first_guess


@pytest.mark.parametrize("n_dims", [1, 2, 4])
def test_the_likelihood_and_its_gradient_are_the_plain_models(n_dims):
    spec = modgirt.simulate(**SMALL, n_dims=n_dims, periods=3, seed=1).model(PAPER).specification
    spec.survey.counts[:] *= 0.37
    plain, random = plain_model(spec), np.random.default_rng(1)
    point = {k: v + random.normal(0, 0.4, v.shape) for k, v in plain.initial_point().items()}
    shown = [plain[name] for name in ("log_likelihood", "ideal_point", "loading", "cutpoint")]
    likelihood, *inner = plain.replace_rvs_by_values(shown)

    def evaluate(outputs):
        return plain.compile_fn(outputs, inputs=plain.value_vars, mode="FAST_COMPILE")(point)

    expected, theta, loading, cuts = evaluate([likelihood, *inner])
    posterior = Posterior(spec, first_guess(spec))
    nodes = posterior.tape.nodes
    nodes["ideal_point"][0], nodes["loading"][0], nodes["cutpoint"][0] = rows(theta), loading, cuts
    assert Program([(cells.likelihood, posterior.cells)])() == pytest.approx(expected, abs=1e-8)

    # The chain rule carries the kernel's derivatives to the plain model's own parameters.
    slopes = by_period(nodes["ideal_point"][1], n_dims), nodes["loading"][1], nodes["cutpoint"][1]
    ours = sum((value * slope).sum() for value, slope in zip(inner, slopes, strict=True))
    for slope in evaluate(pytensor.grad(ours - likelihood, plain.value_vars)):
        np.testing.assert_allclose(slope, 0, atol=1e-8)


@pytest.mark.parametrize("name", OPTIONS)
def test_the_gradient_is_the_slope_of_the_density(name):
    spec = modgirt.simulate(**SMALL | OPTIONS[name], seed=1).model().specification
    posterior = Posterior(spec, *refine(spec, first_guess(spec)))
    y = np.random.default_rng(1).normal(0, 0.5, posterior.size)
    differences = [
        (posterior.evaluate(y + step)[0] - posterior.evaluate(y - step)[0]) / 2e-5
        for step in 1e-5 * np.eye(len(y))
    ]
    np.testing.assert_allclose(posterior.evaluate(y)[1], differences, rtol=1e-5, atol=1e-4)
