import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from surveys import ITEMS, LONG, WIDE, assert_same_counts, lengthened, wide_survey

from modgirt import ModgirtError, ModgirtWarning, Source
from modgirt.survey.tabulate import tabulate


def test_weighted_counts_match_a_groupby():
    long = lengthened(wide_survey()).dropna()
    survey = tabulate(LONG, long, weights="wt")
    cells = long.groupby(["item", "year", "region", "sex"])
    assert len(cells) == len(survey.counts)
    for i, ((item, year, region, sex), rows) in enumerate(cells):
        assert survey.items[survey.cell_item[i]].name == item
        assert survey.periods[survey.cell_period[i]] == year
        assert survey.groups.index[survey.cell_group[i]] == f"{region}, {sex}"
        shares = [rows.wt[rows.response == k].sum() / rows.wt.sum() for k in range(1, 6)]
        kish = rows.wt.sum() ** 2 / (rows.wt**2).sum()
        np.testing.assert_allclose(survey.counts[i], kish * np.array(shares))
        assert survey.respondents[i] == len(rows)


def test_every_shape_and_library_gives_the_same_counts():
    wide = wide_survey()
    long = lengthened(wide)
    counts = long.value_counts(["item", "year", "region", "sex", "response"]).reset_index()
    expected = tabulate(WIDE, wide)
    for formula, data, options in [
        (LONG, long, {}),
        (LONG, long, {"respondent": "id"}),
        (LONG, counts, {"counts": "count"}),
        (". - wt ~ region*sex | year", wide, {"respondent": "id"}),
        (WIDE, pl.from_pandas(wide), {}),
        (WIDE, pl.from_pandas(wide).lazy(), {}),
        (LONG, pa.Table.from_pandas(long), {}),
        (WIDE, wide.convert_dtypes(), {}),
        (WIDE, wide.convert_dtypes(dtype_backend="pyarrow"), {}),
        (WIDE, [Source(wide[:100]), Source(lengthened(wide[100:]), items="item")], {}),
    ]:
        assert_same_counts(tabulate(formula, data, **options), expected)


def test_long_rows_with_respondents_equal_wide_rows_even_if_identifiers_are_reused():
    wide = wide_survey()
    wide["id"] = wide.groupby("year").cumcount()
    one = tabulate(WIDE, wide, weights="wt", periods=2)
    other = tabulate(LONG, lengthened(wide), weights="wt", periods=2, respondent="id")
    np.testing.assert_allclose(one.pairs.overlap, other.pairs.overlap)
    np.testing.assert_allclose(one.pairs.correlation, other.pairs.correlation, atol=1e-6)
    np.testing.assert_allclose(one.population, other.population)
    assert one.population.sum() == pytest.approx(one.account["people"])


def test_the_order_of_rows_and_of_variables_changes_nothing():
    wide = wide_survey()
    shuffled = tabulate("q1 + q2 + q3 ~ sex*region | year", wide.sample(frac=1, random_state=1))
    assert_same_counts(shuffled, tabulate(WIDE, wide))


def test_every_row_is_accounted_for():
    wide = wide_survey().dropna().reset_index(drop=True)
    wide.loc[:2, "region"] = [None, " ", None]
    wide.loc[2:3, "year"] = np.nan
    wide.loc[4, "wt"] = 0
    wide.loc[5, ITEMS] = np.nan
    wide.loc[6:7, "q3"] = 9
    wide.loc[[0, 5], "wt"] = np.nan  # weights are judged only on rows that are used
    survey = tabulate(WIDE, wide, weights="wt", codebook={"q3": {"missing": [9]}})
    account = json.loads(json.dumps(survey.account))
    dropped = {"no region": 3, "no year": 1, "zero weight": 1, "no usable answer": 1}
    assert account["dropped"] == dropped
    assert account["rows_used"] == account["rows_read"] - 6 == len(wide) - 6
    assert account["missing_codes"] == {"q3": 2}
    assert "3 with no region" in " ".join(survey.describe().split())


