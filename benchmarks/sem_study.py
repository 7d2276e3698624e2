"""Recovery, coverage and replication for the structural equation model.

python benchmarks/sem_study.py [design] [short] [coverage] [weights] [tpb] [hirt]

`tpb` and `hirt` read the folder that MODGIRT_DATA names.
"""

import argparse
import warnings

import harness
import numpy as np
import pandas as pd
from scipy.special import expit

import modgirt
from modgirt.results.convergence import convergence

PLANNED_BEHAVIOUR = """
    ATT =~ att1..att4; SN =~ sn1..sn4; PBC =~ pbc1..pbc4; INT =~ int1..int4; BEH =~ beh1..beh4
    INT ~ ATT + SN + PBC
    BEH ~ INT + PBC + INT:PBC
"""
# These items correlate with each other, across scales, more than the five factors explain.
METHOD_FACTOR = """
    METHOD =~ att1..att3 + sn1 + sn4 + pbc1 + pbc4 + beh1 + beh4
    METHOD ~~ 0*ATT; METHOD ~~ 0*SN; METHOD ~~ 0*PBC
"""


def interaction_design(items=50, n_people=600, seed=1):
    """Four factors of seven-point items, with paths 0.3, 2.5 and 0.3 and an interaction of 2."""
    factors = "\n".join(f"z{d} =~ {s}1..{s}{items}" for d, s in enumerate("abcd", start=1))
    return modgirt.simulate_sem(
        f"{factors}\nz2 ~ 0.3*z1\nz3 ~ 2.5*z1 + 0.3*z2 + 2*z1:z4",
        n_people=n_people,
        categories=7,
        thresholds=(-1, 2),
        seed=seed,
    )


def fit(model, options, seed=1, chains=4, draws=None):
    with warnings.catch_warnings(action="ignore", category=modgirt.ModgirtWarning):
        return model.fit(
            seed=seed,
            chains=chains,
            draws=draws or options.draws,
            cores=options.cores,
            progressbar=False,
        )


def show(idata, truth=None):
    table = modgirt.summary(idata, "path")
    if truth is not None:
        table.insert(1, "truth", truth["path"].values)
    print(table.round(3).to_string(index=False))
    steps = float(idata["sample_stats"]["n_steps"].mean())
    print(f"{harness.verdict(convergence(idata))}, {steps:.0f} steps a draw")


def design(options):
    simulation = interaction_design()
    show(fit(simulation.model(), options), simulation.truth)


def short(options):
    for items in (4, 3):
        simulation = interaction_design(items)
        print(f"{items} items a factor")
        show(fit(simulation.model(), options), simulation.truth)


def covered(idata, truth):
    tables = {
        name: modgirt.summary(idata, name, diagnostics=False) for name in ("path", "path_std")
    }
    return pd.concat(
        table.assign(
            variable=name,
            truth=truth[name].values,
            covered=(table["lower"] <= truth[name].values) & (truth[name].values <= table["upper"]),
        )
        for name, table in tables.items()
    )


def show_coverage(runs):
    runs = pd.concat(runs)
    columns = ["truth", "mean", "sd", "covered"]
    print(runs.groupby(["variable", "term"], sort=False)[columns].mean().round(3).to_string())
    print(runs.groupby("variable")["covered"].agg(["sum", "size", "mean"]).round(3).to_string())


def coverage(options):
    """90% intervals over smaller versions of the design: 8 items a factor and 300 people."""
    runs = []
    for seed in range(options.runs):
        simulation = interaction_design(8, 300, seed=100 + seed)
        idata = fit(simulation.model(), options, seed, chains=2, draws=300)
        runs.append(covered(idata, simulation.truth))
    show_coverage(runs)


def weights(options):
    """Coverage of the population's paths, when the chance of being sampled follows the outcome."""
    runs = {"weighted": [], "unweighted": []}
    text = "x =~ a1..a4; z =~ b1..b4; y =~ c1..c4; y ~ 0.6*x + 0.3*z + 0.3*x:z"
    for seed in range(options.runs):
        population = modgirt.simulate_sem(text, n_people=1000, seed=200 + seed)
        score = population.truth["score"]
        product = (score.sel(factor="x") * score.sel(factor="y")).values
        chance = 0.15 + 0.8 * expit(2 * (product - 0.5))
        chosen = np.random.default_rng(seed).random(len(chance)) < chance
        data = population.data.assign(weight=1 / chance)[chosen]
        for name, column in (("weighted", "weight"), ("unweighted", None)):
            model = modgirt.SEM(population.formula, data, weights=column)
            runs[name].append(covered(fit(model, options, seed, 1, 300), population.truth))
    for name, tables in runs.items():
        print(name)
        show_coverage(tables)


