"""Effective draws a second of the paths, beside a plain PyMC model that nutpie samples.

python benchmarks/sem_speed.py [--baseline-draws 300] [--cores 2] [--gradients]

The data are 600 people's answers to 200 seven-point items. Our time is all of `SEM(...).fit()`
with a warm cache; the baseline's leaves out its compiling. `--gradients` times one gradient of
each and samples nothing.
"""

import argparse
import resource
import sys
from time import perf_counter, process_time

import numpy as np
from sem_study import interaction_design

import modgirt
from modgirt.results.mixing import rhat_and_ess


def plain_model(answers, link):
    """The interaction model as a careful user would write it. ``answers`` is (person, factor,
    item), from 0. Scores are centred, which suits scales of this length."""
    import pymc as pm
    import pytensor.tensor as pt

    n_people, n_factors, n_items = answers.shape
    priors, unit = modgirt.SEMPriors(), {"probit": 1.0, "logit": 1.7}[link]
    start = answers.mean(axis=2)
    start = (start - start.mean(axis=0)) / start.std(axis=0)
    with pm.Model() as model:
        shape = (n_factors, n_items)
        loading = pm.Normal(
            "loading", 0, unit * priors.loading, shape=shape, initval=np.ones(shape)
        )
        cuts = pm.Normal(
            "threshold",
            sigma=unit * priors.threshold,
            shape=(*shape, 6),
            transform=pm.distributions.transforms.ordered,
            initval=np.tile(np.linspace(-1, 2, 6), (*shape, 1)),
        )
        path = pm.Normal("path", 0, priors.path, shape=4)
        r = 2 * pm.Beta("r", priors.correlation_lkj, priors.correlation_lkj) - 1
        z1 = pm.Normal("z1", shape=n_people, initval=start[:, 0])
        z4 = pm.Normal("z4", r * z1, pt.sqrt(1 - r**2), initval=start[:, 3])
        z2 = pm.Normal("z2", path[0] * z1, initval=start[:, 1])
        z3 = pm.Normal("z3", path[1] * z1 + path[2] * z2 + path[3] * z1 * z4, initval=start[:, 2])
        location = pt.stack([z1, z2, z3, z4], axis=1)[:, :, None] * loading
        # Each answer needs two bounds, where pm.OrderedProbit would work out all seven categories.
        end = pt.full((*shape, 1), 100.0)
        bounds = pt.concatenate([-end, cuts, end], axis=2).ravel()
        below = (8 * np.arange(n_factors * n_items).reshape(shape) + answers).ravel()
        lower, upper = bounds[below] - location.ravel(), bounds[below + 1] - location.ravel()
        side = pt.where(lower + upper > 0, -1.0, 1.0)
        cdf = pt.sigmoid if link == "logit" else lambda x: 0.5 * pt.erfc(-x / np.sqrt(2))
        probability = side * (cdf(side * upper) - cdf(side * lower))
        pm.Potential("answers", pt.log(pt.maximum(probability, 1e-300)).sum())
    return model


def baseline_of(simulation):
    answers = simulation.data.to_numpy().reshape(len(simulation.data), 4, -1) - 1
    return plain_model(answers, simulation.arguments["link"])


def measured(trace, began):
    wall, cpu = perf_counter() - began[0], process_time() - began[1]
    path = trace["posterior"]["path"].values
    rhat, ess = rhat_and_ess(path)
    return {
        "seconds": wall,
        "cpu_seconds": cpu,
        "ess": float(ess.min()),
        "r_hat": float(rhat.max()),
        "steps": float(trace["sample_stats"]["n_steps"].mean()),
        "ess_a_second": float(ess.min() / wall),
        "ess_a_cpu_second": float(ess.min() / cpu),
        "paths": path.mean(axis=(0, 1)).round(2).tolist(),
    }


def run_ours(simulation, draws=None, chains=4, cores=None):
    modgirt.simulate_sem("f =~ q1..q4", seed=1).model().fit(method="approximate", progressbar=False)
    began = perf_counter(), process_time()
    idata = simulation.model().fit(draws=draws, chains=chains, cores=cores, seed=1)
    result = measured(idata, began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    result["peak_gigabytes"] = peak / (1e9 if sys.platform == "darwin" else 1e6)
    return result | {"converged": modgirt.diagnose(idata).converged}


def run_baseline(simulation, draws=1000, tune=400, chains=4, cores=None):
    import nutpie

    # nutpie's jitter would start some chains with a factor reversed.
    compiled = nutpie.compile_pymc_model(
        baseline_of(simulation), var_names=["path"], jitter_rvs=set()
    )
    began = perf_counter(), process_time()
    trace = nutpie.sample(
        compiled, draws=draws, tune=tune, chains=chains, cores=cores, seed=1, progress_bar=False
    )
    return measured(trace, began)


def run(*, draws=None, baseline_draws=1000, baseline_tune=400, chains=4, cores=None, items=50):
    """Both measurements and their ratio. Ours goes first, so that the peak memory is its own."""
    simulation = interaction_design(items)
    results = {"modgirt": run_ours(simulation, draws, chains, cores)}
    if baseline_draws:
        results["baseline"] = run_baseline(simulation, baseline_draws, baseline_tune, chains, cores)
        rates = ("ess_a_second", "ess_a_cpu_second")
        results["ratio"] = {r: results["modgirt"][r] / results["baseline"][r] for r in rates}
    return results


def gradient_costs(items=50, repeats=50):
    """Milliseconds of CPU time for one gradient."""
    from modgirt.sem.density.layout import Layout
    from modgirt.sem.density.start import rough_loadings, starting_point
    from modgirt.sem.density.target import Posterior, Whitening

    simulation = interaction_design(items)
    specification = simulation.model().specification
    layout = Layout(specification)
    centre, frame = starting_point(specification, layout, rough_loadings(specification))
    ours = Posterior(layout, frame, Whitening.at(centre)).evaluate
    model = baseline_of(simulation)
    theirs = model.compile_fn([model.logp(), model.dlogp()], inputs=model.value_vars)
    costs = {}
    for name, function, point in [
        ("modgirt", ours, np.zeros(layout.size)),
        ("baseline", theirs, model.initial_point()),
    ]:
        function(point)
        began = process_time()
        for _ in range(repeats):
            function(point)
        costs[name] = 1000 * (process_time() - began) / repeats
    return {"milliseconds a gradient": costs}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int)
    parser.add_argument("--baseline-draws", type=int, default=1000, help="0 leaves it out")
    parser.add_argument("--baseline-tune", type=int, default=400)
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--items", type=int, default=50)
    parser.add_argument("--gradients", action="store_true")
    options = vars(parser.parse_args())
    found = gradient_costs(options["items"]) if options.pop("gradients") else run(**options)
    for title, figures in found.items():
        rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in figures.items()}
        print(f"{title}: {rounded}")
