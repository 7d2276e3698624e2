import tracemalloc

import arviz as az
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from synthetic import synthetic, synthetic_fit

from modgirt import (
    ModgirtError,
    ModgirtWarning,
    item_fit,
    log_likelihood,
    predict,
    predictive_check,
)
from modgirt.results.response import Cells, answer_probabilities, fitted_cells

OPTIONS = {"layered": True, "item_bias": ["country", "sex"], "item_drift": True, "spread": ["sex"]}
ROWS = pd.DataFrame(
    {"item": "q02", "response": [1, 2, 3, 4, 5], "country": "Wales", "sex": "male", "year": 2003}
)


def by_hand(fit, item, country, sex, year, sampled=False):
    """One draw's probabilities in one cell, by label, from the equations."""
    p, group = fit.posterior.to_dataset().isel(chain=1, draw=2), f"{country}, {sex}"
    place = {"period": year, "group": group}
    theta = p["ideal_point"].sel(place) + sampled * p["sample_offset"].sel(place)
    bias = p.sel(bias=[f"{item}, country = {country}", f"{item}, sex = {sex}"])
    location = theta @ p["loading"].sel(item=item) + bias["item_shift"].sum()
    location += p["item_drift"].sel(period=year, item=item)
    scale = np.exp(bias["item_log_scale"].sum() + p["log_spread"].sel(spread=f"sex = {sex}"))
    scale *= np.sqrt(1 - sampled * 0.25 / 200)
    if sampled and "cell_shift" in p:
        own = p.sel(noise=f"{item}, {group}, {year}")
        location, scale = location + own["cell_shift"], scale * np.exp(own["cell_log_scale"])
    cuts = p["cutpoint"].values[p["cut_item"].values == item]
    return np.diff(stats.norm.cdf([-np.inf, *cuts, np.inf], float(location), float(scale)))


def test_probabilities_follow_the_equations():
    fit = synthetic_fit(**OPTIONS, cell_noise=True, draws=4)
    expected = by_hand(fit, "q02", "Wales", "male", 2003)
    assert_allclose(predict(fit, ROWS.iloc[::-1])[1, 2], expected[::-1])
    assert_allclose(
        predict(fit, ROWS.assign(year="2003", response=ROWS["response"] * 1.0))[1, 2], expected
    )
    unsurveyed = predict(fit, ROWS.assign(year=2002))
    assert_allclose(unsurveyed[1, 2], by_hand(fit, "q02", "Wales", "male", 2002))


def test_a_new_survey_gets_cell_noise_with_long_tails():
    fit = synthetic_fit(cell_noise=True, overdispersion=False, noise=1e-6, draws=2000)
    fit["posterior"]["cell_scale_sd"] *= 0
    row = ROWS.iloc[:1]
    share = predict(fit, row, kind="counts", trials=1e10, seed=1) / 1e10
    shift = (stats.norm.ppf(predict(fit, row)) - stats.norm.ppf(share)).ravel()
    assert stats.kstest(shift, stats.t(3, scale=0.1).cdf).pvalue > 0.01


@pytest.mark.parametrize("overdispersion", [False, True])
def test_log_likelihood_matches_scipy(overdispersion):
    fit = synthetic_fit(**OPTIONS, overdispersion=overdispersion, cell_noise=True, draws=4)
    with pytest.warns(ModgirtWarning, match="loo and WAIC will flatter"):
        pointwise, counts = log_likelihood(fit).log_likelihood["count"], fitted_cells(fit)[1]
    for cell in (0, 40, 70):
        one = pointwise.isel(cell=cell, chain=1, draw=2)
        labels = (
            one["cell_item"].item(),
            *one["cell_group"].item().split(", "),
            one["cell_period"].item(),
        )
        p = by_hand(fit, *labels, sampled=True)
        y = counts[cell, : len(p)]
        if overdispersion:
            alpha = fit.posterior["concentration"].values[1, 2] * p
            assert one == pytest.approx(stats.dirichlet_multinomial.logpmf(y, alpha, 200))
        else:
            assert one == pytest.approx(stats.multinomial.logpmf(y, 200, p))


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_loo_works():
    fit = synthetic_fit(noise=0.005)
    pointwise = log_likelihood(fit, draws=400)
    assert pointwise.posterior.sizes["draw"] == pointwise.sample_stats.sizes["draw"] == 200
    total = pointwise.log_likelihood["count"].sum("cell").mean().item()
    assert az.loo(pointwise).elpd == pytest.approx(total, rel=0.01)
    assert "log_likelihood" not in fit


def test_case_4_no_padding_shows():
    fit = synthetic_fit(draws=3)
    p = predict(fit)
    assert p.sizes["row"] == fit.observed_data.sizes["row"]
    assert (p > 0).all()
    assert_allclose(np.bincount(fit.constant_data["row_cell"], p[0, 0]), 1)
    assert predictive_check(fit).groupby("item").size().tolist() == [2, 3, 5, 2, 3, 5, 2, 3]


def test_far_tails_are_accurate():
    fit = synthetic_fit(n_dims=1, periods=None, draws=1, chains=1)
    fit["posterior"]["ideal_point"].values[:] = -40
    cells = Cells(np.array([2]), np.array([0]), np.array([0]))
    (block,) = answer_probabilities(fit, cells, rng=np.random.default_rng(0))
    z = fit.posterior["cutpoint"].values[0, 0, 3:7] + 40 * fit.posterior["loading"].values[0, 0, 2]
    assert_allclose(block.p[0, 0, 1:], -np.diff([*stats.norm.sf(z), 0]), rtol=1e-10)


