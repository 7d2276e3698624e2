import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from synthetic import synthetic_fit

from modgirt import (
    ModgirtError,
    ModgirtWarning,
    contrast,
    domain_probabilities,
    poststratify,
    predict,
    summary,
)
from modgirt.results.tree import group_table

pytestmark = pytest.mark.filterwarnings("error::modgirt.ModgirtWarning")
WALES = ["Wales, female", "Wales, male"]


@pytest.fixture
def fit():
    return synthetic_fit(draws=20, item_bias=["country"])


@pytest.fixture
def census(fit):
    table = group_table(fit).reset_index(drop=True)
    return table.assign(people=np.where(table["sex"] == "female", 150, 50))


def test_strata_are_weighted_means_whatever_the_order_of_rows(fit, census):
    shuffled = pl.from_pandas(census.sample(frac=1, random_state=0))
    result = poststratify(fit, shuffled, by="country", size="people")
    assert result.dims == ("chain", "draw", "period", "country", "dimension")
    assert result["interpolated"].values.tolist() == [False, False, True, False]
    female, male = (fit.posterior["ideal_point"].sel(group=group).values for group in WALES)
    assert_allclose(result.sel(country="Wales"), 0.75 * female + 0.25 * male)
    crossed = poststratify(fit, census, by=["sex", "country"], size="people")
    assert_allclose(crossed.sel(country="Wales", sex="male"), male)


def test_strata_may_be_coarser_and_rows_finer_than_groups(fit, census):
    finer = census.merge(pd.DataFrame({"age": ["young", "old"]}), how="cross")
    finer["welsh"] = finer["country"] == "Wales"
    result = poststratify(fit, finer, by="welsh", size="people").sel(welsh=True)
    assert_allclose(
        result, poststratify(fit, census, by="country", size="people").sel(country="Wales")
    )
    with pytest.raises(ModgirtError, match="repeats"):
        poststratify(fit, finer.drop(columns="age"), size="people")


def test_populations_vary_by_period(fit, census):
    women = (census["sex"] == "female") * 1.0
    table = pd.concat(
        [census.assign(year=1999, people=1 - women), census.assign(year=2003, people=women)]
    )
    with pytest.raises(ModgirtError, match=r"period\(s\) '2000', '2001', '2002'"):
        poststratify(fit, table, size="people")
    female, male = (fit.posterior["ideal_point"].sel(group=group, drop=True) for group in WALES)
    share = xr.DataArray([0.25, 0.5, 0.75, 1], dims="period")
    result = poststratify(fit, table, by="country", size="people", periods="interpolate")
    assert_allclose(result.sel(country="Wales"), female * share + male * (1 - share))


def test_the_survey_supplies_a_population(fit):
    weights = fit.constant_data["population"].sel(group=WALES).values[:, 0]
    total = fit.constant_data["population"].sel(group=WALES).values.sum(axis=1)
    share = np.interp(range(4), [0, 1, 3], (weights[[0, 1, 3]] / total[[0, 1, 3]]))[:, None]
    female, male = (fit.posterior["ideal_point"].sel(group=group).values for group in WALES)
    assert_allclose(
        poststratify(fit, by="country").sel(country="Wales"), female * share + male * (1 - share)
    )
    fit["constant_data"]["population"].values[0, :4] = 0
    with pytest.warns(ModgirtWarning, match="trends mix opinion with coverage"):
        poststratify(fit)
    poststratify(fit, periods="average")
    del fit["constant_data"]["population"]
    with pytest.raises(ModgirtError, match="made from counts"):
        poststratify(fit, by="country")


def test_probabilities_are_averaged_after_the_link(fit, census):
    rows = pd.DataFrame({"sex": ["female", "male"]}).assign(
        country="Wales", year=2001, item="q01", response=3
    )
    result = poststratify(
        fit, census, by="country", size="people", quantity="probability", items=["q01"]
    )
    assert result["answer"].values.tolist() == ["q01 = 1", "q01 = 2", "q01 = 3"]
    assert_allclose(
        result.sel(country="Wales", period=2001, answer="q01 = 3"),
        predict(fit, rows).values @ [0.75, 0.25],
    )


def test_domains_average_the_upper_half(fit, census):
    rows = pd.DataFrame(
        {"item": ["q00", "q04", "q04", "q02", "q02", "q02"], "response": [2, 2, 3, 3, 4, 5]}
    )
    p = predict(fit, rows.assign(country="Wales", sex="male", year=2002)).values
    expected = p @ [1, 0.5, 1, 0.5, 1, 1] / 3
    domains = {"up": ["q00", "q02", "q04"], "down": ["-q00", "-q02", "-q04"]}
    result = domain_probabilities(fit, domains=domains).sel(group="Wales, male", period=2002)
    assert_allclose(result, np.stack([expected, 1 - expected], axis=-1))
    each = domain_probabilities(fit).sel(group=WALES).transpose(..., "group")
    national = poststratify(fit, census, by="country", size="people", quantity="domain")
    assert_allclose(national.sel(country="Wales"), each.values @ [0.75, 0.25])
    with pytest.warns(ModgirtWarning, match="'q06' run.* against the other items"):
        domain_probabilities(fit, domains={"mixed": ["q00", "q02", "q04", "-q06"]})


