import datetime
import json

import pandas as pd
import pytest

from modgirt import ModgirtError
from modgirt.survey.periods import locate
from modgirt.survey.tabulate import tabulate

YEARS = list(range(2000, 2006))


def survey_of(values, periods=None):
    data = pd.DataFrame({"item": "q", "t": values, "yes": range(1, len(values) + 1), "n": 99})
    return tabulate("item ~ 1 | t", data, successes="yes", trials="n", periods=periods)


def days(*dates):
    return list(pd.to_datetime(dates))


@pytest.mark.parametrize(
    ("values", "option", "grid", "positions"),
    [
        ([2005, 2000, 2001], None, YEARS, [5, 0, 1]),
        (["2005", "2000", "2001"], None, YEARS, [5, 0, 1]),
        ([2000.0, 2002.0, 2006.0], None, [2000, 2002, 2004, 2006], [0, 1, 3]),
        ([2000, 2002], 1, [2000, 2001, 2002], [0, 2]),
        ([9, 10, 8], None, [8, 9, 10], [1, 2, 0]),
        ([2000.5, 2001, 2002], None, [2000.5, 2001, 2001.5, 2002], [0, 1, 3]),
        ([2000.9, 2001.1], 1, [2000, 2001], [0, 1]),
        ([1973, 1974, 1977], 2, [1973, 1975, 1977], [0, 0, 2]),
        (["1973-12-31", "1976-01-01"], "biennium", [1973, 1975], [0, 1]),
        (["2003-2004", "1999-2000"], None, ["1999-2000", "2001-2002", "2003-2004"], [2, 0]),
        (["1999/00", "2000/01"], None, ["1999/00", "2000/01"], [0, 1]),
        (["2005Q1", "Q3 2004", "2004Q4"], None, ["2004Q3", "2004Q4", "2005Q1"], [2, 0, 1]),
        (pd.PeriodIndex(["2004Q4", "2005Q1"], freq="Q"), None, ["2004Q4", "2005Q1"], [0, 1]),
        (days("2004-12-15", "2005-01-15"), None, days("2004-12-15", "2005-01-15"), [0, 1]),
        (days("2004-02-29", "2004-03-31"), None, days("2004-02-29", "2004-03-31"), [0, 1]),
        (days("2004-03-31", "2004-04-02"), "quarter", days("2004-01-01", "2004-04-01"), [0, 1]),
        (days("2024-01-07", "2024-01-08"), "week", days("2024-01-01", "2024-01-08"), [0, 1]),
        ([200412, 200501], "month", days("2004-12-01", "2005-01-01"), [0, 1]),
        (["31/12/2004", "02/01/2005"], "month", days("2004-12-01", "2005-01-01"), [0, 1]),
        (["12/31/2004", "01/02/2005"], "month", days("2004-12-01", "2005-01-01"), [0, 1]),
        (["3 May 2000", "Feb 1, 2001", "20020304"], "year", YEARS[:3], [0, 1, 2]),
        (["01/02/2000", "03/04/2001"], "year", YEARS[:2], [0, 1]),
        ([datetime.date(2000, 5, 1), 2002], "year", YEARS[:3], [0, 2]),
        (["post", "pre"], ["pre", "during", "post"], ["pre", "during", "post"], [2, 0]),
        ([2001, 2003], range(2000, 2006), YEARS, [1, 3]),
        (pd.Categorical(list("az"), list("yzmab"), ordered=True), None, list("zma"), [2, 0]),
    ],
)
def test_the_grid(values, option, grid, positions):
    survey = survey_of(values, option)
    assert survey.periods.tolist() == grid
    assert survey.surveyed[:, 0].nonzero()[0].tolist() == sorted(set(positions))
    rule = json.loads(json.dumps(survey.period_rule))
    assert locate(rule, survey.periods, values).tolist() == positions
    assert locate(rule, survey.periods, survey.periods).tolist() == list(range(len(grid)))


def test_the_step_and_the_gaps_are_printed():
    text = " ".join(survey_of([2000, 2002, 2006]).describe().split())
    assert "in steps of 2; 1 unsurveyed and interpolated: '2004'" in text


@pytest.mark.parametrize(
    ("values", "option", "message"),
    [
        (["wave 2", "wave 10"], None, "their order is unknown"),
        (["2004-05-03", "2004-07-20"], None, "no regular step.*periods='year'"),
        (["01/02/2004", "03/04/2004"], "month", "could have the day or the month first"),
        (["13/02/2004", "03/14/2004"], "month", "mix two orders"),
        (["24/05/86", "13/01/87"], "year", "'24/05/86' is not a date"),
        (["2004-02-30"], "year", "'2004-02-30' is not a date"),
        ([38138, 38500], "year", "'38138' is not a date"),
        ([2004, 2005], "month", "'2004' is not a date"),
        ([20040531, 20050101], None, "look like dates given as numbers"),
        ([2004, 2005, 9999], None, "limit is 1,200. Is a date given as a year"),
        ([2004, float("inf")], None, "'inf' is not a number"),
        ([2000.123, 2001.7], None, "no common step"),
        ([2000, 2001], "yaer", "Did you mean 'year'"),
        ([2000, 2001], 0, "a positive width"),
        (["2004-05-03"], 2, "periods='2 years'"),
        ([2000, 2001], [2000, 2002], "'2001' are not on the grid"),
        ([2000, 2001], [2001, 2000], "in time order"),
    ],
)
def test_refusals(values, option, message):
    with pytest.raises(ModgirtError, match=f"Column 't': .*{message}"):
        survey_of(values, option)


@pytest.mark.parametrize("value", [1998, 2001, 2004])
def test_a_value_off_the_grid_is_not_placed(value):
    survey = survey_of([2000, 2002])
    with pytest.raises(ModgirtError, match="not on the grid"):
        locate(survey.period_rule, survey.periods, [value])
