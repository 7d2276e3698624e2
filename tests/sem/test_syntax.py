import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modgirt
from modgirt import ModgirtError, ModgirtWarning
from modgirt.sem.syntax import Statement, parse

THREE = "x =~ a1..a3; z =~ b1..b3; y =~ c1..c3\n"


def table(n=60):
    random = np.random.default_rng(0)
    data = pd.DataFrame({f"{s}{k}": random.integers(1, 4, n) for s in "abc" for k in (1, 2, 3)})
    age = random.normal(size=n)
    party = random.choice(["Right", "left", "centre"], n)
    return data.assign(age=age, months=12 * age, year=2000 + age, party=party, one=1)


def test_lavaan_syntax_with_comments_and_continued_lines():
    syntax = parse("""
        f =~ NA*q08..q10 +   # a comment
             -0.5*`odd #name`
             + l*item.1
        y + w ~ f^2 + b*f + 2e-1*f ! another
        log_var(y) ~ age; f ~~ 0*g
        twice := 2*b
    """)
    assert [s.text for s in syntax.statements] == [
        *("f =~ q08", "f =~ q09", "f =~ q10", "f =~ -0.5*`odd #name`", "f =~ l*item.1"),
        *("y ~ f:f", "y ~ 0.2*f + b*f", "w ~ f:f", "w ~ 0.2*f + b*f"),
        *("log_var(y) ~ age", "f ~~ 0.0*g"),
    ]
    assert syntax.definitions == {"twice": "2 * b"}


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text("ab1 .:+*~#é", min_size=1, max_size=6), st.none() | st.floats(-1e9, 1e9))
def test_a_statement_reads_back(name, value):
    statement = Statement(name, "~", ("x", name), value)
    assert parse(statement.text).statements == (statement,)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"xy1+*:^2()-`;", "=~", "~", "~~", "..", ":=", "a1"]), max_size=7))
