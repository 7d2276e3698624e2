"""From files on disk to fits."""

import numpy as np
import pandas as pd
import pytest
from surveys import wide_survey

import modgirt
from modgirt import Model, ModgirtError, ModgirtWarning, draft_codebook, read_survey
from modgirt.survey.tabulate import tabulate

SPENDING = ["natenvir", "natheal", "natcity", "nateduc", "natrace", "natfare"]


def fitted(model, **options):
    idata = model.fit(seed=1, progressbar=False, **options)
    assert np.isfinite(idata["posterior"]["cutpoint"]).all()
    return idata


def series(idata):
    return modgirt.summary(idata).set_index("period")


def test_an_empty_category_gives_a_finite_fit_with_its_label():
    data = wide_survey().replace({"q2": {3: 4}})
    with pytest.warns(ModgirtWarning, match="Nobody answered '3' to item 'q2'"):
        model = Model("q1 + q2 + q3 ~ region*sex", data, codebook={"q2": "1 to 4"})
    cuts = fitted(model, method="approximate")["posterior"]["cut"].values.tolist()
    assert cuts[:4] == ["q1 > 1", "q2 > 1", "q2 > 2", "q2 > 3"]
    assert len(cuts) == 1 + 3 + 4


def test_an_spss_file(reference_data):
    path = reference_data / "files/gss2010.sav"
    formula, data = " + ".join(SPENDING) + " ~ sex*race", read_survey(path)
    model = Model(formula, data, weights="wtssall")
    drafted = tabulate(formula, data, weights="wtssall", codebook=draft_codebook(data))
    np.testing.assert_array_equal(drafted.counts, model.specification.survey.counts)
    welfare = model.specification.survey.items[-1]
    assert welfare.answer_labels == ("TOO LITTLE", "ABOUT RIGHT", "TOO MUCH")
    assert fitted(model, method="approximate")["posterior"]["item_label"][-1] == welfare.label


def test_a_stata_file(reference_data):
    data = read_survey(reference_data / "files/Minaret.dta")
    model = Model("minaret ~ agegroup + educ", data, response="minaret")
    assert model.specification.survey.counts.sum() == len(data.dropna())
    fitted(model, method="approximate")


def test_a_file_with_semicolons_and_minus_99(reference_data):
    data = read_survey(reference_data / "files/corp_reputation_semicolon.csv")
    formula = "cusl_1 + cusl_2 + cusl_3 + cusa ~ serviceprovider*education"
    with pytest.raises(ModgirtError, match="'-99', which may stand"):
        Model(formula, data)
    model = Model(formula, data, codebook=draft_codebook(data))
    assert model.specification.survey.n_answers.tolist() == [7] * 4
    assert -99 not in model.specification.survey.groups.education.values
    fitted(model, method="approximate")


def test_spending_items_follow_policy_mood(reference_data):
    counts = read_survey(reference_data / "gss/policy_counts_by_year.csv.gz")
    model = Model(
        "item ~ 1 | year",
        counts[counts.item.isin(SPENDING)],
        response="r",
        counts="n",
        periods=2,
        codebook={item: {"reverse": True} for item in SPENDING},
    )
    idata = fitted(model)
    mood = pd.read_csv(reference_data / "gss/ref_mood_biennial.csv", index_col="FirstYear").Mood
    assert modgirt.diagnose(idata).converged
    assert series(idata)["mean"].corr(mood) >= 0.85


def test_polls_fit_from_percents_and_dates(reference_data):
    polls = read_survey(reference_data / "trust/marginals.csv.gz")
    model = Model("variable ~ 1 | date", polls, percent="value", trials="n", periods="year")
    idata = fitted(model)
    assert modgirt.diagnose(idata).converged
    distrust = series(idata)["mean"]
    assert distrust[2009] > distrust[1986]


def test_the_british_file_is_taken_as_it_came(reference_data):
    data = read_survey(reference_data / "bsa/respondents.csv.gz")
    formula = " + ".join(data.columns[11:]) + " ~ hhincqe*university*country | year"
    survey = tabulate(formula, data, weights="wtfactor")
    assert survey.n_answers.tolist() == data.iloc[:, 11:].nunique().tolist()
    assert len(survey.groups) == 30
    with pytest.raises(ModgirtError, match=r"missing in 2,5\d\d \(by period, 1991: "):
        tabulate("falseclmv2 + dolev2 ~ country | year", data, weights="wtfactor")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("file", "right", "response"),
    [
        ("democracy/counts.csv.gz", "country", "response"),
        ("policy/redistribution_counts.csv.gz", "country", "r"),
        ("policy/immigration_counts.csv.gz", "country", "r"),
        ("policy/gayrights_counts.csv.gz", "country", "r"),
        ("gss/policy_counts_by_year.csv.gz", "1", "r"),
    ],
)
def test_real_codes_raise_no_false_alarm(file, right, response, reference_data):
    data = read_survey(reference_data / file)
    survey = tabulate(f"item ~ {right} | year", data, response=response, counts="n")
    assert survey.counts.sum() == pytest.approx(data.dropna().n.sum())
