"""A few seeded fits, and what later steps make of them."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import modgirt

MODERATED = """
    x =~ a1..a4; z =~ b1..b4; m =~ d1..d4; y =~ c1..c4
    m ~ 0.5*x + p*x
    y ~ 0.4*x + 0.3*z + 0.5*x:z + 0.4*m + q*m
    x ~~ 0.6*z
    through := p*q
"""


def fit(model, **options):
    with warnings.catch_warnings(action="ignore", category=modgirt.ModgirtWarning):
        settings = {"draws": 200, "tune": 100, "chains": 2, "cores": 1, "seed": 1, **options}
        return model.fit(progressbar=False, **settings)


def errors(idata, truth, name):
    draws = idata["posterior"][name]
    return abs(draws.mean(("chain", "draw")) - truth[name]) / draws.std(("chain", "draw"))


@pytest.fixture(scope="module")
def simulation():
    return modgirt.simulate_sem(MODERATED, n_people=300, categories=(2, 3, 5), missing=0.05, seed=1)


@pytest.fixture(scope="module")
def idata(simulation):
    return fit(simulation.model())


def test_a_fit_recovers_the_truth(simulation, idata):
    for name in ("path", "path_std", "loading", "loading_std", "correlation", "r_squared"):
        assert errors(idata, simulation.truth, name).max() < 3.5
    assert np.mean(errors(idata, simulation.truth, "score") < 1.645) == pytest.approx(0.9, abs=0.04)
    assert modgirt.summary(idata)["r_hat"].max() < 1.05
    assert not idata["sample_stats"]["diverging"].any()


def test_case_22_an_interaction_is_scaled_by_its_variables_sds_in_each_draw():
    text = "x =~ a1..a4; z =~ b1..b4; y =~ c1..c4; y ~ 0.4*x + 0.3*z + 0.5*x:z; x ~~ 0.6*z"
    model = modgirt.simulate_sem(text, seed=2).model()
    posterior = fit(model, method="approximate")["posterior"]
    a, b, c = np.moveaxis(posterior["path"].values, -1, 0)
    r = posterior["correlation"].values[..., 0]
    # The product of two standard normals has the variance 1 + r^2.
    sd_y = np.sqrt(a**2 + b**2 + 2 * a * b * r + c**2 * (1 + r**2) + 1)
    np.testing.assert_allclose(posterior["path_std"].sel(term="y ~ x:z"), c * 1 * 1 / sd_y)
    np.testing.assert_allclose(posterior["r_squared"].sel(outcome="y"), 1 - 1 / sd_y**2)
    assert r.mean() == pytest.approx(0.6, abs=0.12)


def test_a_product_of_factors_that_have_other_variances():
    text = "x =~ a; z =~ b; y =~ c; x ~~ 4*x; z ~ 0.5*x; y ~ 0.5*x:z"
    truth = modgirt.simulate_sem(text, seed=1).truth
    # var(x) = 4, var(z) = 2 and cov(x, z) = 2, so var(xz) = 12 and var(y) = 4.
    assert truth["path_std"].sel(term="y ~ x:z").item() == pytest.approx(0.5 * 2 * 2**0.5 / 2)


def test_indirect_effects_are_products_within_draws(idata):
    path = idata["posterior"]["path"]
    effects = modgirt.indirect_effects(idata, "x", "y", at={"z": 2})
    through = path.sel(term="m ~ x") * path.sel(term="y ~ m")
    direct = path.sel(term="y ~ x") + 2 * path.sel(term="y ~ x:z")
    np.testing.assert_allclose(effects.sel(effect="x -> m -> y"), through)
    np.testing.assert_allclose(effects.sel(effect="total"), through + direct)
    np.testing.assert_allclose(idata["posterior"]["defined"][..., 0], through)
    standard = idata["posterior"]["path_std"].sel(term=["m ~ x", "y ~ m"]).prod("term")
    effects = modgirt.indirect_effects(idata, "x", "y", standardized=True)
    np.testing.assert_allclose(effects.sel(effect="indirect"), standard)
    with pytest.raises(modgirt.ModgirtError, match="No path leads from 'y' to 'x'"):
        modgirt.indirect_effects(idata, "y", "x")


def test_simple_slopes_and_their_regions(idata):
    path = idata["posterior"]["path"]
    slopes = modgirt.simple_slopes(idata, "y ~ z:x", at=[-2])
    np.testing.assert_allclose(
        slopes[..., 0], path.sel(term="y ~ z") - 2 * path.sel(term="y ~ x:z")
    )
    regions = modgirt.johnson_neyman(idata)
    assert regions["slope"].tolist()[-2:] == ["uncertain", "positive"]
    boundary = modgirt.simple_slopes(idata, at=[regions["start"].iloc[-1]])
    assert np.quantile(boundary, 0.05) == pytest.approx(0, abs=1e-3)
    with pytest.raises(modgirt.ModgirtError, match="Did you mean 'y ~ x:z'"):
        modgirt.simple_slopes(idata, "y ~ x:zz")


def test_a_category_moderates_level_by_level():
    party = pd.DataFrame({"party": np.resize(["a", "b", "$c$"], 300)})
    data = modgirt.simulate_sem("x =~ a1..a3; y =~ b1..b3; y ~ .5*x", covariates=party, seed=1).data
    model = modgirt.SEM("x =~ a1..a3; y =~ b1..b3; y ~ x + x^2 + party + x:party", data)
    idata = fit(model, method="approximate")
    path = idata["posterior"]["path"]
    slopes = modgirt.simple_slopes(idata, "y ~ x:party[b]")
    np.testing.assert_allclose(slopes.sel(moderator=0), path.sel(term="y ~ x"))
    np.testing.assert_allclose(slopes.diff("moderator")[..., 0], path.sel(term="y ~ x:party[b]"))
    curve = modgirt.simple_slopes(idata, "y ~ x:x", at=[0, 1]).diff("moderator")
    np.testing.assert_allclose(curve[..., 0], 2 * path.sel(term="y ~ x:x"))
    assert len(modgirt.plot.interaction(idata, "y ~ x:x", ax=Figure()).lines) == 1


def test_figures_show_the_slopes(idata):
    lines = modgirt.plot.interaction(idata, ax=Figure()).lines
    drawn = [np.polyfit(*line.get_data(), 1)[0] for line in lines]
    np.testing.assert_allclose(drawn, modgirt.simple_slopes(idata).mean(("chain", "draw")))
    axes = modgirt.plot.johnson_neyman(idata, ax=Figure())
    assert len(axes.collections) == len(modgirt.johnson_neyman(idata))


def test_a_saved_fit_is_read_and_reported_without_the_samplers(idata, tmp_path):
    modgirt.save(idata, tmp_path / "fit.nc")
    script = """