def mean_score_interaction(data):
    """The interaction that least squares finds among the centred means of each scale's items."""
    intention, control, behaviour = (
        data.filter(like=stem).mean(axis=1).to_numpy() for stem in ("int", "pbc", "beh")
    )
    intention, control = intention - intention.mean(), control - control.mean()
    terms = np.column_stack([np.ones(len(data)), intention, control, intention * control])
    return np.linalg.lstsq(terms, behaviour)[0][-1]


def replicate(idata, draw, random):
    """Answers by new people under one draw of an additive fit of the planned-behaviour model."""
    point = idata["posterior"].to_dataset().isel(chain=0, draw=draw)
    statements = [
        name.replace("~ ", f"~ {value}*")
        for variable in ("loading", "path", "correlation")
        for name, value in point[variable].to_series().items()
    ]
    n_people = point.sizes["person"]
    score = modgirt.simulate_sem("\n".join(statements), n_people=n_people, seed=draw).truth["score"]
    answers = {}
    for name, loading in point["loading"].to_series().items():
        factor, item = name.split(" =~ ")
        cuts = point["threshold"].values[point["cut_item"].values == item]
        answers[item] = 1 + np.searchsorted(cuts, random.normal(loading * score.sel(factor=factor)))
    return pd.DataFrame(answers)


def tpb(options):
    """The interaction, and how much of the one in the raw scores the floor of the scale makes."""
    data = harness.read("interaction/TPB_UK.csv.gz")
    for link, method in [("probit", False), ("probit", True), ("logit", True)]:
        idata = fit(modgirt.SEM(PLANNED_BEHAVIOUR + METHOD_FACTOR * method, data, link), options)
        show(idata)
        positive = (idata["posterior"]["path"].sel(term="BEH ~ INT:PBC") > 0).mean()
        print(f"{link}, method factor {method}: P(interaction > 0) = {float(positive):.3f}")
    additive = modgirt.SEM(PLANNED_BEHAVIOUR.replace(" + INT:PBC", ""), data)
    idata, random = fit(additive, options, chains=1, draws=200), np.random.default_rng(1)
    made = [mean_score_interaction(replicate(idata, draw, random)) for draw in range(100)]
    print(
        f"Interaction among mean scores: {mean_score_interaction(data):.3f} in the data, and "
        f"{np.mean(made):.3f} (SD {np.std(made):.3f}) in data simulated with none."
    )


def hirt_model():
    data = harness.read("individual/nes_econ2008.csv.gz").astype({"educ": "category"})
    text = f"""
        ideology =~ {" + ".join(data.columns[3:])}
        ideology ~ party + educ + party:educ
        log_var(ideology) ~ party
    """
    return modgirt.SEM(text, data, "logit")


def against_hirt(idata):
    """hIRT's table with our estimates. It reports minus our thresholds, and has intercepts where
    we centre the covariates."""
    mean = idata["posterior"].to_dataset().mean(("chain", "draw"))
    columns = idata["constant_data"]["covariate"].to_pandas()
    ours = []
    for item, loading in zip(mean["indicator_item"].values, mean["loading"].values, strict=True):
        ours += [*-mean["threshold"].values[mean["cut_item"].values == item], loading]
    for effects in (mean["path"].to_series(), mean["log_variance"].to_series()):
        terms = [name.split(" ~ ")[1].split(":") for name in effects.index]
        ours += [-effects.values @ [columns[term].prod(axis=1).mean() for term in terms], *effects]
    table = harness.read("individual/ref_hgrm.csv").assign(ours=ours)
    standard_error = pd.to_numeric(table["se"], errors="coerce")  # Two are given as NA.
    return table.assign(errors=(table["ours"] - table["est"]) / standard_error)


def hirt(options):
    idata = fit(hirt_model(), options)
    show(idata)
    table = against_hirt(idata)
    print(table.tail(9).round(3).to_string(index=False))
    print(
        f"{len(table)} estimates: at most {table['errors'].abs().max():.2f} standard errors and "
        f"{(table['ours'] - table['est']).abs().max():.3f} units from hIRT's"
    )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (design, short, coverage, weights, tpb, hirt)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=", ".join(studies))
    parser.add_argument("--draws", type=int)
    parser.add_argument("--cores", type=int)
    parser.add_argument("--runs", type=int, default=24)
    arguments = parser.parse_args()
    for chosen in arguments.studies or studies:
        print(f"\n== {chosen}", flush=True)
        studies[chosen](arguments)
