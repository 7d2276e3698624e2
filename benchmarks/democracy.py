"""Held-out error on support for democracy in 107 countries, over ten fixed folds of cells.

The error is the mean absolute error of the shares at or above each answer but the lowest.
Brackets hold standard errors, clustered by country and year.
"""

import harness

import modgirt

EFFECTS = {"item_bias": "country", "item_drift": True, "spread": "country"}
POOLED = EFFECTS | {"predictors": "(1 | country)", "signs": "all positive"}
MODELS = {
    "paper": harness.PAPER,
    "default": {},
    "effects": EFFECTS,
    "pooled": POOLED,
    "robust": POOLED | {"cell_noise": True},
}


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["default", "robust"])
    parser.add_argument("--approximate", action="store_true", help="use method='approximate'")
    arguments = parser.parse_args()
    counts, folds = (harness.read(f"democracy/{name}.csv.gz") for name in ("counts", "folds"))
    if arguments.smoke:
        counts, folds = (table[table["country"] < "C"] for table in (counts, folds))
        folds = folds[folds["fold"] <= 2]
    options = harness.fit_options(arguments) | {"cores": 1}
    if arguments.approximate:
        options["method"] = "approximate"

    rows = []
    with harness.executor(arguments.cores) as executor:
        for name in arguments.models:
            settings = MODELS[name].copy()
            if "signs" in settings:
                settings["signs"] = {"support": counts["item"].unique().tolist()}
            model = modgirt.Model("item ~ country | year", counts, counts="n", **settings)
            result = modgirt.cross_validate(
                model, folds=folds, fit_options=options, executor=executor, seed=arguments.seed
            )
            given = ", ".join(f"{option}={value!r}" for option, value in MODELS[name].items())
            fits = "approximate" if arguments.approximate else harness.converged(result.fits)
            rows.append(row(f"`{given}`" if given else "the defaults", result.table.iloc[0], fits))
    harness.show([row("country-and-item mean", result.table.iloc[1], ""), *rows], arguments)
    print(f"{len(result.cells):,} of {len(folds):,} cells were scored.")


def row(label, scores, fits):
    return {
        "Model": label,
        "MAE": harness.with_error(scores, "mae", 4),
        "Log score": harness.with_error(scores, "log_score", 2),
        "80% coverage (%)": harness.with_error(scores, "coverage", 1, 100),
        "Converged": fits,
    }


if __name__ == "__main__":
    main()