def test_bad_weights_stop_with_counts_by_period():
    data = pd.DataFrame({"item": "q", "response": [0, 1, 0, 1, 1], "wt": [1, 2, np.nan, 0, -1]})
    data["year"] = [2000, 2000, 2001, 2001, 2002]
    message = r"missing in 1 \(by period, 2001: 1\) and negative in 1 \(by period, 2002: 1\)"
    with pytest.raises(ModgirtError, match=message):
        tabulate("item ~ 1 | year", data, weights="wt")


def test_zero_weights_count_for_nothing():
    wide = wide_survey()
    nobody = wide[:3].assign(wt=0, q1=7, region="East", year=1990)
    padded = tabulate(WIDE, pd.concat([nobody, wide]), weights="wt")
    assert_same_counts(padded, tabulate(WIDE, wide, weights="wt"))


@pytest.mark.parametrize("options", [{"periods": 10}, {"survey": "sex"}])
def test_the_scale_of_each_surveys_weights_changes_nothing(options):
    wide = wide_survey()
    formula = "q1 + q2 + q3 ~ region | year"
    factor = np.where(wide.sex == "f" if "survey" in options else wide.year == 2001, 1e3, 1e-3)
    one = tabulate(formula, wide, weights="wt", **options)
    other = tabulate(formula, wide.assign(wt=wide.wt * factor), weights="wt", **options)
    assert_same_counts(one, other)
    np.testing.assert_allclose(one.population, other.population)


def test_weights_are_not_cancelled_by_interview_dates():
    wide = wide_survey().assign(wave=lambda d: d.year)
    wide["day"] = pd.to_datetime(wide.year.astype(str), format="%Y") + pd.to_timedelta(
        wide.id % 300, "D"
    )
    formula = "q1 + q2 + q3 ~ region*sex | day"
    with pytest.warns(ModgirtWarning, match="days of interviews, give survey="):
        tabulate(formula, wide, weights="wt", periods="year")
    by_survey = tabulate(formula, wide, weights="wt", periods="year", survey="wave")
    assert_same_counts(by_survey, tabulate(WIDE, wide, weights="wt"))


POLLS = pd.DataFrame(
    {
        "item": "trust",
        "date": ["1999-02-01", "1999-11-20", "2001-05-05"],
        "yes": [100, 600, 500],
        "pct": [20, 60, 100],
        "n": [500, 1000, 500],
    }
)


@pytest.mark.parametrize("options", [{"successes": "yes"}, {"percent": "pct"}])
def test_two_polls_in_one_period_are_added(options):
    survey = tabulate("item ~ 1 | date", POLLS, trials="n", periods="year", **options)
    assert survey.counts.tolist() == [[800, 700], [0, 500]]
    assert survey.periods.tolist() == [1999, 2000, 2001]
    assert "pooled by adding their counts" in " ".join(survey.describe().split())


def test_microdata_beside_toplines():
    people = pd.DataFrame({"year": 2001, "trust": [1, 2, 2], "vote": [0, 1, 1]})
    polls = Source(POLLS, items="item", period="date", successes="yes", trials="n")
    arguments = ("trust + vote ~ 1 | year", [Source(people), polls])
    with pytest.raises(ModgirtError, match="the one counted as a success last"):
        tabulate(*arguments, periods="year")
    survey = tabulate(*arguments, periods="year", codebook={"trust": {"answers": [2, 1]}})
    assert survey.counts.tolist() == [[800, 700], [2, 501], [1, 2]]
    assert survey.pairs.overlap[:, 0] == pytest.approx([0, 0, 3 / (503 * 3)])
    assert survey.population is None


def test_a_population_adds_groups_without_cells():
    census = pd.DataFrame({"region": ["East", "Nord"], "sex": "f", "size": 1})
    survey = tabulate(WIDE, wide_survey(), population=census)
    assert list(survey.groups.index[~survey.surveyed.any(axis=0)]) == ["East, f"]
    assert len(survey.groups) == 7
    with pytest.raises(ModgirtError, match=r"No group of population= .* is in the sample"):
        tabulate(WIDE, wide_survey(), population=census.assign(sex="female"))
    with pytest.raises(ModgirtError, match="'sex' has numbers in one table and text in another"):
        tabulate(WIDE, wide_survey(), population=census.assign(sex=1))