def test_case_23_opposed_draws_give_an_interval_of_zero_width(fit, census):
    theta = fit["posterior"]["ideal_point"].values
    theta[:, :, :, 1::2] = -theta[:, :, :, ::2]
    table = summary(poststratify(fit, census.assign(people=1), by="country", size="people"))
    assert_allclose(table["upper"] - table["lower"], 0, atol=1e-15)


def test_case_24_a_cell_that_the_population_lacks_is_named(fit, census):
    lacking = census.query("not (country == 'Wales' and sex == 'female')")
    message = r"lacks 'Wales, female' \(\d+\.?\d*%\)"
    with pytest.raises(ModgirtError, match=message):
        poststratify(fit, lacking, by="country", size="people")
    with pytest.warns(ModgirtWarning, match=message):
        poststratify(fit, lacking, by="country", size="people", unmatched="drop")
    yearly = pd.concat(
        [lacking.assign(year=2000), *(census.assign(year=y) for y in (2001, 2002, 2003))]
    )
    with pytest.raises(ModgirtError, match=r"\(in '2000'\) lacks 'Wales, female'"):
        poststratify(fit, yearly, size="people")


def test_case_24_a_cell_never_sampled_is_named_with_its_share(fit, census):
    extra = pd.concat([census, pd.DataFrame({"country": ["Ulster"], "sex": "male", "people": 250})])
    with pytest.raises(ModgirtError, match=r"no estimate for 'Ulster, male' \(20%\)"):
        poststratify(fit, extra, size="people")
    cell_group = fit["constant_data"]["cell_group"].values
    cell_group[cell_group == 9] = 8
    with pytest.warns(ModgirtWarning, match=r"Nobody was surveyed in 'Wales, male' \(5%\)"):
        poststratify(fit, census, size="people")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"people": -1}, {}, "not negative"),
        ({"people": np.nan}, {}, "'people' of the population is missing"),
        ({"people": 0}, {}, "No row of the population that has people"),
        ({}, {"size": None}, "Name the column of sizes"),
        ({}, {"by": "contry"}, "Did you mean 'country'"),
        ({}, {"quantity": "probabilities"}, "Did you mean 'probability'"),
        ({}, {"items": "q00"}, "needs quantity='probability'"),
        ({"year": 1950}, {}, "No value of 'year'"),
    ],
)
def test_bad_populations_are_explained(fit, census, change, options, message):
    with pytest.raises(ModgirtError, match=message):
        poststratify(fit, census.assign(**change), **{"size": "people", **options})


def test_contrasts_are_taken_within_draws(fit):
    theta = fit.posterior["ideal_point"].sel(dimension="dim2")
    gap = (theta.sel(group=WALES[1]) - theta.sel(group=WALES[0])).sel(period=2001).values
    table = contrast(fit, {"sex": "male"}, {"sex": "female"})
    row = table.set_index(["period", "country", "dimension"]).loc[2001, "Wales", "dim2"]
    assert_allclose(
        [row["mean"], row["sd"], row["lower"]],
        [gap.mean(), gap.std(ddof=1), np.quantile(gap, 0.05)],
    )
    assert row["probability"] == (gap > 0).mean()

    national = poststratify(fit, by="country")
    change = contrast(national, {"year": 2003, "country": "NA"}, {"year": 2000, "country": "Wales"})
    expected = national.sel(period=2003, country="NA") - national.sel(period=2000, country="Wales")
    assert_allclose(change["mean"], expected.mean(("chain", "draw")))


def test_a_contrast_names_what_it_cannot_pair(fit):
    draws = fit.posterior["ideal_point"].drop_sel(group="Wales, male")
    with pytest.warns(ModgirtWarning, match="no counterpart.*'Wales, female'"):
        assert contrast(draws, {"sex": "male"}, {"sex": "female"})["country"].nunique() == 4
    for first, second, message in [
        ({"sex": "mael"}, {"sex": "female"}, "Did you mean 'male'"),
        ({"sex": "male"}, {"country": "Wales"}, "the same things"),
        ({"gender": 1}, {"gender": 2}, "no label 'gender'"),
        ({"period": 1}, {"period": 2000}, "no period '1'"),
    ]:
        with pytest.raises(ModgirtError, match=message):
            contrast(fit, first, second)
