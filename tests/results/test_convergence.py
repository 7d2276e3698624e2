import re
import warnings

import arviz as az
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from synthetic import synthetic, synthetic_fit

from modgirt import ModgirtError, ModgirtWarning, diagnose, identify, summary
from modgirt.record import metadata, with_metadata
from modgirt.results.convergence import convergence, warn_if_unconverged
from modgirt.results.mixing import rhat_and_ess


@pytest.mark.parametrize("shape", [(4, 500), (2, 333), (3, 40)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rhat_and_ess_match_arviz(shape, dtype):
    rng = np.random.default_rng(0)
    columns = [lfilter([1], [1, -rho], rng.normal(size=shape)) for rho in (-0.6, 0, 0.5, 0.9, 0.99)]
    chain = np.arange(shape[0])[:, None]
    columns += [columns[1] + chain, columns[2] * (1 + chain), rng.standard_cauchy(shape)]
    columns += [rng.poisson(2, shape), np.where(chain == 0, 0.3, columns[1])]
    values = np.stack(columns, axis=-1).astype(dtype)
    draws = xr.Dataset({"x": (("chain", "draw", "k"), values)})
    rhat, ess = rhat_and_ess(values)
    assert_allclose(rhat, az.rhat(draws)["x"], rtol=1e-3)
    assert_allclose(ess, az.ess(draws)["x"], rtol=5e-3)


def test_constants_are_skipped_and_broken_draws_are_not():
    values = np.random.default_rng(0).normal(size=(2, 50, 2))
    values[..., 0], values[0, 3, 1] = 1.5, np.nan
    assert_allclose(rhat_and_ess(values), [[np.nan, np.inf], [np.nan, 0]])


def test_case_16_chains_equal_up_to_a_flip_and_a_swap_raise_no_warning():
    fit = synthetic_fit()
    for name in ("ideal_point", "loading", "discrimination"):
        values = fit["posterior"][name].values
        values[1] = values[1][..., ::-1] * [1, -1]
    assert not convergence(fit).converged
    with warnings.catch_warnings(action="error"):
        warn_if_unconverged(convergence(identify(fit)))
    assert diagnose(identify(fit)).chains["mode"].tolist() == [1, 1]


def test_case_16_chains_that_truly_differ_warn():
    fit = synthetic_fit(chains=3)
    fit["posterior"]["loading"].values[2, :, 0] = fit["posterior"]["loading"].values[2, :, 1]
    with pytest.warns(ModgirtWarning, match=r"not converged.*chains disagree: R-hat is 1\.\d+ for"):
        warn_if_unconverged(convergence(identify(fit)))
    found = diagnose(identify(fit), draws=20)
    assert found.chains["mode"].tolist() == [1, 1, 2]
    assert "different modes" in str(found)


def test_divergences_and_advice_count_the_draws_that_thinning_dropped():
    fit = synthetic_fit(draws=100)
    record = metadata(fit)
    fit = with_metadata(fit, record | {"run": record["run"] | {"thin": 20}})
    fit["sample_stats"]["diverging"].values[0, :2] = True
    fit["sample_stats"]["n_diverging"] = 2 * fit["sample_stats"]["diverging"]
    (advice,) = convergence(fit).problems
    assert int(re.search(r"Try draws=(\d+)", advice)[1]) > 2000
    fit["sample_stats"]["n_diverging"].values[0, 0] = 3
    assert "5 of 4000 draws diverged" in convergence(fit).problems[1]


def test_few_draws_and_divergences_are_named():
    fit = synthetic_fit(draws=100)
    fit["sample_stats"]["diverging"].values[0, :3] = True
    with pytest.warns(ModgirtWarning, match=r"too few.*Try draws=\d+.*3 of 200 draws diverged"):
        warn_if_unconverged(convergence(fit))
    assert not convergence(synthetic_fit(draws=3)).converged


def test_a_long_run_is_held_to_the_stricter_rule():
    fit = synthetic_fit(draws=2000, periods=None)
    assert convergence(fit).converged
    fit["posterior"]["cutpoint"].values[0] = (
        fit["posterior"]["cutpoint"].values[0] * 1.45
        - 0.45 * fit["posterior"]["cutpoint"].mean(("chain", "draw")).values
    )
    assert "disagree slightly" in convergence(fit).problems[0]


def test_an_approximation_gets_no_verdict():
    fit = synthetic_fit(method="approximate", chains=1, draws=50)
    with warnings.catch_warnings(action="error"):
        warn_if_unconverged(convergence(fit))
    found = diagnose(fit, draws=20)
    assert found.converged is None
    assert "approximation" in found.advice[0]
    assert summary(fit)["approximate"].all()
    assert "r_hat" not in summary(fit)


def test_raw_draws_are_not_judged_or_summarised():
    for step in (convergence, summary):
        with pytest.raises(ModgirtError, match="not identified"):
            step(synthetic(draws=5)[0])


def test_an_sem_is_judged_on_its_paths():
    paths = np.random.default_rng(0).normal(size=(2, 500, 2))
    paths[1, :, 1] += 5
    posterior = xr.Dataset(
        {"path": (("chain", "draw", "term"), paths)}, {"term": ["y ~ x", "y ~ z"]}
    )
    fit = with_metadata(xr.DataTree.from_dict({"posterior": posterior}), {"kind": "sem"})
    assert summary(fit)["term"].tolist() == ["y ~ x", "y ~ z"]
    assert "path[y ~ z]" in diagnose(fit).advice[0]
    with pytest.raises(ModgirtError, match="fit of an SEM"):
        identify(fit)


def test_a_surplus_dimension_is_named():
    loading = 0.6 * np.eye(3)[np.arange(12) % 2]
    found = diagnose(synthetic_fit(n_dims=3, loading=loading, n_countries=10), draws=20)
    assert any("only 2 of the 3 dimensions" in entry for entry in found.advice)


def test_a_flat_criterion_is_named():
    angles = np.arange(12) * np.pi / 12
    fit = synthetic_fit(loading=0.6 * np.column_stack([np.cos(angles), np.sin(angles)]))
    found = diagnose(fit, draws=20)
    assert found.converged
    assert "varimax criterion is nearly flat" in found.advice[0]


def test_an_item_that_misfits_is_named():
    fit = synthetic_fit()
    fit["posterior"]["loading"].values[:, :, 4] *= -1
    found = diagnose(fit)
    assert found.items.query("misfit")["item"].tolist() == ["q04"]
    assert any("'q04'" in entry and "further from the model" in entry for entry in found.advice)
