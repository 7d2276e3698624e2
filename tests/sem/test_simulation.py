import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import modgirt


def test_implied_moments_match_a_large_sample():
    random = np.random.default_rng(0)
    covariates = pd.DataFrame({"v": random.integers(0, 3, 300_000)})
    truth = modgirt.simulate_sem(
        """x =~ a1; z =~ b1; m =~ c1; y =~ d1
        x ~ 0.4*v; x ~~ 0.5*z; log_var(m) ~ 0.6*v
        m ~ 0.5*x + 0.4*x:z; y ~ 0.3*m + 0.2*m:z + -0.3*x^2 + 0.2*z:v; y ~~ 2*y""",
        covariates=covariates,
        seed=1,
    ).truth
    score = truth["score"]
    np.testing.assert_allclose(truth["factor_mean"], score.mean("person"), atol=0.01)
    np.testing.assert_allclose(truth["factor_sd"], score.std("person"), rtol=0.01)
    explained = 1 - 2 / score.sel(factor="y").var()
    assert truth["r_squared"].sel(outcome="y").item() == pytest.approx(explained.item(), abs=0.01)


@pytest.mark.parametrize(("link", "cdf"), [("probit", ndtr), ("logit", expit)])
def test_answers_follow_the_link(link, cdf):
    simulation = modgirt.simulate_sem(
        "f =~ -0.7*a + b + c", n_people=40_000, categories=(4, 2), link=link, missing=0.1, seed=1
    )
    truth, answers = simulation.truth, simulation.data["a"].dropna()
    expected = cdf(-0.7 * truth["score"].values - truth["threshold"].values[:3]).mean(axis=0)
    np.testing.assert_allclose([(answers > k).mean() for k in (1, 2, 3)], expected, atol=0.01)
    assert simulation.data.nunique().tolist() == [4, 2, 4]
    assert len(answers) == pytest.approx(36_000, rel=0.01)


def test_the_formula_frees_values_and_keeps_labels_and_zeros():
    text = "x =~ 2*a1 + a2..a3; z =~ b1..b3; y =~ 1*c; y ~ 0.5*x + p*x; x ~~ 0*z; d := 2*p"
    simulation = modgirt.simulate_sem(text, seed=1)
    assert simulation.formula.splitlines() == [
        *("x =~ a1 + a2 + a3", "z =~ b1 + b2 + b3", "y =~ 1.0*c"),
        *("y ~ p*x", "x ~~ 0.0*z", "d := 2 * p"),
    ]
    assert simulation.truth["defined"].item() == 1


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x =~ a1..a3; y =~ b1..b3; y ~ x", {}, "give 'y ~ x' a value"),
        ("f =~ a1..a3", {"categories": 1}, "categories must be whole numbers"),
        ("f =~ a1..a3", {"n_people": 10**9}, "at most 50,000,000 answers"),
        ("f =~ a1..a3", {"thresholds": (1, -1)}, "the lowest and the highest"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(modgirt.ModgirtError, match=message):
        modgirt.simulate_sem(text, **options)