@pytest.mark.parametrize("overdispersion", [False, True])
def test_counts_have_the_noise_of_cells_and_sampling(overdispersion):
    fit = synthetic_fit(overdispersion=overdispersion, noise=0, draws=3000, n_items=3)
    p = predict(fit, ROWS).values[0, 0]
    counts = predict(fit, ROWS, kind="counts", trials=800, seed=1)
    assert (counts.sum("row") == 800).all()
    inflation = (800 + 400) / (1 + 400) if overdispersion else 1
    assert_allclose(counts.mean(("chain", "draw")), 800 * p, atol=1)
    assert_allclose(counts.var(("chain", "draw")), 800 * p * (1 - p) * inflation, rtol=0.06)


def test_a_new_sample_has_a_mean_of_its_own_that_its_items_share():
    fit = synthetic_fit(layered=True, noise=0, draws=2000, n_dims=1, n_items=4, periods=None)
    fit["posterior"]["within_cov"].values[:] = 0.25 / fit.posterior["loading"].values[0, 0, 0] ** 2
    cells, overlap = (
        Cells(np.array([0, 3]), np.zeros(2, int), np.zeros(2, int)),
        np.full((1, 10), 0.5),
    )

    def drawn(sample):
        rng = np.random.default_rng(0)
        blocks = answer_probabilities(fit, cells, sample=sample, overlap=overlap, rng=rng)
        return np.concatenate([block.p[:, :, 0] for block in blocks])

    new = stats.norm.ppf(drawn("new")) * np.sqrt(1 - 0.5 * 0.25)
    assert new[:, 0].var() == pytest.approx(0.5 * 0.25, rel=0.06)
    assert np.corrcoef(new.T)[0, 1] > 0.999
    assert drawn("new")[:, 0].mean() == pytest.approx(drawn("population")[0, 0], abs=0.005)
    assert drawn("same").std(axis=0).max() < 1e-9


def test_a_pair_that_was_not_fitted_takes_its_bias_from_the_prior():
    fit = synthetic_fit(item_bias=["country"], missing=0.8, noise=0, draws=2000, n_answers=[2])
    fit["posterior"]["item_scale_sd"].values[:] = 0
    p = fit.posterior
    item, country = next(
        (item, country)
        for item in p["item"].values
        for country in p["country"].values
        if f"{item}, country = {country}" not in p["bias"]
    )
    rows = ROWS[:2].assign(item=item, country=country, response=2, year=[2000, 2003])
    z = stats.norm.ppf(predict(fit, rows, seed=1).values.reshape(-1, 2))
    assert z[:, 0].std() == pytest.approx(0.1, rel=0.05)
    assert np.ptp(z[:, 0] - z[:, 1]) < 1e-9


def test_checks_are_calibrated_when_the_model_is_true():
    fit = synthetic_fit(**OPTIONS, noise=0.001, n_countries=20, draws=200)
    table = predictive_check(fit, by="cell", draws=400)
    assert table["observed"].between(table["lower"], table["upper"]).mean() == pytest.approx(
        0.9, abs=0.03
    )
    assert item_fit(fit)["ratio"].mean() == pytest.approx(1, abs=0.08)
    by_sex = predictive_check(fit, by="sex", draws=10)
    assert_allclose(by_sex.groupby(["item", "sex"])["observed"].sum(), 1)
    assert predictive_check(fit, by="year", draws=10)["period"].nunique() == 3


def test_case_18_pointwise_quantities_come_in_chunks():
    raw, _ = synthetic(n_items=40, n_countries=150, draws=60, dtype=np.float32)
    assert raw.observed_data.sizes["row"] > 100_000
    assert "log_likelihood" not in raw
    tracemalloc.start()
    result = log_likelihood(raw).log_likelihood["count"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - result.nbytes < 0.5 * 120 * raw.observed_data.sizes["row"] * 8


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (ROWS.drop(columns="sex"), {}, "no column in the data named 'sex'"),
        (ROWS.assign(item="q2"), {}, "no item 'q2'. Did you mean 'q02'"),
        (ROWS.assign(response=9), {}, "no answer to 'q02' coded '9'"),
        (ROWS.assign(country="Peru"), {}, "no group 'Peru, male'"),
        (ROWS.assign(country=np.nan), {}, "keep_default_na=False"),
        (ROWS.assign(year=2010), {}, "2000 to 2003, do not include '2010'"),
        (ROWS.assign(year=2002), {"kind": "counts"}, "were not surveyed.*trials="),
        (ROWS, {"kind": "counts", "trials": "response"}, "must agree"),
        (ROWS, {"kind": "counts", "trials": -1}, "trials= is a number"),
        (ROWS, {"trials": 5}, "Add kind='counts'"),
        (ROWS, {"kind": "count"}, "Did you mean 'counts'"),
        (ROWS, {"draws": 0}, "positive whole number"),
        (ROWS[:0], {}, "has no rows"),
    ],
)
def test_bad_rows_are_named(data, options, message):
    with pytest.raises(ModgirtError, match=message):
        predict(synthetic(draws=2)[0], data, **options)