import sys, modgirt
idata = modgirt.load("fit.nc")
modgirt.summary(modgirt.indirect_effects(idata, "x", "y")), modgirt.johnson_neyman(idata)
modgirt.report(idata, "fit.html")
assert not {"numba", "pymc", "pytensor"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert "y ~ x:z" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_each_factor_points_the_way_of_its_first_item():
    text = "x =~ -1*a1 + a2..a4; y =~ b1..b4 + 0.5*a4; y ~ 0.6*x"
    mean = fit(modgirt.simulate_sem(text, seed=1).model(), method="approximate")["posterior"]
    loading = mean["loading"].mean(("chain", "draw")).to_series()
    assert loading["x =~ a1"] > 0 > loading["x =~ a2"] and loading["y =~ b1"] > 0
    assert mean["path"].mean() < -0.4


def test_a_weak_first_item_warns():
    model = modgirt.simulate_sem("f =~ 0.001*a1 + a2..a5", n_people=200, seed=1).model()
    with pytest.warns(modgirt.ModgirtWarning, match="'f =~ a1' is not clearly positive"):
        model.fit(method="approximate", seed=1, progressbar=False)


def test_hierarchical_loadings_are_pooled():
    simulation = modgirt.simulate_sem("f =~ a1..a12", n_people=150, seed=1)
    free, pooled = (
        fit(simulation.model({"hierarchical_loadings": on}), chains=1)["posterior"]
        for on in (False, True)
    )
    spreads = [fitted["loading"].mean(("chain", "draw")).std() for fitted in (free, pooled)]
    assert spreads[1] < 0.6 * spreads[0]
    assert pooled["loading_mean"].mean() == pytest.approx(1, abs=0.25)


def test_weights_set_shares_and_not_the_sample_size():
    """Weights of 1 and 3 estimate what repeating rows does, with Kish's n."""
    group = pd.DataFrame({"g": np.arange(400) % 2})
    text = "x =~ a1..a5; y =~ b1..b5; y ~ 0*x + 1*x:g"
    data = modgirt.simulate_sem(text, covariates=group, seed=1).data.eval("w = 1 + 2 * g")
    model = "x =~ a1..a5; y =~ b1..b5; y ~ x"
    weighted, scaled, repeated = (
        fit(sem, method="approximate", draws=1000)["posterior"]["path"]
        for sem in (
            modgirt.SEM(model, data, weights="w"),
            modgirt.SEM(model, data.eval("w = 1024 * w"), weights="w"),
            modgirt.SEM(model, data.loc[data.index.repeat(data["w"])]),
        )
    )
    np.testing.assert_allclose(weighted, scaled)
    assert weighted.mean().item() == pytest.approx(repeated.mean().item(), abs=0.03)
    assert (weighted.std() / repeated.std()).item() == pytest.approx((800 / 320) ** 0.5, rel=0.15)


def test_estimates_agree_with_hirt(reference_data):
    from sem_study import against_hirt, hirt_model

    table = against_hirt(fit(hirt_model(), chains=1, draws=100))
    assert table["errors"].abs().max() < 2
