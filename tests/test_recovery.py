"""Each option recovers a simulated truth."""

import numpy as np
import pytest

import modgirt
from modgirt.results.convergence import convergence

QUICK = {"draws": 300, "chains": 2, "cores": 1, "seed": 1, "progressbar": False}


def recovered(changes=None, **settings):
    """A short fit, its measures by variable, and the truth. Short fits are not judged."""
    simulation = modgirt.simulate(**settings, seed=1)
    raw = simulation.model(changes).fit(**QUICK, identify=False)
    measures = modgirt.recovery(raw, simulation.truth).groupby("variable").mean()
    return modgirt.identify(raw)["posterior"], measures, simulation.truth


def assert_recovers(measures, **least_correlation):
    for name, least in least_correlation.items():
        assert measures.loc[name, "correlation"] > least, name
        assert measures.loc[name, "coverage"] > 0.75, name


def assert_near(draws, truth):
    """The truth is within three posterior standard deviations, which are small beside it."""
    mean, sd = draws.mean(["chain", "draw"]), draws.std(["chain", "draw"])
    assert (abs(mean - truth) < 3 * sd).all()
    assert (sd < abs(truth) / 2).all()


@pytest.mark.parametrize("n_dims", [1, 2, 4])
def test_the_papers_model(n_dims):
    _, measures, _ = recovered(
        {"overdispersion": False}, items=20, n_dims=n_dims, categories=(2, 3, 5), group_size=4000
    )
    assert_recovers(measures, ideal_point=0.98, cutpoint=0.99, loading=0.95)


def test_a_random_walk_with_empty_cells():
    _, measures, _ = recovered(groups=15, n_dims=2, periods=8, empty=0.5, categories=4)
    assert_recovers(measures, ideal_point=0.98, loading=0.98)


def test_one_national_series():
    _, measures, _ = recovered(groups=1, periods=40, empty=0.3, group_size=3000)
    assert_recovers(measures, ideal_point=0.98)


def test_overdispersion():
    posterior, measures, truth = recovered(groups=40, categories=4, concentration=40)
    assert_recovers(measures, ideal_point=0.97)
    assert_near(posterior["concentration"], truth["concentration"])


def test_people_who_answer_many_items():
    settings = {"groups": 80, "items": 20, "n_dims": 2, "rows": "people", "group_size": 60}
    settings |= {"items_per_person": 20, "within_sd": 2.5, "categories": 4}
    settings |= {"discrimination": 0.23, "discrimination_sd": 0.03}
    posterior, measures, _ = recovered(**settings)
    _, paper, _ = recovered({"overdispersion": False, "independent_answers": True}, **settings)
    assert measures.loc["ideal_point", "coverage"] == pytest.approx(0.9, abs=0.07)
    assert paper.loc["ideal_point", "coverage"] < 0.8
    within_variance = np.trace(posterior["within_cov"].mean(["chain", "draw"])) / 2
    assert np.sqrt(within_variance) == pytest.approx(2.5, rel=0.15)


def test_item_bias():
    _, measures, _ = recovered(
        groups={"country": 12, "age": 4}, categories=5, group_size=2000, item_bias="country"
    )
    assert_recovers(measures, ideal_point=0.98, item_shift=0.9, item_log_scale=0.9)


def test_spread():
    _, measures, _ = recovered(groups=40, categories=5, spread="region")
    assert_recovers(measures, ideal_point=0.98, log_spread=0.95)


def test_item_drift():
    _, measures, _ = recovered(groups=12, periods=10, empty=0.3, categories=3, item_drift_sd=0.1)
    assert_recovers(measures, ideal_point=0.98, item_drift=0.9)


def test_cell_noise():
    settings = {"groups": 40, "categories": 5, "group_size": 6000}
    posterior, measures, _ = recovered(**settings, cell_shift_sd=0.12, cell_scale_sd=0.08)
    assert_recovers(measures, ideal_point=0.98, cell_shift=0.85, cell_log_scale=0.85)
    assert_near(posterior["cell_shift_sd"], 0.12)
    assert_near(posterior["cell_scale_sd"], 0.08)


