"""The paper's model as a careful user would write it in PyMC: the baseline and the oracle.

It shares no model code with the package. The walk is non-centred, the first period is whitened,
and the likelihood is vectorised over the observed cells.
"""

from time import perf_counter

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import modgirt
from modgirt.results.tree import assemble

KEPT = ["ideal_point", "loading", "cutpoint", "discrimination", "threshold", "within_cov"]


def covariance_root(name, n_dims, scale, eta):
    if n_dims == 1:
        root = pm.HalfCauchy(f"{name}_chol", scale, shape=1)[:, None]
    else:
        sd = pm.HalfCauchy.dist(scale, shape=n_dims)
        packed = pm.LKJCholeskyCov(f"{name}_chol", eta, n_dims, sd, compute_corr=False)
        root = pm.math.expand_packed_triangular(n_dims, packed)
    pm.Deterministic(f"{name}_cov", root @ root.T)
    return root


def plain_model(specification):
    """The paper's model for a specification's counts, dimensions and priors.

    Its ``log_likelihood`` leaves out the multinomial coefficient, and ``ideal_point`` always has
    a period axis.
    """
    survey, priors, n_dims = specification.survey, specification.priors, specification.n_dims
    n_groups, n_answers = len(survey.groups), survey.n_answers
    with pm.Model() as model:
        start = np.random.default_rng(0).standard_normal((n_groups, n_dims))
        raw = pm.Normal("first_period_raw", shape=start.shape, initval=start)
        centred = raw - raw.mean(axis=0)
        precision = pt.linalg.inv(centred.T @ centred / (n_groups - 1))
        theta = (centred @ pt.linalg.cholesky(precision))[None]
        if survey.n_periods > 1:
            omega = covariance_root(
                "innovation", n_dims, priors.innovation_scale, priors.innovation_lkj
            )
            steps = pm.Normal("innovation_raw", shape=(survey.n_periods - 1, *start.shape))
            theta = pt.concatenate([theta, steps @ omega.T]).cumsum(axis=0)
        pm.Deterministic("ideal_point", theta)

        beta = pm.Normal("discrimination", 0, priors.discrimination, shape=(len(n_answers), n_dims))
        sigma = covariance_root("within", n_dims, priors.within_scale, priors.within_lkj)
        total_sd = pt.sqrt(1 + ((beta @ sigma) ** 2).sum(axis=1))
        loading = pm.Deterministic("loading", beta / total_sd[:, None])
        location = theta.reshape((-1, n_dims)) @ loading.T

        cut_item = np.repeat(np.arange(len(n_answers)), n_answers - 1)
        threshold, log_likelihood = pt.zeros(len(cut_item)), 0.0
        # Items with the same number of answers make one rectangular block.
        for k in np.unique(n_answers):
            items = np.flatnonzero(n_answers == k)
            alpha = pm.Normal(
                f"threshold_{k}",
                sigma=priors.threshold,
                shape=(len(items), k - 1),
                transform=pm.distributions.transforms.ordered,
                initval=np.tile(np.linspace(-1, 1, k + 1)[1:-1], (len(items), 1)),
            )
            threshold = threshold[np.flatnonzero(n_answers[cut_item] == k)].set(alpha.ravel())
            cells = np.flatnonzero(n_answers[survey.cell_item] == k)
            item = survey.cell_item[cells]
            row = survey.cell_period[cells] * n_groups + survey.cell_group[cells]
            cut = (alpha / total_sd[items, None])[np.searchsorted(items, item)]
            below = 0.5 * pt.erfc((location[row, item][:, None] - cut) / np.sqrt(2))
            p = pt.concatenate(
                [below[:, :1], below[:, 1:] - below[:, :-1], 1 - below[:, -1:]], axis=1
            )
            log_likelihood += (survey.counts[cells, :k] * pt.log(pt.maximum(p, 1e-300))).sum()
        pm.Deterministic("threshold", threshold)
        pm.Deterministic("cutpoint", threshold / total_sd[cut_item])
        pm.Potential("log_likelihood", log_likelihood)
    return model


def identified(specification, draws, diverging, sampler):
    """Another program's draws, put through the package's own identification."""
    run = {"method": "nuts", "sampler": sampler}
    return modgirt.identify(assemble(specification, draws, {"diverging": diverging}, run))


def fit(specification, *, draws=1000, tune=400, chains=4, cores=None, seed=1, target_accept=0.8):
    """Sample with nutpie. Returns the identified fit and the seconds that it took, without and
    with compiling."""
    import nutpie

    began = perf_counter()
    kept = KEPT + ["innovation_cov"] * (specification.survey.n_periods > 1)
    compiled = nutpie.compile_pymc_model(plain_model(specification), var_names=kept)
    ready = perf_counter()
    trace = nutpie.sample(
        compiled,
        draws=draws,
        tune=tune,
        chains=chains,
        cores=cores,
        seed=seed,
        target_accept=target_accept,
        save_warmup=False,
        progress_bar=False,
    )
    values = {name: trace["posterior"][name].values for name in kept}
    idata = identified(specification, values, trace["sample_stats"]["diverging"].values, "nutpie")
    return idata, perf_counter() - ready, perf_counter() - began
