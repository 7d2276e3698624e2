import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment
from scipy.stats import ortho_group
from statsmodels.multivariate.factor_rotation import rotate_factors

from modgirt import ModgirtError, rotate
from modgirt.identification.rsp import choose_method, signed_permutation, solve


def like(loadings, reference):
    """The same solution with the reference's order and signs."""
    agreement = reference.T @ loadings
    _, order = linear_sum_assignment(-np.abs(agreement))
    return loadings[:, order] * np.sign(agreement[np.arange(len(order)), order])


def criterion(loadings, method, kaiser, original):
    squares = (loadings / (np.linalg.norm(original, axis=1, keepdims=True) if kaiser else 1)) ** 2
    return {
        "varimax": -((squares - squares.mean(axis=0)) ** 2).sum() / 4,
        "quartimax": -(squares**2).sum() / 4,
        "oblimin": (squares.sum(axis=1) ** 2 - (squares**2).sum(axis=1)).sum() / 4,
        "geomin": np.exp(np.log(squares + 0.01).mean(axis=1)).sum(),
    }[method]


def simple(n_items=12, n_dims=3, correlation=0.0, noise=0.05, seed=0):
    """A simple structure, and the same on uncorrelated factors in a random orientation."""
    rng = np.random.default_rng(seed)
    truth = np.eye(n_dims)[np.arange(n_items) % n_dims] * rng.uniform(0.5, 0.9, (n_items, 1))
    truth += noise * rng.standard_normal(truth.shape)
    root = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(n_dims))
    return truth, truth @ root @ ortho_group.rvs(n_dims, random_state=rng)


def scattered(loadings, noise, n=300, seed=1):
    rng = np.random.default_rng(seed)
    draws = loadings + noise * rng.standard_normal((n, *loadings.shape))
    return draws @ ortho_group.rvs(loadings.shape[1], size=n, random_state=rng)


@pytest.mark.parametrize("case", range(24))
def test_matches_gparotation_or_does_better(reference_data, case):
    folder = reference_data / "rotation"
    known = json.loads((folder / "ref_gparotation.json").read_text())[case]
    original, theirs = (
        pd.read_csv(folder / f"{known['data']}.csv").values,
        np.array(known["loadings"]),
    )
    options = known["method"], known["kaiser"], original
    assert criterion(theirs, *options) == pytest.approx(known["criterion"], abs=1e-8)
    ours = rotate(original, rotation=known["method"], kaiser=known["kaiser"]).loadings
    if criterion(ours, *options) > known["criterion"] - 1e-6:
        assert_allclose(like(ours, theirs), theirs, atol=1e-4)


@pytest.mark.parametrize("chains", ["chain1", "chain2", "pooled"])
def test_matches_factor_switching(reference_data, chains):
    folder = reference_data / "rotation"
    known = json.loads((folder / "ref_rsp_exact.json").read_text())[chains]
    table = pd.read_csv(folder / "rsp_draws.csv")
    table = table if chains == "pooled" else table[table["chain"] == int(chains[-1])]
    ours = rotate(table.drop(columns="chain").values.reshape(-1, 6, 2)).loadings.reshape(-1, 2)
    theirs = np.reshape(known["aligned"], (-1, 6, 2))
    # Their varimax stops up to a degree short of the optimum, so it is finished for them.
    finished = np.concatenate([rotate_factors(draw, "varimax", tol=1e-8)[0] for draw in theirs])
    assert_allclose(finished, theirs.reshape(-1, 2), atol=0.03)
    assert_allclose(like(ours, finished), finished, atol=1e-5)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("varimax", ["varimax"]), ("quartimax", ["quartimax"]), ("oblimin", ["quartimin"])],
)
def test_matches_statsmodels(ours, theirs):
    _, original = simple(correlation=0.3)
    expected = rotate_factors(original, *theirs, tol=1e-8)[0]
    assert_allclose(like(rotate(original, rotation=ours).loadings, expected), expected, atol=1e-5)


