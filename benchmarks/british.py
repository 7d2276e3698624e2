"""The paper's British findings, from the raw respondents, by the paper's model and the default.

    MODGIRT_DATA=folder python benchmarks/british.py [--output folder] [--cores 2]

Prints the correlations with the individual-level loadings of 2004 and the findings on income,
and writes the fits and the paper's figures 2 and 3 to the output folder.
"""

import argparse
from pathlib import Path

import harness
import matplotlib.pyplot as plt
import numpy as np

import modgirt
from modgirt.results.convergence import convergence

MODELS = {"paper": harness.PAPER, "default": {}}
FROM, TO = "redistribution from", "redistribution to"
# Higher answers oppose redistribution on every item.
ANCHORS = {FROM: "wealthv2", TO: "welffeetv2"}
GROUPS = ("hhincqe", "university", "country")
QUINTILES = [f"inc_q{rank}" for rank in range(1, 6)]


def respondents():
    """The people who have a weight, and the names of the items."""
    people = harness.read("bsa/respondents.csv.gz")
    return people.dropna(subset="wtfactor"), list(people.columns[11:])


def fit(people, items, period, options, cores):
    formula = f"{' + '.join(items)} ~ {'*'.join(GROUPS)}{period}"
    model = modgirt.Model(formula, people, n_dims=2, weights="wtfactor", **options)
    return model.fit(seed=1, chains=4, cores=cores, progressbar=False)


def fit_summed(people, items, cores):
    """The paper's model of 2004 with its own weighting, in which a cell's weights are summed."""
    answers = people[people["year"] == 2004].melt([*GROUPS, "wtfactor"], items, "item", "response")
    formula = f"item ~ {'*'.join(GROUPS)}"
    model = modgirt.Model(formula, answers, n_dims=2, counts="wtfactor", **harness.PAPER)
    return model.fit(seed=1, chains=4, draws=5000, cores=cores, progressbar=False)


def individual_loadings():
    table = harness.read("bsa/ref_individual_loadings_2004.csv").set_index("item")
    return table.rename(columns={"factor1": TO, "factor2": FROM})[[FROM, TO]]


def correlations(idata, reference):
    means = idata.posterior["loading"].mean(("chain", "draw")).to_pandas()
    return means.corrwith(reference)[[FROM, TO]].round(3).tolist()


def findings(by_income):
    """In how many years each of the paper's findings holds."""
    means = by_income.mean(("chain", "draw")).sel(hhincqe=QUINTILES)
    rich = means.sel(dimension=FROM).values
    poor = by_income.sel(dimension=TO, period=slice(1995, None))
    middle, ends = poor.sel(hhincqe="inc_q3"), poor.sel(hhincqe=["inc_q1", "inc_q5"])
    ahead = (middle - ends).mean(("chain", "draw")).min("hhincqe") > 0
    sure = (middle > ends).all("hhincqe").mean(("chain", "draw"))
    return {
        "From the rich: Q1 < Q3 < Q5": years((np.diff(rich[:, ::2]) > 0).all(axis=1)),
        "From the rich: all five quintiles in order": years((np.diff(rich) > 0).all(axis=1)),
        "To the poor, after 1994: Q3 above Q1 and Q5": years(ahead.values),
        "The same, with probability above 0.9": years(sure.values > 0.9),
    }


def years(holds):
    return f"{holds.sum()} of {len(holds)} years"


def replicate(name, output, cores):
    people, items = respondents()
    reference = individual_loadings()
    static = fit(people[people["year"] == 2004], items, "", MODELS[name], cores)
    modgirt.save(static, output / f"{name}_2004.nc")
    turned = modgirt.identify(static, target=reference)
    modgirt.plot.loadings_against(turned, reference)
    plt.savefig(output / f"{name}_figure_2.png")

    dynamic = fit(people, items, " | year", MODELS[name], cores)
    modgirt.save(dynamic, output / f"{name}_1986_2011.nc")
    framed = modgirt.identify(dynamic, standardize="first", anchors=ANCHORS)
    by_income = modgirt.poststratify(framed, by="hhincqe")
    modgirt.plot.trends(by_income, select={"hhincqe": QUINTILES[::2]}, ci_prob=0.5)
    plt.savefig(output / f"{name}_figure_3.png")
    varimax = modgirt.identify(static, anchors=ANCHORS)
    return {
        "2004 converged": harness.verdict(convergence(static)),
        "2004 loadings, rotated to the reference: r (from, to)": correlations(turned, reference),
        "2004 loadings, varimax: r (from, to)": correlations(varimax, reference),
        "1986-2011 converged": harness.verdict(convergence(dynamic)),
        **findings(by_income),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=Path("british"))
    parser.add_argument("--cores", type=int)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    reference, summed = individual_loadings(), fit_summed(*respondents(), arguments.cores)
    turned = modgirt.identify(summed, target=reference)
    print(f"Summed weights, rotated to the reference: r {correlations(turned, reference)}")
    for name in MODELS:
        print(f"The {name} model")
        for question, answer in replicate(name, arguments.output, arguments.cores).items():
            print(f"  {question}: {answer}", flush=True)


if __name__ == "__main__":
    main()