def test_cell_noise_finds_a_reversed_cell_and_keeps_it_from_the_ideal_point():
    simulation = modgirt.simulate(groups=20, items=8, categories=4, group_size=4000, seed=1)
    data, truth = simulation.data.copy(), simulation.truth["ideal_point"].squeeze("dimension")
    group = truth.idxmax().item()
    miscoded = (data["region"] == group) & (data["item"] == "q3")
    data.loc[miscoded, "response"] = 5 - data.loc[miscoded, "response"]
    robust, plain = (
        modgirt.identify(
            modgirt.Model(simulation.formula, data, counts="n", cell_noise=noise).fit(
                **QUICK, identify=False
            )
        )
        for noise in (True, False)
    )
    clearest = modgirt.summary(robust, "cell_noise").iloc[0]
    assert clearest[["item", "group", "effect"]].tolist() == ["q3", group, "shift"]
    errors = [
        abs(fit["posterior"]["ideal_point"].mean(["chain", "draw"]) - truth).sel(group=group)
        for fit in (robust, plain)
    ]
    assert errors[0] < errors[1] / 2


def test_a_predictor_a_common_trend_and_a_lag():
    posterior, measures, truth = recovered(
        groups=40, periods=10, coefficient=1.0, trend_sd=0.4, lag=0.7, innovation_sd=0.5
    )
    assert_recovers(measures, ideal_point=0.98)
    assert measures.loc["period_effect", "correlation"] > 0.95
    assert_near(posterior["coefficient"], truth["coefficient"])
    assert_near(posterior["lag"], truth["lag"])


def test_an_evolving_coefficient():
    _, measures, _ = recovered(groups=40, periods=10, coefficient=1.0, coefficient_step_sd=0.4)
    assert_recovers(measures, ideal_point=0.98)
    assert measures.loc["coefficient", "correlation"] > 0.95


def test_additive_pooling_beats_separate_groups_in_small_samples():
    simulation = modgirt.simulate(groups={"a": 12, "b": 8}, group_size=20, effect_sd=2.0, seed=1)
    crossed = modgirt.Model("item ~ a*b", simulation.data, **simulation.arguments)
    pooled, separate = (
        modgirt.recovery(model.fit(**QUICK, identify=False), simulation.truth).loc["ideal_point"]
        for model in (simulation.model(), crossed)
    )
    assert pooled["mse"].item() < 0.7 * separate["mse"].item()
    assert pooled["coverage"].item() > 0.75


def test_a_confirmatory_fit_keeps_its_zeros_and_finds_the_correlation():
    posterior, measures, truth = recovered(
        groups=60, n_dims=2, categories=4, confirmatory=True, correlation=0.5
    )
    assert_recovers(measures, ideal_point=0.97)
    assert (posterior["loading"].values[:, :, truth["loading"].values == 0] == 0).all()
    points = posterior["ideal_point"]
    correlation = (points.prod("dimension").sum("group") / 59).values
    assert correlation.mean() == pytest.approx(0.5, abs=0.05)
    assert np.quantile(correlation, 0.005) < 0.5 < np.quantile(correlation, 0.995)


def test_all_the_options_together_converge_in_two_dimensions():
    simulation = modgirt.simulate(
        groups={"country": 8, "age": 3},
        items=14,
        n_dims=2,
        periods=5,
        categories=(3, 5, 2),
        rows="people",
        group_size=300,
        items_per_person=6,
        empty=0.2,
        concentration=200,
        item_bias="country",
        item_drift_sd=0.06,
        spread="age",
        cell_shift_sd=0.05,
        coefficient=0.5,
        coefficient_step_sd=0.1,
        effect_sd=0.5,
        trend_sd=0.2,
        lag=0.9,
        seed=1,
    )
    idata = simulation.model().fit(seed=1, chains=4, cores=1, progressbar=False)
    assert convergence(idata).problems == ()
    measures = modgirt.recovery(idata, simulation.truth).groupby("variable").mean()
    assert_recovers(measures, ideal_point=0.95, loading=0.95, item_shift=0.8, item_drift=0.7)