def test_any_text_is_read_or_refused(tokens):
    try:
        parse(" ".join(tokens))
    except ModgirtError as error:
        assert str(error).startswith("In ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (THREE + "y ~ x*z", "For the interaction write 'y ~ x + z + x:z'"),
        (THREE + "y ~ party*age", "write 'y ~ party + age + party:age'"),
        (THREE + "y ~ x*z*age", "For a product write x:z:age"),
        (THREE + "y ~ x; z ~ y; x ~ z:age", "The paths form a cycle"),
        (THREE + "y ~ y", "cycle: y -> y"),
        (THREE + "y ~ agee", "Did you mean 'age'"),
        (THREE + "Y ~ x", "Did you mean 'y'"),
        ("f =~ a1 + a2 + a9", "no column for the item 'a9'"),
        ("f =~ a1..b3", "a1..b3 is not a range"),
        ("f =~ a1..a99999", "is not a range"),
        ("f =~ a1-a3", "write a run of items as q1..q50"),
        ("age =~ a1..a3", "both a factor and a column"),
        ("y ~ x", "The model has no factor"),
        (THREE + "a1 | t1", "Threshold statements"),
        (THREE + "g <~ age", "Formative factors"),
        (THREE + "a1 ~*~ a1", "Scaling factors"),
        (THREE + "y ~ p*x; p > 0", "Inequality constraints"),
        (THREE + "y ~ p*x; p == 0", "Constraints with '=='"),
        (THREE + "y ~ 1", "Intercepts"),
        (THREE + "y ~ start(1)*x", "'start()' is not supported"),
        (THREE + "y ~ x^3", "Powers other than the square"),
        ("level: 1\n" + THREE, "'level:' blocks"),
        (THREE + "g =~ x + z + y", "Second-order factors"),
        (THREE + "a1 ~~ a2", "Residual covariances of items"),
        (THREE + "age ~ x", "the outcome is an observed variable"),
        (THREE + "y ~ a1", "the item 'a1' is a predictor"),
        (THREE + "y ~ x:z:z", "a product may have two factors"),
        (THREE + "log_var(y) ~ x", "a factor predicts a variance"),
        (THREE + "y ~ 1*x + 2*x", "two different values"),
        (THREE + "y ~ p*x; x ~~ p*z", "supported among loadings"),
        (THREE + "y ~ p*x; d := p*q", "no label 'q'"),
        (THREE + "y ~ p*x; d := open(p)", "The definition of 'd' is not supported"),
        (THREE + "x ~~ 1.2*z", "between -1 and 1"),
        (THREE + "x ~~ .9*z + .9*y; z ~~ -.9*y", "contradict each other"),
        (THREE + "y ~ x:party", "needs the term 'y ~ x' too"),
        (THREE + "y ~ p*party", "stands for 2 terms"),
        (THREE + "y ~ age + months", "'y ~ months' cannot be told from"),
        (THREE + "y ~ one", "'one' has one value"),
        ("f =~ a1", "'f' is not identified"),
        ("f =~ a1 + a2", "cannot settle 'f =~ a1', 'f =~ a2'"),
        ("f =~ a1 + a2; g =~ b1..b3; f ~~ 0*g", "cannot settle 'f =~ a1', 'f =~ a2'."),
        ("f =~ a1..a3 + b1..b3; g =~ a1..a3 + b1..b3", "not identified"),
        (THREE + "y ~ x + z; y ~~ x", "not identified"),
        (THREE + "x ~~ x", "frees its variance"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ModgirtError, match=re.escape(message)):
        modgirt.SEM(text, table())


@pytest.mark.parametrize(
    "text",
    [
        "f =~ a1 + a2; g =~ b1 + b2",
        "f =~ k*a1 + k*a2",
        "f =~ a1 + a2; f ~ age",
        "f =~ a1..a3; g =~ 1*b1; g ~ f",
        "f =~ 1*a1 + a2 + a3; f ~~ f",
        "f =~ a1..a3 + b1; pair =~ w*a1 + w*a2; pair ~~ 0*f",
        THREE + "z ~ x; y ~ z; y ~~ z",
    ],
)
def test_identified_models_are_accepted(text):
    modgirt.SEM(text, table())


def test_default_correlations_follow_lavaan():
    def pairs(text):
        return modgirt.SEM(THREE + text, table()).specification.structure.correlations.names

    assert pairs("y ~ x + z") == ["x ~~ z"]
    assert pairs("y + z ~ x") == ["z ~~ y"]
    assert pairs("z ~ x; y ~ z") == []
    assert pairs("x ~ age; y ~ x + z") == ["x ~~ z"]


def test_categories_are_compared_with_the_first_level():
    structure = modgirt.SEM(THREE + "y ~ x + party + x:party", table()).specification.structure
    levels = ["party[left]", "party[Right]"]
    assert structure.paths.names == [
        f"y ~ {t}" for t in ["x", *levels, *(f"x:{v}" for v in levels)]
    ]


def test_every_dropped_row_is_counted():
    data = table().astype({"a1": float}).assign(w=1.0)
    data.loc[:2, "age"], data.loc[3, "w"] = np.nan, 0
    data.loc[4, ["a1", "a2", "a3"]] = np.nan
    with pytest.warns(ModgirtWarning, match="3 of 60 rows lack a covariate"):
        model = modgirt.SEM("f =~ a1..a3; f ~ age", data, weights="w")
    dropped = {"missing covariate": 3, "zero weight": 1, "no answer": 1}
    assert model.specification.account["dropped"] == dropped
    assert list(model.specification.index) == list(range(5, 60))
    assert "55 of 60 rows" in str(model)


@pytest.mark.parametrize(
    ("text", "message"),
    [("f =~ 1*a1 + a2 + a3", "add 'f ~~ f'"), (THREE + "y ~ x + year + x:year", "Centre it")],
)
def test_likely_misreadings_warn(text, message):
    with pytest.warns(ModgirtWarning, match=message):
        modgirt.SEM(text, table())


def test_misspelt_options():
    with pytest.raises(ModgirtError, match="Did you mean 'logit'"):
        modgirt.SEM(THREE, table(), "logti")
    with pytest.raises(ModgirtError, match="Did you mean 'path'"):
        modgirt.SEM(THREE, table(), priors={"paths": 1})
    with pytest.raises(ModgirtError, match="'path' must be a positive number"):
        modgirt.SEMPriors(path=0)
