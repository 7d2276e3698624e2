import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from synthetic import synthetic, synthetic_fit

from modgirt import ModgirtError, ModgirtWarning, identify, log_likelihood, predict, summary
from modgirt.record import metadata

SAMPLE = ("chain", "draw")
EVERYTHING = {
    "layered": True,
    "item_bias": ["country", "sex"],
    "item_drift": True,
    "spread": ["sex"],
    "hierarchical": True,
    "evolving": True,
}
ROTATIONS = ["varimax", "quartimax", "oblimin", "geomin", "promax"]


def mean(idata, name):
    return idata.posterior[name].mean(SAMPLE).values


def invariants(idata):
    """Every product of parameters that a prediction or the prior depends on."""
    p = idata.posterior.to_dataset()
    own = {"item": xr.DataArray(p["cut_item"].values, dims="cut")}
    values = {
        "predict": predict(idata, seed=1),
        "lp": log_likelihood(idata).log_likelihood["count"],
    }
    for slope, cut in (("loading", "cutpoint"), ("discrimination", "threshold")):
        for name in {"ideal_point", "period_effect"} & set(p):
            values[slope, name] = (p[slope] * p[name]).sum("dimension").sel(own) - p[cut]
    for name in {"coefficient", "sample_offset"} & set(p):
        values[name] = (p["loading"] * p[name]).sum("dimension")
    other = p["loading"].rename(dimension="dimension_2", item="item_2").variable
    for name in {"within_cov", "innovation_cov", "residual_cov"} & set(p):
        values[name] = (p["loading"] * p[name] * other).sum(["dimension", "dimension_2"])
    return {name: array.values for name, array in values.items()}


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    options=st.fixed_dictionaries(
        {name: st.sampled_from([type(on)(), on]) for name, on in EVERYTHING.items()}
        | {"n_dims": st.integers(1, 4), "overdispersion": st.booleans()}
    ),
    static=st.booleans(),
    how=st.sampled_from([*ROTATIONS, "target", "oblique target", "reference", "confirmatory"]),
    standardize=st.sampled_from(["pooled", "first"]),
    anchor=st.sampled_from([None, "q03", "-q00"]),
)
def test_no_change_of_frame_changes_a_prediction(options, static, how, standardize, anchor):
    options |= {"periods": None, "item_drift": False, "evolving": False} if static else {}
    raw, truth = synthetic(**options, confirmatory=how == "confirmatory", draws=5)
    choice = {"standardize": standardize}
    if how in ROTATIONS:
        choice |= {"rotation": how, "anchors": anchor and {"named": anchor}}
    elif how == "reference":
        choice = {"reference": identify(raw, rotation="oblimin", standardize=standardize)}
    elif how != "confirmatory":
        choice |= {"target": -truth["loading"][:, ::-1], "oblique": how != "target"}
    before, after = invariants(raw), invariants(identify(raw, **choice))
    for name, values in before.items():
        assert_allclose(after[name], values, atol=1e-9, err_msg=str(name))


def test_case_21_flips_sorts_and_oblique_rotations_with_every_option():
    raw, _ = synthetic(**EVERYTHING, n_dims=3, correlation=0.4, draws=10)
    turned = identify(raw, rotation="oblimin", anchors={"b": "-q01", "a": "q00"})
    for (name, before), after in zip(
        invariants(raw).items(), invariants(turned).values(), strict=True
    ):
        assert_allclose(after, before, atol=1e-9, err_msg=str(name))


@pytest.mark.parametrize("n_dims", [1, 2, 4])
def test_the_default_frame_recovers_the_truth(n_dims):
    raw, truth = synthetic(n_dims=n_dims, n_items=16, n_countries=10)
    fit = identify(raw)
    surveyed = fit.posterior["ideal_point"].values[0, 3][fit.constant_data["surveyed"].values]
    assert_allclose(surveyed.mean(axis=0), 0, atol=1e-12)
    assert_allclose(np.atleast_2d(np.cov(surveyed.T)), np.eye(n_dims), atol=1e-12)
    assert_allclose(mean(fit, "loading"), truth["loading"], atol=0.06)
    assert_allclose(mean(fit, "cutpoint"), truth["cutpoint"], atol=0.01)
    assert (np.diff((mean(fit, "loading") ** 2).sum(axis=0)) < 0).all()
    assert metadata(raw)["identification"] is None