def test_a_header_in_another_letter_case_gives_the_same_counts():
    wide = wide_survey()
    for formula, data in [(WIDE, wide), (LONG, lengthened(wide))]:
        shouted = tabulate(formula, data.rename(columns=str.upper), weights="wt")
        assert_same_counts(shouted, tabulate(formula, data, weights="wt"))
    two = wide.rename(columns={"sex": "Sex"}).assign(SEX=1)
    with pytest.raises(ModgirtError, match="no column 'sex'"):
        tabulate(WIDE, two)


def test_long_rows_without_respondents_are_said_to_be_independent():
    survey = tabulate(LONG, lengthened(wide_survey()))
    assert survey.pairs is None
    assert "treated as independent" in survey.describe()


def test_one_item_in_its_own_column():
    assert [i.name for i in tabulate("q2 ~ region", wide_survey(), response="q2").items] == ["q2"]
    with pytest.raises(ModgirtError, match="give response='q2' too"):
        tabulate("q2 ~ region", wide_survey())


def test_labels_of_groups_stay_distinct_and_doubtful_levels_are_named():
    data = pd.DataFrame({"a": ["x, y", "x", "X"], "b": ["z", "y, z", "NA"], "q": [0, 1, 1]})
    with pytest.raises(ModgirtError, match="levels of 'a' are spelt almost alike: 'X', 'x'"):
        tabulate("q ~ a*b", data, response="q")
    data.loc[2, "a"] = "w"
    with pytest.warns(ModgirtWarning, match="'NA' counts as a level of 'b'"):
        assert tabulate("q ~ a*b", data, response="q").groups.index.is_unique


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("q1 + q2 ~ regoin", {}, {}, r"Did you mean 'region'\?(.|\n)*\^{6}"),
        (WIDE, {}, {"weights": "wtt"}, "weights=: There is no column 'wtt'. Did you mean 'wt'"),
        (WIDE, {}, {"weights": "q1"}, "another role too"),
        (WIDE, {}, {"weights": "sex"}, "another role too"),
        (WIDE, {"wt": "heavy"}, {"weights": "wt"}, "must hold numbers, but has 'heavy'"),
        (WIDE, {}, {"counts": "wt"}, "counts= cannot be used with several items"),
        ("q1 + q2 ~ sex", {}, {"periods": 2}, "needs a period in the formula"),
        ("q1 + wt ~ sex", {}, {}, "Item 'wt' has .* Is it a continuous column"),
        ("q1 + q2 ~ wt", {}, {}, "'wt' looks continuous"),
        (
            "q1 + q2 ~ id | year",
            {"year": lambda d: 1000 + 2 * d.id + d.id % 2},
            {},
            "250,000 group",
        ),
        (WIDE, {"sex": None}, {}, "No row of the data can be used. 400 have no sex"),
    ],
)
def test_refusals_of_wide_data(formula, change, options, message):
    with pytest.raises(ModgirtError, match=message):
        tabulate(formula, wide_survey().assign(**change), **options)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"successes": "yes"}, "needs trials="),
        ({"yes": 501}, {"successes": "yes", "trials": "n"}, "501 in row 1 .* from 0 to 500"),
        ({"pct": 0.4}, {"percent": "pct", "trials": "n"}, "seems to hold proportions"),
        ({"n": np.nan}, {"percent": "pct", "trials": "n"}, r"'n' \(trials\) is blank in row 1"),
        ({"n": -1}, {"response": "yes", "counts": "n"}, "must be 0 or more"),
        ({}, {"response": "yes", "counts": "n", "weights": "pct"}, "taken as given"),
        (
            {"yes": [0, 1, 1], "n": 7},
            {"response": "yes", "respondent": "n"},
            "'7' answers .* twice",
        ),
    ],
)
def test_refusals_of_long_data(change, options, message):
    with pytest.raises(ModgirtError, match=message):
        tabulate("item ~ 1", POLLS.assign(**change), **options)
