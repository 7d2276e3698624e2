from functools import partial

import numpy as np
import pytest
from scipy.stats import ortho_group

import modgirt
from modgirt import ModgirtError, recovery, simulation_study
from modgirt.results.tree import assemble

QUICK = {"method": "approximate", "draws": 100, "chains": 4, "progressbar": False}


def test_draws_in_any_frame_are_turned_to_the_truth():
    simulation = modgirt.simulate(groups=200, n_dims=3, seed=1)
    truth, rng = simulation.truth, np.random.default_rng(1)
    turn = ortho_group.rvs(3, size=400, random_state=rng)
    centre = truth["ideal_point"].values + rng.normal(0, 0.05, (200, 3))
    draws = {
        "ideal_point": (3 * (centre + rng.normal(0, 0.05, (400, 200, 3))) @ turn)[None, :, None],
        "loading": (truth["loading"].values @ turn / 3)[None],
        "cutpoint": np.tile(truth["cutpoint"], (1, 400, 1)),
    }
    raw = assemble(simulation.model().specification, draws, {}, {})
    found = recovery(raw, truth.isel(group=slice(None, None, -1))).loc["ideal_point"].mean()
    assert found["coverage"] == pytest.approx(0.9, abs=0.04)
    assert found["mse"] == pytest.approx(0.05**2, rel=0.15)
    assert found["width"] == pytest.approx(2 * 1.645 * 0.05, rel=0.05)
    with pytest.raises(ModgirtError, match=r"3 dimension\(s\) and the truth has 1"):
        recovery(raw, modgirt.simulate(seed=1).truth)


def test_a_study_shows_that_ignoring_overdispersion_loses_coverage():
    study = simulation_study(
        partial(modgirt.simulate, concentration=20),
        runs=4,
        models={"default": {}, "paper": {"overdispersion": False}},
        fit_options=QUICK,
        seed=1,
    )
    table = study.table.xs(("ideal_point", "dim1"), level=("variable", "dimension"))
    assert table.loc["default", "coverage"] > 0.8 > 0.7 > table.loc["paper", "coverage"]
    runs = study.runs.query("model == 'paper' and variable == 'ideal_point'")["mse"]
    assert table.loc["paper", "mse_se"] == pytest.approx(runs.std() / 2)
    assert study.fits.groupby("run")["seed"].nunique().eq(1).all()


@pytest.mark.parametrize(
    ("simulator", "options", "message"),
    [
        (modgirt.simulate(seed=1), {}, "a function of seed="),
        (modgirt.simulate, {"runs": 0}, "whole number from 1"),
        (modgirt.simulate, {"models": {"overdispersion": False}}, "maps names to changed"),
    ],
)
def test_faults_are_named(simulator, options, message):
    with pytest.raises(ModgirtError, match=message):
        simulation_study(simulator, **options)