@pytest.mark.parametrize(("standardize", "period"), [("first", 2000), (2003, 2003), ("2003", 2003)])
def test_a_period_sets_zero_and_unit(standardize, period):
    fit = identify(synthetic(draws=5)[0], standardize=standardize)
    points = fit.posterior["ideal_point"].sel(period=period).values[1, 2]
    assert_allclose(points.mean(axis=0), 0, atol=1e-12)
    assert_allclose(np.cov(points.T), np.eye(2), atol=1e-12)


def test_a_single_series_is_standardised_over_its_periods():
    fit = synthetic_fit(n_countries=1, sexes=["all"], periods=range(1, 13), draws=20)
    series = fit.posterior["ideal_point"].drop_isel(period=2).values[0, 0, :, 0]
    assert_allclose(np.cov(series.T), np.eye(2), atol=1e-12)
    with pytest.raises(ModgirtError, match="at least 3 group-periods, and there are 1"):
        identify(fit, standardize="first")


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_the_result_does_not_depend_on_earlier_identification(rotation):
    raw, _ = synthetic(**EVERYTHING, n_dims=3, n_items=12, correlation=0.3, draws=30)
    direct = identify(raw, rotation=rotation)
    detour = identify(raw, rotation="promax", standardize="first", anchors={"z": "-q02"})
    for start in (direct, detour):
        again = identify(start, rotation=rotation).posterior.to_dataset()
        xr.testing.assert_allclose(again, direct.posterior.to_dataset(), atol=1e-6)


def test_case_17_order_and_signs_do_not_depend_on_the_seed():
    # Two dimensions of exactly equal size, each with half its items reversed.
    loading = 0.6 * np.tile([[1, 0], [0, 1], [-1, 0], [0, -1]], (2, 1))
    for seed in range(6):
        fit = synthetic_fit(loading=loading, draw_seed=seed, draws=500)
        assert_allclose(mean(fit, "loading"), loading, atol=0.02)


def test_case_17_anchors_name_order_and_direct():
    loading = 0.6 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 0], [0, 0]])
    fit = synthetic_fit(loading=loading)
    named = identify(fit, anchors={"social": ["-q01", "q03"], "economic": "q02"})
    assert list(named.posterior["dimension_2"].values) == ["social", "economic"]
    assert_allclose(mean(named, "loading"), -loading[:, ::-1], atol=0.02)
    with pytest.warns(ModgirtWarning, match="anchor 'q05' on 'social'.*is near zero"):
        identify(fit, anchors={"economic": "q00", "social": "q05"})


def test_a_target_is_matched_by_name():
    raw, truth = synthetic(
        correlation=0.5, confirmatory=False, loading=0.6 * np.tile(np.eye(2), (4, 1))
    )
    zeros = {"social": {"q02": 0, "q00": 0}, "economic": {"q07": 0, "q01": 0}}
    fit = identify(raw, target=zeros, oblique=True, anchors={"social": "-q01"})
    assert_allclose(mean(fit, "loading"), truth["loading"][:, ::-1] * [-1, 1], atol=0.02)
    assert summary(fit, "correlation")["mean"][1] == pytest.approx(-0.5, abs=0.02)
    table = fit.posterior["loading"].mean(SAMPLE)
    for target in (table, table.to_pandas().iloc[::-1]):
        assert_allclose(
            mean(identify(raw, target=target, oblique=True), "loading"), table, atol=0.01
        )


