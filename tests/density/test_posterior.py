"""A fit against PyMC's own sampling of the model, on data so small that a wrong Jacobian shows."""

from dataclasses import replace

import baseline
import numpy as np
import nutpie
import pandas as pd
import pytest
from harness import PAPER
from options import OPTIONS, SMALL

import modgirt
from modgirt.pilot import start

pytestmark = pytest.mark.filterwarnings("ignore::modgirt.ModgirtWarning")
LONG = {"chains": 2, "cores": 1, "draws": 2500, "tune": 300, "target_accept": 0.9, "seed": 1}


def invariants(idata):
    """Quantities that no rotation changes, as (draw, quantity), with skewed scales logged."""
    posterior = idata["posterior"]
    loading, points = posterior["loading"], posterior["ideal_point"]
    found = {
        "cutpoint": posterior["cutpoint"],
        "length of loading": (loading**2).sum("dimension"),
        "location": (loading * points).sum("dimension"),
    }
    if "innovation_cov" in posterior:
        found["innovation"] = np.log(np.trace(posterior["innovation_cov"].values, axis1=2, axis2=3))
    scales = {"concentration", "lag", "item_shift_sd", "spread_sd", "cell_shift_sd"}
    for name in set(posterior) & scales:
        found[name] = np.log(posterior[name])
    n_draws = posterior.sizes["chain"] * posterior.sizes["draw"]
    return {name: np.reshape(np.asarray(v), (n_draws, -1)) for name, v in found.items()}


def assert_same_posterior(ours, theirs):
    """Quartiles agree, in units of the distance between the outer ones, as well as chains do."""
    ours = invariants(ours)
    for name, draws in invariants(theirs).items():
        expected, found = (np.quantile(x, [0.25, 0.5, 0.75], axis=0) for x in (draws, ours[name]))
        gap = abs(found - expected) / (expected[2] - expected[0])
        # At these lengths, Monte Carlo error gives a gap a standard deviation of about 0.07.
        assert gap.max() < 0.3, name
        assert gap.shape[1] == 1 or gap.mean() < 0.1, name


@pytest.mark.parametrize(("n_dims", "periods"), [(1, 3), (2, 2), (4, None)])
def test_the_papers_model_has_the_plain_models_posterior(n_dims, periods, monkeypatch):
    settings = SMALL | {"n_dims": n_dims, "periods": periods, "group_size": 20}
    model = modgirt.simulate(**settings, seed=1).model(PAPER)
    plain = baseline.fit(model.specification, **LONG)[0]
    assert_same_posterior(model.fit(**LONG, progressbar=False), plain)

    if n_dims == 4:
        return

    # Richer data would be sampled in other coordinates, which must give the same posterior.
    guess = start.first_guess(model.specification)
    squashed = np.arange(len(guess.squashed)) % 4 > 0
    other = replace(guess, scant=False, strong=1, squashed=squashed)
    monkeypatch.setattr(start, "first_guess", lambda _: other)
    assert_same_posterior(model.fit(**LONG, progressbar=False), plain)


@pytest.mark.parametrize(
    "name", ["one series", "confirmatory", "item effects", "cell noise", "people and predictors"]
)
def test_each_option_has_the_posterior_of_its_pymc_model(name):
    # With one sign a dimension, PyMC's chains can stick where the other items are reversed.
    signs = {"dim1": ["q1", "q2", "q3", "q4"], "dim2": ["q5", "q6", "q7", "q8"]}
    changes = {"signs": signs} if name == "confirmatory" else {}
    model = modgirt.simulate(**SMALL | OPTIONS[name], seed=1).model(changes)
    ours, spec = model.fit(**LONG, progressbar=False), model.specification
    names = [name for name in ours["posterior"] if name in model.pymc_model.named_vars]
    compiled = nutpie.compile_pymc_model(model.pymc_model, var_names=names)
    trace = nutpie.sample(compiled, **LONG | {"draws": 1000}, progress_bar=False)
    draws = {name: trace["posterior"][name].values for name in names}
    if spec.layered:
        draws["communality"] = start.first_guess(spec).communality
    diverging = trace["sample_stats"]["diverging"].values
    assert_same_posterior(ours, baseline.identified(spec, draws, diverging, "nutpie"))


@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_the_british_counts_give_the_stan_reference(reference_data, sampler):
    counts, items, groups = (
        pd.read_csv(reference_data / f"bsa/{name}.csv")
        for name in ("counts_2004", "ref_stan_2004_items", "ref_stan_2004_groups")
    )
    variables = ["hhincqe", "university", "country"]
    model = modgirt.Model(f"item ~ {'*'.join(variables)}", counts, counts="n", n_dims=2, **PAPER)
    idata = model.fit(seed=1, chains=4, sampler=sampler, progressbar=False)
    found = modgirt.diagnose(idata)
    assert found.converged and found.min_ess > 1000

    items = items.set_index("item")
    posterior = modgirt.identify(idata, target=items[["mean1", "mean2"]], align="rsp")["posterior"]
    labels = pd.DataFrame({name: posterior[name].values for name in variables})
    references = {
        "loading": items.loc[posterior["item"].values],
        "ideal_point": labels.merge(groups, on=variables),
    }
    for name, reference in references.items():
        mean, sd = reference[["mean1", "mean2"]].values, reference[["sd1", "sd2"]].values
        draws = posterior[name].values
        assert (abs(draws.mean(axis=(0, 1)) - mean) < 0.2 * sd).all()
        np.testing.assert_allclose(draws.std(axis=(0, 1)), sd, rtol=0.15)
