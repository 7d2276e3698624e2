"""What a user sees of a model and of its fit."""

import os
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import modgirt
from modgirt import ModgirtError, ModgirtWarning, fitting
from modgirt.record import metadata

QUIET = {"chains": 4, "progressbar": False}


@pytest.fixture(scope="module")
def simulation():
    return modgirt.simulate(groups={"a": 5, "b": 3}, periods=3, categories=(2, 4), seed=1)


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", f"import sys, modgirt\n{code}"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_printing_compiles_nothing():
    shown = run(
        "print(modgirt.simulate(periods=3, seed=1).model())\n"
        "assert not {'numba', 'pymc', 'pytensor'} & set(sys.modules)"
    )
    for part in ("item ~ region | year", "Periods:", "effective n", "innovation_cov ~ LKJ(2)"):
        assert part in shown


def test_case_19_progress_starts_before_anything_is_compiled():
    run(
        "from modgirt.sampling import Progress\n"
        "Progress.stage = lambda *_: sys.exit('modgirt.density.posterior' in sys.modules)\n"
        "modgirt.simulate(seed=1).model().fit()\n"
        "sys.exit('no progress was shown')"
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ndims": 2}, "Did you mean 'n_dims'"),
        ({"priors": {"treshold": 2}}, "Did you mean 'threshold'"),
        ({"priors": {"threshold": -1}}, "must be a positive number"),
        ({"item_bias": "c"}, "grouping variable for item_bias"),
        ({"item_bias": True}, "names of grouping variables"),
        ({"overdispersion": "no"}, "True or False"),
    ],
)
def test_case_11_a_bad_option_is_named(simulation, changes, message):
    with pytest.raises(ModgirtError, match=message):
        simulation.model(changes)


@pytest.mark.filterwarnings("ignore::modgirt.ModgirtWarning")
def test_a_seed_reproduces_a_fit_on_any_number_of_cores(simulation):
    one, two, other = (
        simulation.model().fit(seed=seed, cores=cores, draws=400, **QUIET)["posterior"].to_dataset()
        for seed, cores in [(1, 1), (1, 2), (2, 2)]
    )
    xr.testing.assert_identical(one, two)
    assert not one.equals(other)


def test_a_prior_that_is_changed_reaches_the_fit(simulation):
    # The priors are stated in the first period's frame. In any other, thresholds also move with it.
    tight = simulation.model({"priors": {"threshold": 0.001}})
    idata = modgirt.identify(tight.fit(seed=1, method="approximate", **QUIET), standardize="first")
    assert abs(idata["posterior"]["threshold"].mean(["chain", "draw"])).max() < 0.05


def test_an_approximation_is_refused_if_the_search_for_the_posterior_has_not_ended(
    simulation, monkeypatch
):
    monkeypatch.setattr("modgirt.pilot.refine._MOST_ROUNDS", 1)
    with pytest.raises(ModgirtError, match="middle of the posterior was not found"):
        simulation.model({"priors": {"threshold": 0.01}}).fit(method="approximate", **QUIET)


def test_the_approximation_is_near_nuts_and_says_what_it_is(simulation):
    exact, rough = (
        simulation.model().fit(seed=1, method=method, **QUIET) for method in ("nuts", "approximate")
    )
    assert modgirt.diagnose(rough).converged is None
    exact, rough = (fit["posterior"]["ideal_point"].values for fit in (exact, rough))
    sd = exact.std(axis=(0, 1))
    assert (abs(rough.mean(axis=(0, 1)) - exact.mean(axis=(0, 1))) < 0.3 * sd).all()
    np.testing.assert_allclose(rough.std(axis=(0, 1)), sd, rtol=0.2)


def test_a_cheap_run_that_fails_is_repeated_unless_its_length_was_chosen(simulation, monkeypatch):
    monkeypatch.setattr("modgirt.sampling.settings.TOTAL_DRAWS", 100)
    with pytest.warns(ModgirtWarning, match="has not converged"):
        repeated = simulation.model().fit(seed=1, **QUIET)
    assert metadata(repeated)["run"]["draws"] in range(4 * 25, 13 * 25, 25)
    assert repeated["posterior"].sizes["draw"] == 25
    with pytest.warns(ModgirtWarning, match="has not converged"):
        assert metadata(simulation.model().fit(seed=1, draws=25, **QUIET))["run"]["draws"] == 25


def test_case_18_draws_survive_a_failure_to_identify(simulation, monkeypatch):
    def fail(_):
        raise MemoryError

    monkeypatch.setattr(fitting, "identified", fail)
    with pytest.warns(ModgirtWarning, match="returned as sampled"):
        idata = simulation.model().fit(seed=1, draws=30, **QUIET)
    assert modgirt.identify(idata)["posterior"].sizes["draw"] == 30
