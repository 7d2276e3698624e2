from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest

from modgirt.errors import ModgirtError
from modgirt.survey.predictors import design
from modgirt.survey.source import Source
from modgirt.survey.tabulate import tabulate

STATES = pd.DataFrame(
    {"state": ["AL", "GA", "ME", "VT"], "region": list("SSNN"), "income": [1.0, 4.0, 2.0, 9.0]}
)
ROWS = product(STATES["state"], ["f", "m"], [2000, 2001, 2003], ["q1", "q2"], [0, 1])
DATA = pd.DataFrame(ROWS, columns=["state", "sex", "year", "item", "response"]).assign(n=10)
YEARLY = pd.DataFrame(product(STATES["state"], range(1998, 2005)), columns=["state", "year"])
YEARLY["jobless"] = np.random.default_rng(0).uniform(3, 9, len(YEARLY))


def made(predictors, attributes=None, *, right="state*sex | year", data=DATA, evolving=False):
    survey = tabulate(f"item ~ {right}", data, counts="n")
    return survey, design(survey, predictors, data, attributes, evolving)


def raw(predictors, name):
    """A column in its own units, but still centred."""
    j = predictors.names.index(name)
    return predictors.matrix[..., j] * predictors.scale[j]


def test_a_crossed_formula_is_not_hierarchical_unless_asked():
    assert made(None)[1] is None
    assert made("1")[1].matrix.shape == (4, 8, 0)


def test_fixed_predictors_are_standardised_and_pooled_effects_are_indicators():
    survey, x = made("log(income) + sex + (1 | region)", STATES)
    assert x.names == ("log(income)", "sex[m]", "region[N]", "region[S]")
    assert (x.batch.tolist(), x.batches) == ([-1, -1, 0, 0], ("region",))
    own = STATES.set_index("state").loc[survey.groups["state"]]
    logged = np.log(own["income"].to_numpy())
    np.testing.assert_allclose(raw(x, "log(income)"), np.tile(logged - logged.mean(), (4, 1)))
    np.testing.assert_allclose(x.matrix[..., :2].std(axis=(0, 1)), 1)
    assert (x.matrix[2, :, 3] == (own["region"] == "S")).all()


def test_an_additive_formula_pools_each_term_once():
    _, x = made("(1 | state)", right="sex + state | year")
    assert x.batches == ("sex", "state")
    assert x.names == ("sex[f]", "sex[m]", "state[AL]", "state[GA]", "state[ME]", "state[VT]")
    assert (x.matrix.sum(axis=2) == 2).all()


def test_attributes_by_period_reach_unsurveyed_periods():
    survey, x = made("jobless*income", [YEARLY, pl.from_pandas(STATES)])
    table = YEARLY.pivot(index="year", columns="state", values="jobless")
    expected = table.loc[2000:2003, survey.groups["state"]].to_numpy()
    np.testing.assert_allclose(raw(x, "jobless"), expected - expected.mean())
    assert x.names == ("jobless", "income", "jobless:income")


def test_order_of_rows_and_of_variables_changes_nothing():
    _, one = made("income + jobless + (1 | region)", [STATES, YEARLY])
    shuffled = [YEARLY.sample(frac=1, random_state=1), STATES[::-1].set_index("state")]
    _, two = made("income + jobless + (1 | region)", shuffled, right="sex*state | year")
    assert one.names == two.names
    np.testing.assert_array_equal(one.matrix, two.matrix)


def test_a_data_column_reaches_groups_that_only_the_population_has():
    data = DATA.merge(STATES).query("not (state == 'VT' and sex == 'm')")
    sources = [Source(data.rename(columns={"year": "wave"}), period="wave", counts="n")]
    survey = tabulate("item ~ state*sex | year", sources, population=DATA)
    x = design(survey, "income + (1 | region)", sources, None, False)
    np.testing.assert_array_equal(x.matrix, made("income + (1 | region)", STATES)[1].matrix)


def test_numbers_are_categories_on_request_and_declared_order_sets_the_reference():
    region = pd.Categorical(STATES["region"], ["S", "N", "W"], ordered=True)
    assert made("region", STATES.assign(region=region))[1].names == ("region[N]",)
    assert len(made("C(income)", STATES)[1].names) == 3
    assert made("T(state, 'VT')")[1].names[0] == "T(state, 'VT')[AL]"
    assert made("`mean pay`", STATES.rename(columns={"income": "mean pay"}))[1].names == (
        "mean pay",
    )
    assert made("~ (1 | region/state)", STATES)[1].batches == ("region", "region:state")


def test_the_callers_functions_are_out_of_reach():
    def mine(x):
        raise AssertionError("called")

    for text in ("mine(income)", "np.load(state)", "I(mine(income))"):
        with pytest.raises(ModgirtError, match="There is no function"):
            made(text, STATES)


@pytest.mark.parametrize(
    ("predictors", "attributes", "message"),
    [
        ("incom", None, "no variable 'incom'"),
        ("income + regoin", STATES, "Did you mean 'region'"),
        ("income region", STATES, "stops making sense at 'region'"),
        ("income +", STATES, "cannot be read"),
        ("", None, "cannot be read"),
        ("income^2", STATES, r"I\(x\*\*2\)"),
        ("`income", STATES, "backtick is not closed"),
        ("y ~ income", STATES, "right-hand side only"),
        ("0 + income", STATES, "intercept"),
        ("income - 1", STATES, "intercept"),
        ("income + 2", STATES, "number"),
        ("(income | region)", STATES, "Only intercepts are pooled"),
        (["income"], STATES, "takes text"),
        (None, STATES, "attributes= needs predictors="),
        ("sex", STATES, "uses no column"),
        ("income", STATES[:3], "'income' has no value for 'state = VT'"),
        ("income", STATES.assign(income=[1, None, 2, 3]), "no value for 'state = GA'"),
        ("jobless", YEARLY.query("year != 2002"), "'state = AL, year = 2002'.*unsurveyed"),
        ("jobless", YEARLY.drop(columns="year"), "several values.*'state = AL'"),
        ("income", STATES.rename(columns={"state": "st"}), "needs one of the columns"),
        ("income", [STATES, STATES], "Two attributes= tables"),
        ("log(income - 1)", STATES, "not a finite number for 'sex = f, state = AL"),
        ("log(region)", STATES, "cannot be computed"),
        ("state + income", STATES, "'income' is a combination"),
        ("income", STATES.assign(income=2), "the same for every group"),
        ("region", STATES.assign(region="S"), "the same for every group"),
        ("response", None, "describes a group, not a person"),
        ("(1 | state:sex:year)", None, "repeats the residual"),
        ("sex + (1 | sex)", None, "either a fixed predictor or pooled"),
    ],
)
def test_faults_are_named(predictors, attributes, message):
    with pytest.raises(ModgirtError, match=message):
        made(predictors, attributes)


def test_evolving_needs_periods_and_predictors():
    with pytest.raises(ModgirtError, match="needs several periods"):
        made("sex", right="state*sex", evolving=True)
    with pytest.raises(ModgirtError, match="needs predictors="):
        made("1", evolving=True)


def test_a_design_past_the_limit_is_refused_before_it_is_made():
    data = pd.DataFrame(product(range(1200), ["q1", "q2"], [0, 1]))
    data = data.set_axis(["town", "item", "response"], axis=1).assign(n=5)
    with pytest.raises(ModgirtError, match="1,200 columns"):
        made("C(town)", right="town", data=data)
