import numpy as np
import pytest
from numpy.testing import assert_allclose
from synthetic import synthetic, synthetic_fit

from modgirt import ModgirtError, ModgirtWarning, identify, summary


def test_rows_are_labelled_and_match_numpy():
    fit = synthetic_fit(draws=50)
    table = summary(fit, ci_prob=0.5).set_index(["period", "country", "sex", "dimension"])
    draws = fit.posterior["ideal_point"].sel(period=2002, group="NA, male", dimension="dim2").values
    row = table.loc[2002, "NA", "male", "dim2"]
    expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.25, 0.75])]
    assert_allclose(row[["mean", "sd", "lower", "upper"]].astype(float), expected)
    assert row["interpolated"]


def test_case_4_every_variable_has_a_table_without_padding():
    options = {
        "item_bias": ["sex"],
        "item_drift": True,
        "spread": ["country"],
        "hierarchical": True,
    }
    fit = synthetic_fit(**options, layered=True, n_items=3, draws=10)
    for name, draws in fit.posterior.data_vars.items():
        table = summary(fit, name)
        assert len(table) == draws[0, 0].size
        assert table["mean"].notna().all()
    assert summary(fit, "cutpoint")["cut"].tolist() == [
        *("q00 > 1", "q01 > 1", "q01 > 2", "q02 > 1", "q02 > 2", "q02 > 3", "q02 > 4")
    ]


def test_loadings_have_the_papers_beta_beside_them():
    fit = synthetic_fit(draws=10)
    assert_allclose(
        summary(fit, "loading")["discrimination"], summary(fit, "discrimination")["mean"]
    )


def test_sigma_from_counts_is_not_a_finding():
    with pytest.warns(ModgirtWarning, match="Counts do not identify"):
        summary(synthetic_fit(draws=5), "within_cov")


def test_the_item_that_misbehaves_most_comes_first():
    raw, _ = synthetic(item_bias=["country", "sex"], item_drift=True, draws=50)
    raw["posterior"]["item_shift"].loc[{"bias": "q03, country = Wales"}] += 2
    table = summary(identify(raw), "item_bias")
    assert table.iloc[0, :4].tolist() == ["q03", "country", "Wales", "shift"]
    assert table["excludes_zero"].iloc[[0, -1]].tolist() == [True, False]
    drift = summary(identify(raw), "item_drift")
    assert drift["asked"].tolist() == (drift["period"] != 2002).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "loadings"}, "Did you mean 'loading'"),
        ({"variable": "item_bias"}, "Fit with item_bias="),
        ({"ci_prob": 90}, "a probability such as 0.9"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(ModgirtError, match=message):
        summary(synthetic_fit(draws=5), **options)
