"""The graph against the equations, written again with loops and SciPy."""

import numpy as np
import pytensor
import pytest
from baseline import plain_model
from pymc.initial_point import make_initial_point_fn
from scipy import special, stats

import modgirt
from modgirt.errors import ModgirtError
from modgirt.graph import build, sample_prior
from modgirt.pilot.start import within_loadings

SMALL = {"groups": {"a": 3, "b": 2}, "items": 6, "categories": (2, 3, 5), "group_size": 40}
EVERYTHING = {
    "n_dims": 2,
    "periods": 4,
    "empty": 0.5,
    "rows": "people",
    "items_per_person": 3,
    "item_bias": ("a", "b"),
    "item_drift_sd": 0.1,
    "spread": ("a", "b"),
    "cell_shift_sd": 0.1,
    "coefficient": 0.5,
    "coefficient_step_sd": 0.1,
    "effect_sd": 0.5,
    "confirmatory": True,
}
PAPER = {"overdispersion": False, "independent_answers": True}


@pytest.fixture(autouse=True)
def no_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


def specification(changes=None, **settings):
    return modgirt.simulate(**{**SMALL, **settings}, seed=1).model(changes).specification


def somewhere(model, seed=0):
    rng = np.random.default_rng(seed)
    return {n: v + rng.normal(0, 0.5, v.shape) for n, v in model.initial_point().items()}


def evaluate(model, point):
    """Every named value, and the log density of every random variable."""
    named = model.free_RVs + model.deterministics + model.potentials
    outputs = model.replace_rvs_by_values(named) + model.logp(model.basic_RVs, False, sum=False)
    names = [v.name for v in named] + [f"logp {v.name}" for v in model.basic_RVs]
    function = model.compile_fn(outputs, inputs=model.value_vars, on_unused_input="ignore")
    return dict(zip(names, function(point), strict=True))


@pytest.fixture(scope="module")
def everything():
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        spec = specification(**EVERYTHING)
        model = build(spec)
        return spec, model, evaluate(model, somewhere(model))


@pytest.mark.parametrize(("n_dims", "periods"), [(1, None), (2, 3), (4, None)])
def test_the_papers_model_has_the_plain_models_density(n_dims, periods):
    spec = specification(PAPER, n_dims=n_dims, periods=periods)
    counts = spec.survey.counts
    counts *= 0.37
    model, plain = build(spec), plain_model(spec)
    point = somewhere(plain)
    theirs = evaluate(plain, point)

    own = {name: theirs[name] for name in model.named_vars if name in theirs}
    for name in ["within"] + ["innovation"] * bool(periods):
        own[f"{name}_sd"] = np.sqrt(np.diag(own[f"{name}_cov"]))
        own[f"{name}_corr_chol"] = (
            np.linalg.cholesky(own[f"{name}_cov"]) / own[f"{name}_sd"][:, None]
        )
    starts = make_initial_point_fn(model=model, overrides={v: own[v.name] for v in model.free_RVs})
    ours = evaluate(model, starts(0))

    orderings = special.gammaln(counts.sum(axis=1) + 1).sum() - special.gammaln(counts + 1).sum()
    assert ours["logp count"].sum() - orderings == pytest.approx(theirs["log_likelihood"], rel=1e-9)
    for name in ("ideal_point", "loading", "cutpoint"):
        np.testing.assert_allclose(ours[name].ravel(), theirs[name].ravel(), atol=1e-10)
    blocks = sum(theirs[f"logp threshold_{k}"].sum() for k in (2, 3, 5))
    assert ours["logp threshold"] == pytest.approx(blocks + 2 * np.log(1 * 2 * 24))


def test_every_option_enters_the_likelihood_as_the_equations_say(everything):
    spec, _, v = everything
    survey, pairs = spec.survey, spec.bias_pairs[0].to_numpy().tolist()
    communality = np.minimum((within_loadings(spec)[0] ** 2).sum(axis=1), 0.9)
    cuts = np.split(v["cutpoint"], np.cumsum(survey.n_answers - 1))
    cells = zip(survey.cell_item, survey.cell_period, survey.cell_group, strict=True)
    for cell, (q, t, g) in enumerate(cells):
        a, b = spec.levels("a")[0][g], spec.levels("b")[0][g]
        own = [pairs.index([0, a, q]), pairs.index([1, b, q])]
        location = v["loading"][q] @ (v["ideal_point"][t, g] + v["sample_offset"][t, g])
        location += v["item_shift"][own].sum() + v["item_drift"][t, q] + v["cell_shift"][cell]
        scale = np.exp(v["item_log_scale"][own].sum() + v["log_spread"][[a, 3 + b]].sum())
        scale *= np.exp(v["cell_log_scale"][cell])
        scale *= np.sqrt(1 - survey.pairs.overlap[t, g] * communality[q])
        edges = np.r_[-np.inf, cuts[q], np.inf]
        lower_tail, upper_tail = stats.norm(location, scale).cdf, stats.norm(location, scale).sf
        p = np.where(edges[:-1] > location, -np.diff(upper_tail(edges)), np.diff(lower_tail(edges)))
        y = np.rint(survey.counts[cell, : len(p)])
        expected = stats.dirichlet_multinomial.logpmf(y, v["concentration"] * p, y.sum())
        assert v["logp count"][cell] == pytest.approx(expected, rel=1e-8, abs=1e-8)


