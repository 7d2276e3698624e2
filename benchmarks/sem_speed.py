"""The SEM's row of speed.py: 600 people's answers to 200 seven-point items.

Effective draws are those of the paths. Our time is all of `SEM(...).fit()` with a warm cache, and
the baseline's leaves out its compiling.
"""

from time import perf_counter, time

import harness
import numpy as np
from sem_study import interaction_design

import modgirt
from modgirt.results.convergence import MAX_RHAT, MIN_ESS, Convergence, convergence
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


def run(program, arguments):
    """Fit once, and return what `speed_runs.run` does."""
    simulation = interaction_design(4 if arguments.smoke else 50)
    options = harness.fit_options(arguments) | {"cores": arguments.cores, "seed": arguments.seed}
    if program == "nuts":
        small = modgirt.simulate_sem("f =~ q1..q4", seed=1).model()
        small.fit(method="approximate", progressbar=False)
        began = perf_counter()
        idata = simulation.model().fit(**options)
    else:
        import nutpie

        answers = simulation.data.to_numpy().reshape(len(simulation.data), 4, -1) - 1
        model = plain_model(answers, simulation.arguments["link"])
        # nutpie's jitter would start some chains with a factor reversed.
        compiled = nutpie.compile_pymc_model(model, var_names=["path"], jitter_rvs=set())
        if not arguments.smoke:
            options |= {"draws": arguments.baseline_draws, "tune": arguments.baseline_tune}
        options["progress_bar"] = options.pop("progressbar")
        began = perf_counter()
        idata = nutpie.sample(compiled, **options)
    seconds, path = perf_counter() - began, idata["posterior"]["path"].values
    rhat, ess = rhat_and_ess(path)
    if program == "nuts":
        judged = convergence(idata)
    else:
        good = rhat.max() <= MAX_RHAT and ess.min() >= MIN_ESS
        divergences = int(idata["sample_stats"]["diverging"].sum())
        judged = Convergence(good, rhat.max(), ess.min(), divergences, None, ())
    return {
        "seconds": seconds,
        "finished": time(),
        "gigabytes": harness.peak_gigabytes(),
        "rate": ess.min() / seconds,
        "draws": f"{len(path)} x {path.shape[1]:,}",
        "judged": judged,
        "paths": ", ".join(f"{mean:.2f}" for mean in path.mean(axis=(0, 1))),
    }
