"""The compiled density against the PyMC graph, on data so small that the priors matter."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pytensor.compile.mode import Mode
from scipy.special import logit

import modgirt
from modgirt.sem.density.layout import Layout
from modgirt.sem.density.pilot import find_coordinates
from modgirt.sem.density.start import rough_loadings, starting_point
from modgirt.sem.density.target import Posterior, Whitening

N = 14
INTERPRETED = Mode("py", "fast_compile")
EVERYTHING = """
    x =~ a1 + a2 + a3 + b1
    z =~ b1 + k*b2 + k*b3
    m =~ 0.8*c1 + c2 + c3
    y =~ d1 + d2 + d3
    m ~ p*x + age
    y ~ p*m + 0.3*z + x:m + z^2 + z:age
    m ~~ m; m ~~ z; x ~~ 0.2*y
    log_var(y) ~ age
"""
CASES = {
    "everything": (EVERYTHING, {"link": "probit", "weights": "w"}),
    "pooled": (
        "x =~ a1..a3; z =~ b1..b3; v =~ c1..c3; y =~ d1..d3; y ~ x + z + x:z",
        {"link": "logit", "hierarchical_loadings": True},
    ),
}


@cache
def model_of(case):
    random = np.random.default_rng(1)
    names = [f"{stem}{k}" for stem in "abcd" for k in (1, 2, 3)]
    data = pd.DataFrame(
        {name: random.permutation(np.arange(N) % (2 + q % 3)) for q, name in enumerate(names)}
    )
    data = data.mask(random.random(data.shape) < 0.08)
    data["age"], data["w"] = random.normal(size=N), random.uniform(0.5, 2, N)
    text, options = CASES[case]
    with warnings.catch_warnings(action="ignore", category=modgirt.ModgirtWarning):
        return modgirt.SEM(text, data, **options)


@cache
def graph_of(case):
    graph = model_of(case).pymc_model
    names = [variable.name for variable in graph.value_vars]
    function = graph.logp_dlogp_function(ravel_inputs=False, mode=INTERPRETED)
    function.set_extra_values({})
    return names, function


def graph_point(specification, layout, posterior):
    """The graph's unconstrained variables at the posterior's last point."""
    state, at, working = posterior.state, layout.at, posterior.working
    structure = specification.structure
    cuts = np.split(state.threshold, specification.first_cut[1:-1])
    point = {
        "path_free": state.free[at["path"]],
        "log_variance_free": state.free[at["log_variance"]],
        "threshold_ordered__": np.concatenate([[c[0], *np.log(np.diff(c))] for c in cuts]),
        "innovation": state.innovation.T,
        "partial_correlation_share_logodds__": logit((np.tanh(working[at["partial"]]) + 1) / 2),
    }
    loading = state.free[at["loading"]]
    if specification.hierarchical:
        mean, sd = working[at["hyper"]]
        point |= {"loading_mean_log__": mean, "loading_sd_log__": sd}
        point["loading_raw"] = (loading - np.exp(mean)) / np.exp(sd)
    else:
        first = np.isin(at["loading"], structure.loadings.slot[structure.markers])
        point |= {"loading_first_log__": np.log(loading[first]), "loading_free": loading[~first]}
    return {name: np.array(value) for name, value in point.items()}


def jacobian(function, y, step=1e-3):
    """By central differences of the sixth order."""
    weights = {1: 45 / 60, 2: -9 / 60, 3: 1 / 60}
    return np.column_stack(
        [
            sum(w * (function(y + k * e) - function(y - k * e)) for k, w in weights.items()) / step
            for e in step * np.eye(len(y))
        ]
    )


def in_graph(case, layout, posterior):
    """The map from the sampler's point to the graph's, and the graph's density and gradient."""
    specification, (names, function) = model_of(case).specification, graph_of(case)

    def values(y):
        posterior.expand(y)
        point = graph_point(specification, layout, posterior)
        return [point[name] for name in names]

    return lambda y: np.concatenate(values(y), axis=None), lambda y: function(values(y))


