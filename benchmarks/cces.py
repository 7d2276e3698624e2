"""What pooling gains: fit a fiftieth of the CCES by state, race and year, and predict the rest.

The score is the weighted mean log probability of a held-out person's answer. The standard error
of a difference is clustered by state, which allows for shared people and shared estimates.
"""

import harness
import numpy as np

import modgirt
from modgirt.results.convergence import convergence
from modgirt.validation.scores import clustered_mean

PLACE = ["state", "race", "year"]
PREDICTORS = "prop_evangelicals + prop_union + prop_urban + (1 | region)"


def main():
    arguments = harness.parser(__doc__).parse_args()
    people = harness.read("cces/state_opinion.csv.gz").dropna(subset="race").query("weight > 0")
    # The table leaves the District of Columbia without its Census region.
    states = harness.read("cces/states.csv.gz").fillna({"region": "South"})
    if arguments.smoke:
        people = people[people["state"] < "J"]
    sample = people.sample(frac=1 / 50, random_state=arguments.seed)
    items = [name for name in people if name.startswith("Q_") and sample[name].nunique() > 1]
    answers = people.drop(sample.index).melt([*PLACE, "weight"], items, "item", "response").dropna()
    rest = answers.groupby([*PLACE, "item", "response"], as_index=False)["weight"].sum()

    rows, scores = [], []
    for name, right, options in [
        ("unpooled", "state*race", {}),
        ("additive", "state + race", {}),
        ("with predictors", "state + race", {"predictors": PREDICTORS, "attributes": states}),
    ]:
        formula = f"{' + '.join(items)} ~ {right} | year"
        model = modgirt.Model(formula, sample, weights="weight", population=people, **options)
        idata = model.fit(
            cores=arguments.cores, seed=arguments.seed, **harness.fit_options(arguments)
        )
        probability = modgirt.predict(idata, rest, draws=1000).mean(["chain", "draw"])
        scores.append(rest.assign(score=np.log(probability.values))["score"])
        gain, error = clustered_mean(scores[-1] - scores[0], rest["weight"], rest["state"])
        rows.append(
            {
                "Model": f"{name}: `{right}`",
                "Log score": f"{np.average(scores[-1], weights=rest['weight']):.5f}",
                "Gain (SE)": f"{gain:.5f} ({error:.5f})" if error else "",
                "Standard errors": f"{gain / error:.1f}" if error else "",
                "Fit": harness.verdict(convergence(idata)),
            }
        )
    harness.show(rows, arguments)
    print(f"{len(sample):,} people and {len(items)} items fitted; {len(answers):,} answers scored.")


if __name__ == "__main__":
    main()
