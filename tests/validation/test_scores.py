import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import modgirt
from modgirt.results.tree import assemble
from modgirt.validation.folds import held_out
from modgirt.validation.scores import clustered_mean, covered, group_item_mean, score_cells


def test_the_truth_scores_as_scipy_says_and_covers_at_the_nominal_rate():
    simulation = modgirt.simulate(
        groups=80, categories=(2, 4), group_size=100, concentration=30, seed=1
    )
    spec, truth = simulation.model().specification, simulation.truth
    names = ("ideal_point", "loading", "cutpoint", "concentration")
    draws = {name: np.broadcast_to(truth[name], (1, 500, *truth[name].shape)) for name in names}
    draws["ideal_point"] = draws["ideal_point"][:, :, None]
    survey = spec.survey
    everything = np.arange(len(survey.counts))
    scores = score_cells(
        assemble(spec, draws, {}, {}), spec, everything[1::2], 0.8, np.random.default_rng(1)
    )
    for cell, row in scores[::17].iterrows():
        q, g = survey.cell_item[cell], survey.cell_group[cell]
        cuts = truth["cutpoint"].values[truth["cut_item"] == survey.items[q].name]
        above = stats.norm.cdf(float(truth["loading"][q] @ truth["ideal_point"][g]) - cuts)
        y, p = survey.counts[cell, : len(cuts) + 1], -np.diff(np.r_[1, above, 0])
        assert row["log_score"] == pytest.approx(
            stats.dirichlet_multinomial.logpmf(y, 30 * p, y.sum())
        )
        assert row["mae"] == pytest.approx(np.abs(above - (1 - y.cumsum()[:-1] / y.sum())).mean())
    assert np.average(scores["coverage"], weights=scores["cuts"]) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("n", [1, 4, 50])
def test_ties_leave_the_expected_coverage_exact(n):
    count, y = stats.binom(n, 0.3), np.arange(n + 1)
    assert count.pmf(y) @ covered(count.cdf(y - 1), count.cdf(y), 0.8) == pytest.approx(0.8)


def test_the_reference_uses_the_group_and_else_the_item():
    survey = modgirt.simulate(groups=3, items=2, periods=3, seed=1).model().specification.survey
    shares = (survey.counts / survey.counts.sum(axis=1, keepdims=True)).reshape(2, 3, 3, 2)
    predicted = group_item_mean(survey, np.array([0, 1, 4, 7]))
    np.testing.assert_allclose(predicted[0], shares[0, 1:, 0].mean(axis=0))
    others = np.vstack([shares[0, 1:, 0], shares[0, :, 2]])
    np.testing.assert_allclose(predicted[1:], np.tile(others.mean(axis=0), (3, 1)))


def test_standard_errors_are_clustered_as_in_statsmodels():
    rng = np.random.default_rng(1)
    cluster, weights = rng.integers(12, size=200), rng.integers(1, 5, size=200)
    values = rng.normal(size=12)[cluster] + rng.normal(size=200)
    fitted = sm.WLS(values, np.ones(200), weights).fit(
        cov_type="cluster", cov_kwds={"groups": cluster}
    )
    found = clustered_mean(*map(pd.Series, (values, weights, cluster)))
    assert found == pytest.approx((fitted.params[0], fitted.bse[0]))


def test_the_reference_on_the_democracy_data(reference_data):
    counts, folds = (
        pd.read_csv(reference_data / "democracy" / f"{name}.csv.gz") for name in ("counts", "folds")
    )
    survey = modgirt.Model("item ~ country | year", counts, counts="n").specification.survey
    errors = []
    for cells in held_out(survey, folds, None, seed=1).values():
        observed = survey.counts[cells] / survey.counts[cells].sum(axis=1, keepdims=True)
        error = np.abs((group_item_mean(survey, cells) - observed).cumsum(axis=1))
        errors += [
            e[: k - 1]
            for e, k in zip(error, survey.n_answers[survey.cell_item[cells]], strict=True)
        ]
    assert len(errors) == 2965
    assert np.concatenate(errors).mean() == pytest.approx(0.0575, abs=0.0005)
