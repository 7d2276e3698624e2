"""The numbers on each figure are read back from its artists and compared with the draws."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from synthetic import synthetic_fit

import modgirt
from modgirt import ModgirtError, ModgirtWarning, plot

SAMPLE = ("chain", "draw")


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def key(ax):
    return [text.get_text() for text in ax.figure.legends[0].get_texts()]


def test_a_trend_is_the_mean_and_the_quantiles_of_its_draws(fit):
    who = {"country": "Wales", "sex": "male"}
    ax = plot.trends(fit, dimension="dim2", select=who, ci_prob=0.5)
    draws = fit["posterior"]["ideal_point"].sel(group="Wales, male", dimension="dim2")
    path, surveyed, interpolated = ax.lines
    np.testing.assert_allclose(path.get_ydata(), draws.mean(SAMPLE))
    band = ax.collections[0].get_paths()[0].vertices
    np.testing.assert_allclose(
        np.unique(band[band[:, 0] == 2001, 1]), np.quantile(draws.sel(period=2001), [0.25, 0.75])
    )
    assert list(surveyed.get_xdata()) == [2000, 2001, 2003]
    assert list(interpolated.get_xdata()) == [2002]
    assert interpolated.get_markerfacecolor() == "white"
    assert key(ax) == ["Wales, male", "50% interval", "interpolated"]


def test_a_group_that_missed_a_survey_is_hollow(fit):
    fit = fit.copy(deep=True)
    fit["constant_data"]["surveyed"].loc[{"period": 2003, "group": "Wales, male"}] = False
    ax = plot.trends(fit, dimension="dim1", select={"group": "Wales, male"})
    assert list(ax.lines[2].get_xdata()) == [2002, 2003]
    ax = plot.ideal_points(fit, dimension="dim1")
    assert [row_names(ax)[row] for row in ax.lines[2].get_ydata()] == ["Wales, male"]


def test_poststratified_trends(fit):
    national = modgirt.poststratify(fit, by="country")
    axes = plot.trends(national)
    wales = national.sel(country="Wales", dimension="dim2").mean(SAMPLE)
    np.testing.assert_allclose(axes[1].lines[6].get_ydata(), wales)
    assert key(axes[0])[:3] == ["England", "Scotland", "Wales"]
    assert len(plot.trends(national, facet="country")) == 3
    assert plot.trends(national.sel(dimension="dim1")).get_title("left") == "dim1"
    assert (
        plot.trends(modgirt.poststratify(fit, quantity="domain"))[0].get_ylabel() == "Probability"
    )


@pytest.mark.parametrize(("n_countries", "n_panels"), [(3, 2), (5, 10), (80, 2)])
def test_the_layout_follows_the_number_of_groups(n_countries, n_panels):
    assert len(plot.trends(synthetic_fit(n_countries=n_countries, draws=10))) == n_panels


@pytest.mark.parametrize(
    "periods", [pd.date_range("2020-01-01", periods=3, freq="MS"), ("9-10", "11-12", "13-14")]
)
def test_dates_and_named_periods_keep_their_order(periods):
    fit = synthetic_fit(n_countries=2, periods=tuple(periods), unsurveyed=(), draws=10)
    ax = plot.trends(fit, dimension="dim1")
    ax.figure.draw_without_rendering()
    assert (np.diff(ax.lines[0].get_xydata()[:, 0]) > 0).all()
    assert str(periods[-1])[:5] in plot.groups(fit).get_title("left")


def test_groups_are_ranked_on_the_first_dimension(fit):
    axes = plot.ideal_points(fit, period=2001)
    mean = fit["posterior"]["ideal_point"].sel(period=2001).mean(SAMPLE).to_pandas()
    mean = mean.sort_values("dim1", ascending=False)
    assert row_names(axes[0]) == list(mean.index)
    np.testing.assert_allclose(axes[1].lines[1].get_xdata(), mean["dim2"])


def test_the_map_takes_dimensions_in_the_order_given_and_names_never_overlap():
    fit = synthetic_fit(n_countries=80, periods=None, draws=10)
    ax = plot.groups(fit, dimension=("dim2", "dim1"))
    mean = fit["posterior"]["ideal_point"].mean(SAMPLE).to_pandas()[["dim2", "dim1"]]
    np.testing.assert_allclose(ax.collections[2].get_offsets(), mean)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 20
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    for text in ax.texts:
        np.testing.assert_allclose(text.xy, mean.loc[text.get_text()])


def test_predictors_are_differences_within_each_draw(fit):
    ax = plot.predictors(fit, dimension="dim2", baseline={"country": "Wales"})
    theta = fit["posterior"]["ideal_point"].sel(dimension="dim2")
    by_country = theta.groupby("country").mean(["group", "period"])
    gap = by_country.sel(country="England") - by_country.sel(country="Wales")
    names = row_names(ax)
    row = names.index("country: England")
    assert ax.lines[1].get_xdata()[row] == pytest.approx(float(gap.mean()))
    interval = ax.collections[0].get_segments()[row][:, 0]
    np.testing.assert_allclose(interval, np.quantile(gap, [0.05, 0.95]))
    baselines = [names[row] for row in ax.lines[2].get_ydata()]
    assert baselines == ["period: 2000", "country: Wales", "sex: female"]


def test_sorted_loadings_stay_with_their_labels(fit):
    mean = fit["posterior"]["loading"].swap_dims(item="item_label").mean(SAMPLE).to_pandas()
    axes, heat = plot.loadings(fit), plot.loading_heatmap(fit)
    assert row_names(axes[0]) != list(mean.index)
    np.testing.assert_allclose(axes[1].lines[1].get_xdata(), mean.loc[row_names(axes[0]), "dim2"])
    np.testing.assert_allclose(heat.images[0].get_array(), mean.loc[row_names(heat)])


def test_loadings_by_domain(fit):
    ax = plot.loadings_by_domain(fit, dimension="dim1", domains={"q00": "a", "q02": "a"})
    assert row_names(ax) == ["a (2)", "(no domain) (6)"]
    mean = fit["posterior"]["loading"].sel(dimension="dim1").mean(SAMPLE)
    values, height = ax.lines[-1].get_data()
    np.testing.assert_allclose(values[np.round(height) == 0], mean.sel(item=["q00", "q02"]))


def test_a_reference_is_matched_by_name(fit):
    mean = fit["posterior"]["loading"].mean(SAMPLE).to_pandas()
    reference = (mean * [2, -1]).iloc[:0:-1, ::-1]
    with pytest.warns(ModgirtWarning, match="Not drawn.*'q00'"):
        axes = plot.loadings_against(fit, reference, labels=True)
    titles = [(ax.get_title("left"), ax.get_title("right")) for ax in axes]
    assert titles == [("dim2", "r = -1.00"), ("dim1", "r = 1.00")]


def test_curves_follow_the_probit_and_show_no_padding(fit):
    axes = plot.item_curves(fit, items=["q00", "q01", "q02"])
    assert [len(ax.lines) for ax in axes] == [2, 3, 5]
    assert [ax.get_xlabel() for ax in axes] == ["dim1", "dim2", "dim1"]
    posterior = fit["posterior"]
    slope = posterior["loading"].sel(item="q01", dimension="dim2").values.reshape(-1, 1)
    cut = posterior["cutpoint"].sel(cut="q01 > 2").values.reshape(-1, 1)
    theta, top = axes[1].lines[2].get_data()
    np.testing.assert_allclose(top, norm.cdf(slope * np.asarray(theta) - cut).mean(axis=0))
    np.testing.assert_allclose(sum(line.get_ydata() for line in axes[2].lines), 1)


def test_the_check_draws_every_observed_share_once(fit):
    ax = plot.predictive_check(fit, ci_prob=0.5)
    shares = np.concatenate([line.get_ydata() for line in ax.lines[1:]])
    np.testing.assert_allclose(np.sort(shares), np.sort(fit["observed_data"]["count"] / 200))
    assert len(plot.predictive_check(fit, by="sex", items=["q01", "q02"])) == 2


def test_coverage_of_a_model_counts_its_answers():
    data = pd.DataFrame(
        [
            (item, region, year, answer, n)
            for item, year, n in [
                ("new", 2003, 5),
                ("new", 2001, 4),
                ("old", 2000, 1),
                ("old", 2001, 3),
            ]
            for region in "ab"
            for answer in (0, 1)
        ],
        columns=["item", "region", "year", "response", "n"],
    )
    ax = plot.coverage(modgirt.Model("item ~ region | year", data, counts="n"))
    assert row_names(ax) == ["old", "new"]
    assert ax.collections[0].get_array().tolist() == [[4, 12, None, None], [None, 16, None, 20]]


def test_coverage_of_a_fit(fit, static):
    ax = plot.coverage(fit, rows="country")
    assert ax.collections[0].get_array().sum() == fit["observed_data"]["count"].sum()
    assert plot.coverage(static).collections[0].get_array().shape == (8, 6)


def test_an_approximate_fit_says_so():
    fit = synthetic_fit(n_countries=2, method="approximate", draws=10)
    assert "approx. 90% interval" in key(plot.trends(fit)[0])
    assert "approx. 90% interval" in key(plot.trends(modgirt.poststratify(fit))[0])
    assert "approx. 90% interval" in plot.loadings(fit)[0].get_xlabel()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda fit: plot.trends(fit, select={"countyr": "Wales"}), "Did you mean 'country'"),
        (lambda fit: plot.trends(fit, select={"country": "Whales"}), "Did you mean 'Wales'"),
        (lambda fit: plot.trends(fit, select={"sex": []}), "Nothing is left"),
        (lambda fit: plot.trends(fit, dimension="dim3"), "no dimension 'dim3'"),
        (lambda fit: plot.trends(fit, facet="sexx"), "Did you mean 'sex'"),
        (lambda fit: plot.trends(fit, ci_prob=90), "probability such as 0.9"),
        (lambda fit: plot.trends(fit["posterior"]["loading"].mean("draw")), "needs draws"),
        (lambda fit: plot.trends(modgirt.summary(fit)), "not a whole fit"),
        (lambda fit: plot.groups(fit, period=1999), "no period '1999'"),
        (lambda fit: plot.groups(fit, dimension="dim1"), "needs two dimensions"),
        (lambda fit: plot.groups(fit, color="age"), "colour by 'age'"),
        (lambda fit: plot.predictors(fit, baseline={"sex": "man"}), "no sex 'man'"),
        (lambda fit: plot.loadings(fit, items=["q1"]), "no item 'q1'"),
        (lambda fit: plot.loadings_by_domain(fit, domains={}), "No item has a domain"),
        (lambda fit: plot.loadings_against(fit, pd.DataFrame({"dim1": [1, 2]})), "in its index"),
        (lambda fit: plot.coverage(fit, rows="period"), "both 'period'"),
    ],
)
def test_mistakes_are_named(fit, draw, message):
    with pytest.raises(ModgirtError, match=message):
        draw(fit)


def test_fits_that_a_figure_cannot_show(static):
    with pytest.raises(ModgirtError, match="no periods"):
        plot.trends(static)
    with pytest.raises(ModgirtError, match="static, so leave out period="):
        plot.ideal_points(static, period=2000)
    with pytest.raises(ModgirtError, match="not identified"):
        plot.loadings(synthetic_fit(identified=False, draws=10))