def test_value_and_gradient_match_the_graph():
    """With an empty frame, the coordinates differ from the graph's only by fixed maps."""
    specification = model_of("everything").specification
    layout = Layout(specification)
    centre, frame = starting_point(specification, layout, abs(rough_loadings(specification)))
    frame = frame._make(0 * part for part in frame)
    posterior = Posterior(layout, frame, Whitening.at(centre))
    point, density = in_graph("everything", layout, posterior)
    idle = np.concatenate([layout.at["log_scale"], layout.at["shift"]])
    table = specification.structure.loadings
    first = np.setdiff1d(table.slot[specification.structure.markers], [-1])
    gaps = []
    for y in np.random.default_rng(2).normal(0, 0.2, (2, layout.size)):
        y[idle], y[first] = 0, abs(y[first]) + 0.5
        value, gradient = posterior.evaluate(y)
        expected, slope = density(y)
        slope = slope @ jacobian(point, y)
        # The graph samples the logs of the first loadings.
        slope[first] -= 1 / (centre + y)[first]
        np.testing.assert_allclose(gradient, slope, rtol=1e-8, atol=1e-8)
        gaps.append(value - expected + np.log((centre + y)[first]).sum())
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-8)


@pytest.mark.parametrize("case", CASES)
def test_tuned_coordinates_leave_the_posterior_alone(case):
    """The tuned density is the graph's, times a numerical Jacobian and the spare normals."""
    specification = model_of(case).specification
    layout = Layout(specification)
    frame, whitening = find_coordinates(specification, layout)
    posterior = Posterior(layout, frame, whitening)
    point, density = in_graph(case, layout, posterior)
    idle = np.concatenate([layout.at["log_scale"], layout.at["shift"]])[frame.active.ravel() == 0]
    assert len(whitening.pins.factor) and len(whitening.stretch.factor)

    def spare(y):
        posterior.expand(y)
        for direction, factor in zip(*whitening.stretch, strict=True):
            y = y + (factor - 1) * (direction.astype(float) @ y) * direction.astype(float)
        return np.concatenate([whitening.pins.directions @ y, posterior.working[idle]])

    gaps = []
    for y in np.random.default_rng(3).normal(0, 0.05, (3, layout.size)):
        value, gradient = posterior.evaluate(y)
        volume = np.linalg.slogdet(jacobian(lambda y: np.r_[point(y), spare(y)], y))[1]
        gaps.append(value - density(y)[0] - volume + 0.5 * spare(y) @ spare(y))
        numerical = jacobian(lambda y: np.array([posterior.evaluate(y)[0]]), y)[0]
        np.testing.assert_allclose(gradient, numerical, atol=1e-7)
    assert np.ptp(gaps) < 1e-6


def test_far_points_are_finite_or_rejected():
    specification = model_of("everything").specification
    layout = Layout(specification)
    centre, frame = starting_point(specification, layout, rough_loadings(specification))
    posterior = Posterior(layout, frame, Whitening.at(centre))
    y = np.zeros(layout.size)
    y[layout.at["score"][0]] = 80
    value, gradient = posterior.evaluate(y)
    assert np.isfinite(value) and gradient[layout.at["score"][0]] < 0
    assert posterior.evaluate(np.full(layout.size, 1e4))[0] == -np.inf


def test_the_graph_draws_from_its_prior():
    model = model_of("everything")
    graph, people = model.pymc_model, model.specification.people
    answer, correlation = pm.draw([graph["answer"], graph["correlation"]], 5, 1, mode=INTERPRETED)
    sizes = np.array([len(item.answers) for item in people.items])
    assert ((answer >= 0) & (answer < sizes[np.nonzero(people.answers >= 0)[1]])).all()
    assert (correlation[:, 1] == 0.2).all()
