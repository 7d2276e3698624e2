import re

import pytest
from matplotlib.mathtext import MathTextParser

import modgirt

EVERYTHING = {
    "groups": {"a": 3, "b": 2},
    "n_dims": 2,
    "periods": 3,
    "rows": "people",
    "group_size": 20,
    "items_per_person": 3,
    "item_bias": "a",
    "item_drift_sd": 0.1,
    "spread": "b",
    "cell_shift_sd": 0.1,
    "coefficient": 0.5,
    "coefficient_step_sd": 0.1,
    "effect_sd": 0.5,
    "confirmatory": True,
}


def test_the_papers_model_shows_its_own_priors_and_nothing_else():
    changes = {"overdispersion": False, "priors": {"innovation_scale": 0.3}}
    text = modgirt.simulate(periods=3, n_dims=2, seed=1).model(changes).equations()
    assert "count_gtq ~ Multinomial(" in text
    assert "theta_gt ~ Normal(theta_g,t-1, Omega)" in text
    assert "sd(Omega) ~ HalfCauchy(0.3), corr(Omega) ~ LKJ(2)" in text
    assert not re.search("offset|shift|drift|spread|gamma", text)


def test_a_static_model_has_no_period():
    text = modgirt.simulate(coefficient=1.0, seed=1).model().equations()
    assert "theta_g = x_g' gamma + e_g" in text
    assert not re.search("_gt|Omega|mu_t", text)


@pytest.mark.parametrize("settings", [{}, {"periods": 3, "n_dims": 2}, EVERYTHING])
def test_every_line_is_valid_latex(settings):
    equations = modgirt.simulate(**settings, seed=1).model().equations()
    rows = equations._repr_latex_().splitlines()[1:-1]
    assert len(rows) == len(equations.splitlines())
    for row in rows:
        mathematics = row.split("&")[1]
        MathTextParser("path").parse(f"${mathematics}$")
        bare = re.sub(r"\\(mathrm|operatorname)\{\w+\}|\\[A-Za-z]+|_\{.*?\}", "", mathematics)
        assert not re.search("[A-Za-z]{2}", bare)