def test_promax_is_the_least_squares_fit_to_powers_of_varimax():
    _, original = simple(correlation=0.4)
    varimax = rotate_factors(original, "varimax", tol=1e-8)[0]
    fit = np.linalg.lstsq(varimax, varimax * np.abs(varimax) ** 3)[0]
    expected = varimax @ fit * np.sqrt(np.diag(np.linalg.inv(fit.T @ fit)))
    ours = rotate(original, rotation="promax").loadings
    assert_allclose(like(ours, expected), expected, atol=1e-5)


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("correlation", [0.0, 0.5])
@pytest.mark.parametrize("n_dims", [2, 4])
def test_a_target_recovers_the_structure(partial, correlation, n_dims):
    truth, original = simple(n_dims=n_dims, correlation=correlation, noise=0)
    target = np.where(truth == 0, 0, np.nan) if partial else truth
    result = rotate(original, target=target, oblique=correlation > 0)
    assert_allclose(result.loadings, truth, atol=1e-6)
    assert result.correlation[0, 1] == pytest.approx(correlation, abs=1e-6)


@pytest.mark.parametrize("rotation", ["varimax", "quartimax", "oblimin", "geomin", "promax"])
def test_each_draw_is_at_its_own_optimum_and_keeps_its_common_variance(rotation):
    draws = scattered(simple(correlation=0.3)[1], 0.03, n=40)
    result = rotate(draws.reshape(2, 20, 12, 3), rotation=rotation)
    turned, correlation = result.loadings[1, 7], result.correlation[1, 7]
    assert_allclose(turned @ correlation @ turned.T, draws[27] @ draws[27].T, atol=1e-12)
    assert_allclose(like(rotate(draws[27], rotation=rotation).loadings, turned), turned, atol=1e-6)
    assert result.loadings.std(axis=(0, 1)).max() < 0.06


def test_draws_stay_at_one_of_two_equal_optima():
    # Each half of the items is simple in its own axes, so geomin has an optimum for each.
    angles = np.radians(np.repeat([0, 90, 45, 135], 4))
    draws = scattered(0.9 * np.column_stack([np.cos(angles), np.sin(angles)]), 0.02)
    assert rotate(draws, rotation="geomin", oblique=False, align="rsp").loadings.std(0).max() < 0.04


def test_a_flat_criterion_still_gives_one_mode():
    angles = np.arange(12) * np.pi / 12
    draws = scattered(np.column_stack([np.cos(angles), np.sin(angles)]), 0.03)
    assert solve(draws, choose_method(None, None, False, None), "auto").pinned
    assert rotate(draws).loadings.std(axis=0).max() < 0.04
    assert rotate(draws, align="rsp").loadings.std(axis=0).max() > 0.2


@pytest.mark.parametrize("n_dims", [1, 3, 5, 7])
def test_signed_permutation_is_optimal(n_dims):
    agreement = np.random.default_rng(0).standard_normal((30, n_dims, n_dims))
    best = [np.abs(a)[linear_sum_assignment(-np.abs(a))].sum() for a in agreement]
    assert_allclose((signed_permutation(agreement) * agreement).sum(axis=(1, 2)), best)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rotation": "varimx"}, "Did you mean 'varimax'"),
        ({"rotation": "target"}, "needs target="),
        ({"rotation": "varimax", "oblique": True}, "always orthogonal"),
        ({"align": "none"}, "no alignment 'none'"),
        ({"target": np.zeros((3, 3))}, r"shape \(3, 3\)"),
        ({"target": np.full((12, 3), np.nan)}, "too few loadings"),
        ({"target": np.ones((12, 3))}, "are the same"),
        ({"loadings": [1.0, 2.0]}, "item, dimension"),
        ({"loadings": [[np.nan], [1.0]]}, "missing or infinite"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(ModgirtError, match=message):
        rotate(**{"loadings": simple()[1], **options})