def test_the_hierarchical_model_follows_its_recursion(everything):
    spec, _, v = everything
    predictors, root = spec.predictors, v["dimension_corr_chol"]
    sd = np.where(predictors.batch < 0, 2.5, v["effect_sd"][predictors.batch])
    gamma = sd[:, None] * v["coefficient_raw"] @ root.T
    residual, trend = v["first_period_raw"] @ root.T, np.zeros(2)
    for t in range(4):
        if t:
            shock = v["innovation_raw"][t - 1] @ np.linalg.cholesky(v["innovation_cov"]).T
            residual = v["lag"] * residual + shock
            trend = trend + v["trend_sd"] * root @ v["period_effect_raw"][t - 1]
            gamma = gamma + v["coefficient_step_sd"] * v["coefficient_step_raw"][t - 1] @ root.T
        np.testing.assert_allclose(v["period_effect"][t], trend)
        np.testing.assert_allclose(v["coefficient"][t], gamma / predictors.scale[:, None])
        np.testing.assert_allclose(
            v["ideal_point"][t], trend + predictors.matrix[t] @ gamma + residual
        )


def kept_off(x, own, loading):
    ridge = loading.T @ loading / len(loading)
    return x - own @ np.linalg.inv(own.T @ own + ridge) @ own.T @ x


def test_item_bias_is_kept_off_the_loadings(everything):
    spec, _, v = everything
    pairs = spec.bias_pairs[0]
    for name, sd in [("item_log_scale", "item_scale_sd"), ("item_shift", "item_shift_sd")]:
        table = pairs.assign(x=v[sd][pairs["variable"]] * v[f"{name}_raw"])
        for _, level in table.groupby(["variable", "level"]):
            x = level["x"].to_numpy()
            if name == "item_shift":
                x = kept_off(x, v["loading"][level["item"]], v["loading"])
            np.testing.assert_allclose(v[name][level.index], x, atol=1e-12)


@pytest.mark.filterwarnings("ignore::modgirt.ModgirtWarning")
def test_an_item_drifts_only_between_its_first_and_last_periods():
    spec = specification(periods=6, empty=0.9, item_drift_sd=0.1, n_dims=2)
    model = build(spec)
    v = evaluate(model, somewhere(model))
    asked = [np.unique(spec.survey.cell_period[spec.survey.cell_item == q]) for q in range(6)]
    assert any(when[0] > 0 for when in asked) and any(when[-1] < 5 for when in asked)
    path = np.zeros((6, 6))
    for t in range(1, 6):
        live = [q for q in range(6) if asked[q][0] < t <= asked[q][-1]]
        step = v["item_drift_sd"] * v["item_drift_raw"][t - 1, live]
        path[t:, live] += kept_off(step, v["loading"][live], v["loading"])
    path -= [path[asked[q], q].mean() for q in range(6)]
    np.testing.assert_allclose(v["item_drift"], path, atol=1e-12)


def test_the_layer_keeps_the_papers_relation_of_beta_to_the_loadings(everything):
    spec, _, v = everything
    beta = v["discrimination"]
    total_sd = np.sqrt(1 + np.einsum("qi,ij,qj->q", beta, v["within_cov"], beta))
    np.testing.assert_allclose(beta / total_sd[:, None], v["loading"])
    assert (v["loading"][~spec.constraints.free] == 0).all()
    assert (v["loading"][spec.constraints.sign > 0] > 0).all()


def test_every_variable_is_labelled(everything):
    _, model, v = everything
    for variable in model.free_RVs + model.deterministics:
        dims = model.named_vars_to_dims.get(variable.name, ())
        assert v[variable.name].shape == tuple(len(model.coords[dim]) for dim in dims)


@pytest.mark.parametrize("overdispersion", [False, True])
def test_far_tails_have_a_finite_gradient_that_points_back(overdispersion):
    model = build(specification({"overdispersion": overdispersion}))
    gradient = model.compile_fn(model.dlogp([model["threshold"]]), inputs=model.value_vars)
    first = np.cumsum([0, 1, 2, 4, 1, 2])
    for far in (-60.0, 60.0):
        point = model.initial_point()
        point["threshold_ordered__"][first] = far
        slope = gradient(point)
        assert np.isfinite(slope).all()
        assert (np.sign(far) * (slope[first] + far) < 0).all()


def test_prior_draws_are_ordered_whitened_and_have_the_cells_sizes():
    spec = specification(PAPER, n_dims=2, periods=2)
    tree = sample_prior(spec, draws=300, seed=1)
    prior, count = tree["prior"], tree["prior_predictive"]["count"][0]
    first = prior["ideal_point"].values[0, :, 0]
    np.testing.assert_allclose(first.mT @ first / 5, np.tile(np.eye(2), (300, 1, 1)), atol=1e-8)
    thresholds = prior["threshold"].values[0, :, 3:7]
    assert (np.diff(thresholds) > 0).all()
    np.testing.assert_allclose(thresholds.mean(axis=0), [-1.029, -0.297, 0.297, 1.029], atol=0.12)
    assert (count.sum("answer") == spec.survey.counts.sum(axis=1)).all()
    assert not count.where(count["cell_item"] == "q1", 0).sel(answer=[3, 4, 5]).any()


def test_prior_draws_with_every_option_repeat_by_seed(everything):
    one, two = (sample_prior(everything[0], draws=5, seed=2) for _ in range(2))
    assert one["prior_predictive"].equals(two["prior_predictive"])
    assert all(np.isfinite(values).all() for values in one["prior"].data_vars.values())


def test_one_group_is_not_whitened():
    model = build(specification(groups=1, periods=5))
    assert np.isfinite(model.compile_logp()(model.initial_point()))


def test_a_bad_number_of_prior_draws_is_refused():
    with pytest.raises(ModgirtError, match="draws= must be a whole number"):
        sample_prior(specification(), draws=0)