def test_a_reference_keeps_its_scale_when_a_wave_is_added():
    later, _ = synthetic(periods=range(2000, 2006), correlation=0.3)
    posterior = later.posterior.to_dataset()
    shift = (posterior["period"] == 2005) * 4 * posterior["ideal_point"].std("group")
    later["posterior"] = xr.DataTree(posterior.assign(ideal_point=posterior["ideal_point"] + shift))
    earlier, _ = synthetic(periods=range(2000, 2005), correlation=0.3)
    earlier["posterior"] = xr.DataTree(posterior.sel(period=range(2000, 2005)))
    earlier = identify(earlier, rotation="oblimin", anchors={"social": "-q01", "economic": "q00"})
    aligned = identify(later, reference=earlier)
    assert list(aligned.posterior["dimension"].values) == ["social", "economic"]
    assert_allclose(mean(aligned, "ideal_point")[:5], mean(earlier, "ideal_point"), atol=0.01)
    assert_allclose(mean(aligned, "cutpoint"), mean(earlier, "cutpoint"), atol=0.01)


def test_a_reference_that_measures_something_else_is_named():
    other = synthetic_fit(loading=np.random.default_rng(0).normal(0, 0.4, (8, 2)), draws=20)
    with pytest.warns(ModgirtWarning, match="congruence"):
        identify(synthetic_fit(draws=20), reference=other)
    with pytest.raises(ModgirtError, match="shares 0 group-periods"):
        identify(synthetic_fit(periods=(1, 2), draws=20), reference=other)


def test_constraints_survive():
    raw, truth = synthetic(confirmatory=True, correlation=0.5)
    fit = identify(identify(raw, standardize="first"))
    for name in ("loading", "discrimination"):
        assert (fit.posterior[name].values[:, :, truth["loading"] == 0] == 0).all()
    assert_allclose(mean(fit, "loading"), truth["loading"], atol=0.01)
    assert summary(fit, "correlation")["mean"][1] == pytest.approx(0.5, abs=0.01)
    with pytest.raises(ModgirtError, match=r"destroy the zeros.*leave out rotation="):
        identify(fit, rotation="varimax")
    with pytest.raises(ModgirtError, match="would reverse 'dim1'"):
        identify(fit, anchors={"dim1": "-q00"})


def test_an_unsigned_confirmatory_dimension_is_reflected_to_one_side():
    raw, truth = synthetic(confirmatory=True)
    raw["constant_data"]["sign"].values[:, 1] = 0
    for name in ("ideal_point", "loading", "discrimination"):
        raw["posterior"][name].values[0, ..., 1] *= -1
    assert_allclose(mean(identify(raw), "loading"), truth["loading"], atol=0.01)


def test_single_precision_stays_single():
    single, double = (synthetic_fit(**EVERYTHING, dtype=t, draws=20) for t in (np.float32, float))
    for name, values in single.posterior.data_vars.items():
        assert values.dtype == np.float32
        assert_allclose(values, double.posterior[name], atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"anchors": {"a": "q0"}}, "no item 'q0'. Did you mean"),
        ({"anchors": {"a": "q00", "b": "-q00"}}, "cannot anchor two"),
        ({"anchors": {"a": "q00", "b": "q01", "c": "q02"}}, "3 anchors"),
        ({"anchors": ["q00"]}, "maps names to items"),
        ({"standardize": 1990}, "no period '1990'"),
        ({"target": pd.DataFrame({"a": [0.0]}, index=["q00"])}, "one for each of the 2"),
        ({"target": {"a": {"taxes": 0}, "b": {}}}, "no item 'taxes'"),
        ({"target": {"a": {"q00": "x"}, "b": {}}}, "holds numbers"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(ModgirtError, match=message):
        identify(synthetic(draws=3)[0], **options)


def test_part_of_a_fit_is_refused():
    fit = synthetic_fit(draws=4)
    assert identify(fit.isel(draw=[0, 1])).posterior.sizes["draw"] == 2
    with pytest.raises(ModgirtError, match="periods were selected"):
        identify(fit.isel(period=[0, 1]))
    with pytest.raises(ModgirtError, match="not a whole fit"):
        identify(fit.posterior)
