"""Coverage of 90% intervals for ideal points when people answer several items.

Each run simulates 40 groups of 60 people on two dimensions. Their within-group SD is 2.5 times
the between-group SD, and items of one dimension correlate about 0.25 within groups. Every model
is fitted in full, and its draws are rotated to the true loadings. Brackets hold standard errors.
"""

from dataclasses import replace
from functools import partial

import harness

import modgirt

WITHIN_SD, CORRELATION = 2.5, 0.25
SLOPE = (CORRELATION / (1 - CORRELATION)) ** 0.5 / WITHIN_SD
PEOPLE = {
    "groups": 40,
    "group_size": 60,
    "items": (10, 10),
    "categories": 5,
    "rows": "people",
    "within_sd": WITHIN_SD,
    "discrimination": SLOPE,
    "discrimination_sd": SLOPE / 10,
}
CASES = {
    "1": {"items_per_person": 1},
    "5": {"items_per_person": 5},
    "20": {"items_per_person": 20},
    "17+3": {"items_per_person": 20, "items": (17, 3)},
    "dynamic": {"items_per_person": 20, "periods": 5},
}


def divided(settings, seed):
    """The same people as counts, each divided by the number of items that a person answers."""
    simulation = modgirt.simulate(**settings | {"rows": "counts"}, seed=seed)
    data = simulation.data.assign(n=simulation.data["n"] / settings["items_per_person"])
    return replace(simulation, data=data)


def measure(case, arguments, executor):
    settings = PEOPLE | CASES[case]
    studies = [(partial(modgirt.simulate, **settings), {"default": {}, "paper": harness.PAPER})]
    if case == "20":
        studies.append((partial(divided, settings), {"divided counts": harness.PAPER}))
    for simulator, models in studies:
        study = modgirt.simulation_study(
            simulator,
            runs=2 if arguments.smoke else arguments.runs,
            models=models,
            fit_options=harness.fit_options(arguments) | {"cores": 1},
            executor=executor,
            seed=arguments.seed,
        )
        for name in models:
            table = study.table.xs((name, "ideal_point"), level=("model", "variable"))
            yield {
                "Items a person": case,
                "Model": name,
                **{
                    f"Coverage, {dimension} (%)": harness.with_error(row, "coverage", 1, 100)
                    for dimension, row in table.iterrows()
                },
                "Mean width": table["width"].mean(),
                "Converged": harness.converged(study.fits[study.fits["model"] == name]),
            }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    with harness.executor(arguments.cores) as executor:
        rows = [row for case in arguments.cases for row in measure(case, arguments, executor)]
    harness.show([row | {"Mean width": f"{row['Mean width']:.2f}"} for row in rows], arguments)
    width = {row["Model"]: row["Mean width"] for row in rows if row["Items a person"] == "20"}
    if width:
        ratio = width["default"] / width["divided counts"]
        print(
            f"At 20 items the default's intervals are {ratio:.2f} times as wide as divided counts'."
        )


if __name__ == "__main__":
    main()
