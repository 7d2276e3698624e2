import numpy as np
import pandas as pd
import pytest
from scipy import stats

from modgirt import ModgirtError, simulate

EFFECTS = {
    "groups": {"b": 2, "a": 4},
    "n_dims": 2,
    "periods": 4,
    "categories": (2, 3, 5),
    "empty": 0.3,
    "item_bias": ("a", "b"),
    "item_drift_sd": 0.2,
    "spread": "a",
    "coefficient": 0.5,
    "effect_sd": 1.0,
    "trend_sd": 0.3,
}


def pearson(simulation):
    """Each cell's chi-squared over its degrees of freedom, against the truth, and its size."""
    truth, data = simulation.truth, simulation.data
    if "n" not in data:
        data = data.drop(columns="person").value_counts().rename("n").reset_index()
    rows = []
    for (a, b, year, item), cell in data.groupby(["a", "b", "year", "item"]):
        own = truth.sel(period=year, group=f"{a}, {b}", item=item)
        bias = own.sel(bias=[f"{item}, a = {a}", f"{item}, b = {b}"])
        location = (
            own["loading"] @ own["ideal_point"] + own["item_drift"] + bias["item_shift"].sum()
        )
        scale = np.exp(bias["item_log_scale"].sum() + own["log_spread"].sel(spread=f"a = {a}"))
        cuts = truth["cutpoint"].values[truth["cut_item"] == item]
        p = np.diff(stats.norm.cdf(np.r_[-np.inf, cuts, np.inf], float(location), float(scale)))
        n = np.bincount(cell["response"] - 1, cell["n"], len(p))
        rows.append((stats.chisquare(n, p * n.sum()).statistic / (len(p) - 1), n.sum()))
    return np.array(rows).T


@pytest.mark.parametrize(("rows", "items_per_person"), [("counts", 1), ("people", 3)])
@pytest.mark.parametrize("concentration", [None, 60])
def test_counts_scatter_about_the_truth_as_the_model_says(rows, items_per_person, concentration):
    simulation = simulate(
        **EFFECTS, rows=rows, items_per_person=items_per_person, concentration=concentration, seed=1
    )
    ratio, n = pearson(simulation)
    inflation = 1 if concentration is None else (n + concentration) / (1 + concentration)
    assert (ratio / inflation).mean() == pytest.approx(1, abs=0.22)


def test_a_persons_answers_correlate_within_a_dimension_only():
    simulation = simulate(
        groups=3,
        items=(17, 3),
        group_size=6000,
        items_per_person=20,
        rows="people",
        categories=21,
        within_sd=2.5,
        discrimination=np.sqrt(1 / 3) / 2.5,
        discrimination_sd=0,
        seed=1,
    )
    wide = simulation.data.pivot(index=["region", "person"], columns="item", values="response")
    r = wide.loc["region1"].corr().to_numpy()
    assert r[:17, :17][np.triu_indices(17, 1)].mean() == pytest.approx(0.24, abs=0.02)
    assert r[17:, 17:][np.triu_indices(3, 1)].mean() == pytest.approx(0.24, abs=0.03)
    assert abs(r[:17, 17:].mean()) < 0.02


@pytest.mark.parametrize(
    "settings",
    [
        {},
        EFFECTS,
        {"groups": 1, "periods": 12, "n_dims": 2},
        {"groups": 11, "periods": 6, "empty": 0.85, "n_dims": 3, "trend_sd": 0.2},
        {"confirmatory": True, "correlation": 0.5, "items": (3, 4), "rows": "people"},
        {"periods": 3, "coefficient": 1.0, "coefficient_step_sd": 0.2, "lag": 0.7},
    ],
)
def test_the_truth_is_labelled_and_standardised_like_the_matching_model(settings):
    simulation = simulate(**settings, seed=2)
    truth, spec = simulation.truth, simulation.model().specification
    assert truth["group"].values.tolist() == spec.survey.groups.index.tolist()
    assert truth["item"].values.tolist() == [item.name for item in spec.survey.items]
    assert tuple(truth["dimension"].values) == spec.dimensions
    assert ("period_effect" in truth) == (spec.predictors is not None)
    points = truth["ideal_point"].values.reshape(-1, spec.n_dims)[spec.survey.surveyed.ravel()]
    np.testing.assert_allclose(points.mean(axis=0), 0, atol=1e-12)
    expected = np.where(np.eye(spec.n_dims), 1, settings.get("correlation", 0))
    np.testing.assert_allclose(np.atleast_2d(np.cov(points.T)), expected, atol=1e-12)
    if spec.constraints is not None:
        assert ((truth["loading"] != 0) == spec.constraints.free).all()


def test_the_true_coefficient_is_the_slope_of_ideal_points():
    simulation = simulate(groups=4000, n_dims=2, coefficient=1.0, group_size=5, seed=1)
    x, truth = simulation.arguments["attributes"]["x"], simulation.truth
    slope, intercept = np.polyfit(x, truth["ideal_point"], 1)
    np.testing.assert_allclose(slope, truth["coefficient"][0], atol=0.04)
    np.testing.assert_allclose(intercept, truth["period_effect"], atol=0.04)


def test_the_papers_violations():
    sizes = simulate(groups=400, unequal_sizes=0.8, seed=1).data.groupby("region")["n"].sum()
    assert sizes.mean() == pytest.approx(1000, abs=1)
    assert np.log(sizes).std() == pytest.approx(0.8, abs=0.1)

    settings = {"items": 1, "categories": 3, "discrimination": 1.0, "discrimination_sd": 0}
    simulation = simulate(groups=300, **settings, unequal_within=0.5, group_size=10**7, seed=1)
    counts = simulation.data.pivot(index="region", columns="response", values="n")
    gap = np.diff(stats.norm.ppf(counts.cumsum(axis=1).iloc[:, :2] / 10**7))
    within_sd = np.sqrt((np.diff(simulation.truth["threshold"]) / gap) ** 2 - 1)
    np.testing.assert_allclose(np.quantile(within_sd, [0, 0.5, 1]), [0.5, 1, 1.5], atol=0.08)


def test_a_seed_repeats_a_simulation():
    one, two, other = (simulate(**EFFECTS, seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(one.data, two.data)
    assert one.truth.identical(two.truth) and not one.truth.equals(other.truth)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": 1}, "more group-periods than dimensions"),
        ({"groups": 2.5}, "groups= takes whole numbers"),
        ({"groups": {"year": 3}}, "cannot be called 'year'"),
        ({"items": (3, 3), "n_dims": 3}, "cannot be shared"),
        ({"items_per_person": 13}, "cannot exceed the 12 items"),
        ({"rows": "person"}, "no kind of rows 'person'"),
        ({"item_bias": "regoin"}, "Did you mean 'region'"),
        ({"item_drift_sd": 0.1}, "need periods="),
        ({"within_sd": -1}, "within_sd= must be a finite number"),
        ({"correlation": 0.5, "n_dims": 2}, "needs confirmatory=True"),
        ({"groups": 10**6, "periods": 100}, "limit is 20,000,000 cells"),
        ({"group_size": 10**9, "rows": "people"}, "lower group_size="),
    ],
)
def test_faults_are_named(settings, message):
    with pytest.raises(ModgirtError, match=message):
        simulate(**settings)
