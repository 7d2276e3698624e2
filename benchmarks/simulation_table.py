"""The paper's simulation study: two dimensions, binary items, and the paper's model.

Ideal points, discriminations and thresholds are drawn from their standard normal priors. The
within-group SD is 0.25 unless a row says otherwise. Draws are rotated to the true loadings.
"""

from functools import partial

import harness

import modgirt

BASELINE = {
    "groups": 50,
    "items": 50,
    "n_dims": 2,
    "group_size": 2000,
    "discrimination": 0.0,
    "discrimination_sd": 1.0,
    "threshold_sd": 1.0,
    "within_sd": 0.25,
}
SCENARIOS = {
    "Baseline: 50 groups, 50 items, 100,000 answers": {},
    "Within-group SD 1": {"within_sd": 1.0},
    "20 items a person": {"items_per_person": 20, "group_size": 100},
    "40 items a person": {"items_per_person": 40, "group_size": 50},
    "Within-group SDs up to 50% from their mean": {"unequal_within": 0.5},
    "10 groups of the same size": {"groups": 10},
    "Groups a quarter of the size": {"group_size": 500},
    "Log group sizes with an SD of 1": {"unequal_sizes": 1.0},
}
SHOWN = ("ideal_point", "loading", "cutpoint", "discrimination", "threshold")


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=10)
    arguments, rows = parser.parse_args(), []
    with harness.executor(arguments.cores) as executor:
        for name, changes in SCENARIOS.items():
            study = modgirt.simulation_study(
                partial(modgirt.simulate, **BASELINE | changes),
                runs=2 if arguments.smoke else arguments.runs,
                models={"paper": harness.PAPER},
                fit_options=harness.fit_options(arguments) | {"cores": 1},
                executor=executor,
                seed=arguments.seed,
            )
            means = study.table.groupby("variable").mean()
            cells = {
                f"`{variable}`": "{correlation:.3f}, {mse:.4f}, {coverage:.0%}".format_map(row)
                for variable, row in means.loc[list(SHOWN)].iterrows()
            }
            rows.append({"Scenario": name, **cells, "Converged": harness.converged(study.fits)})
    harness.show(rows, arguments)
    print("A cell has the correlation with the truth, the MSE, and the coverage of 90% intervals.")


if __name__ == "__main__":
    main()
