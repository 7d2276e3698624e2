import numpy as np
import pandas as pd
import pytest
from scipy import stats
from surveys import ITEMS, LONG, WIDE, lengthened, wide_survey

from modgirt.survey import pairs as pairs_module
from modgirt.survey.polychoric import hermite_coefficients, latent_correlation
from modgirt.survey.tabulate import tabulate

CUTS = {"a": [0.0], "b": [0.8], "c": [-1.2, -0.3, 0.4, 1.3], "d": [-0.5, 0.6]}
LOADING = np.array([0.84, 0.84, -0.6, 0.3])
TRUTH = np.outer(LOADING, LOADING)
UPPER = np.triu_indices(4, 1)


def people(rng, means, size, blank=0.0):
    """Latent responses with correlations TRUTH within groups, whose means move all items alike."""
    group = np.repeat(np.arange(len(means)), size)
    shared, own = rng.normal(size=(len(group), 1)), rng.normal(size=(len(group), 4))
    latent = means[group, None] + shared * LOADING + own * np.sqrt(1 - LOADING**2)
    answers = {q: np.digitize(latent[:, i], cuts) for i, (q, cuts) in enumerate(CUTS.items())}
    data = pd.DataFrame(answers).mask(rng.random(latent.shape) < blank)
    return data.assign(g=group, w=rng.lognormal(0, 0.5, len(group)))


def estimate(data, **options):
    return tabulate("a + b + c + d ~ g", data, **options).pairs


@pytest.mark.parametrize("rho", [-0.8, -0.2, 0.0, 0.5, 0.9])
def test_the_series_inverts_a_bivariate_normal(rho):
    one, other = np.array([0.3]), np.array([-1.0, 0.2, 0.9])
    normal = stats.multivariate_normal(cov=[[1, rho], [rho, 1]])
    covariance = sum(
        normal.cdf([-s, -t]) - stats.norm.sf(s) * stats.norm.sf(t) for s in one for t in other
    )
    h, g = (hermite_coefficients(stats.norm.sf(cuts)[None]) for cuts in (one, other))
    assert latent_correlation(h * g, np.array([covariance])) == pytest.approx(rho, abs=1e-3)


@pytest.mark.parametrize(
    ("n_groups", "size", "between", "blank", "weights"),
    [
        (1, 90_000, 0.0, 0.0, None),
        (45_000, 2, 0.4, 0.0, None),
        (30_000, 3, 1.0, 0.0, None),
        (40_000, 4, 0.6, 0.4, "w"),
        (200, 450, 1.0, 0.0, "w"),
    ],
)
def test_correlations_are_unbiased_by_categories_group_sizes_and_group_means(
    n_groups, size, between, blank, weights
):
    rng = np.random.default_rng(1)
    data = people(rng, between * rng.normal(size=n_groups), size, blank)
    pairs = estimate(data, weights=weights)
    np.testing.assert_allclose(pairs.correlation[UPPER], TRUTH[UPPER], atol=0.025)


def test_group_means_need_not_be_normal():
    pairs = estimate(people(np.random.default_rng(2), np.array([-0.6, 0.6]), 45_000))
    np.testing.assert_allclose(pairs.correlation[UPPER], TRUTH[UPPER], atol=0.025)


def test_the_weight_is_the_precision_of_a_small_correlation():
    rng = np.random.default_rng(3)
    runs = [estimate(people(rng, 0.4 * rng.normal(size=50), 10), weights="w") for _ in range(80)]
    errors = [(p.correlation[2, 3] - TRUTH[2, 3]) * np.sqrt(p.weight[2, 3]) for p in runs]
    assert np.std(errors) == pytest.approx(1, abs=0.25)
    assert abs(np.mean(errors)) < 0.35


def test_overlap_follows_its_definition():
    wide = wide_survey()
    survey = tabulate(WIDE, wide, weights="wt")
    for (year, region, sex), rows in wide.groupby(["year", "region", "sex"]):
        weight = rows[ITEMS].notna().to_numpy() * rows[["wt"]].to_numpy()
        weight *= weight.sum(axis=0) / (weight**2).sum(axis=0)
        both, n, distinct = weight.T @ weight, weight.sum(axis=0), ~np.eye(3, dtype=bool)
        place = survey.periods.get_loc(year), survey.groups.index.get_loc(f"{region}, {sex}")
        expected = both[distinct].sum() / np.outer(n, n)[distinct].sum()
        assert survey.pairs.overlap[place] == pytest.approx(expected)
    assert not survey.pairs.overlap[~survey.surveyed].any()


def test_lone_people_overlap_fully_and_say_nothing_of_correlations():
    pairs = estimate(people(np.random.default_rng(4), np.zeros(300), 1))
    np.testing.assert_allclose(pairs.overlap, 1)
    assert not pairs.weight.any()


def test_there_are_no_pairs_if_nobody_answers_two_items():
    long = lengthened(wide_survey())
    assert tabulate(LONG, long.assign(id=long.index), respondent="id").pairs is None


def test_a_subset_forgets_the_cells_held_out():
    wide = wide_survey()
    survey = tabulate(WIDE, wide, weights="wt")
    subset = survey.subset((survey.cell_item != 1) | (survey.cell_period != 0))
    without = tabulate(WIDE, wide.assign(q2=wide.q2.mask(wide.year == 2000)), weights="wt")
    for name in ("overlap", "correlation", "weight"):
        np.testing.assert_allclose(getattr(subset.pairs, name), getattr(without.pairs, name), 1e-5)
    assert survey.subset(survey.cell_item == 0).pairs is None


def test_blocks_and_sparse_matrices_give_the_dense_result(monkeypatch):
    rng = np.random.default_rng(5)
    data = people(rng, rng.normal(size=20), 100, blank=0.2)
    dense = estimate(data)
    monkeypatch.setattr(pairs_module, "_BLOCK", 500)
    rare = {f"x{i}": pd.Series([0, 1], index=[2 * i, 2 * i + 1]) for i in range(40)}
    sparse = tabulate(". - w ~ g", data.assign(**rare)).pairs
    np.testing.assert_allclose(sparse.correlation[:4, :4], dense.correlation, atol=1e-6)
    np.testing.assert_allclose(sparse.weight[:4, :4], dense.weight, rtol=1e-6)
