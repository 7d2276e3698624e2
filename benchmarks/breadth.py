"""Time each kind of model, the cost of ten times the groups, and the command line.

Data are simulated, settings are the defaults, and the compile cache is warm. The approximation's
error is over all ideal points, after turning its draws to the loadings that NUTS found.
"""

import subprocess
import sys
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import harness
import numpy as np

import modgirt
from modgirt.density.posterior import Posterior
from modgirt.pilot.refine import refine
from modgirt.pilot.start import first_guess
from modgirt.results.convergence import convergence

USUAL = {"groups": {"a": 10, "b": 3}, "items": 20, "periods": 8, "categories": 4, "empty": 0.5}
USUAL |= {"n_dims": 2, "concentration": 300}
CASES = {
    "30 groups, 8 periods, 20 four-point items, 2 dimensions": {},
    "1 dimension": {"n_dims": 1},
    "4 dimensions": {"n_dims": 4},
    "Binary items": {"categories": 2},
    "11-point items": {"categories": 11},
    "One group, 60 periods, 1 dimension": {"groups": 1, "periods": 60, "n_dims": 1},
    "2,000 groups, static": {"groups": 2000, "periods": None},
    "85% of cells empty": {"empty": 0.85},
    "No cell empty": {"empty": 0.0},
    "People who answer 8 items": {"rows": "people", "items_per_person": 8, "group_size": 200},
    "Item bias": {"item_bias": "a"},
    "Item drift": {"item_drift_sd": 0.05},
    "Spread": {"spread": "a"},
    "Cell noise": {"cell_shift_sd": 0.1, "cell_scale_sd": 0.05},
    "Predictors and pooling": {"coefficient": 0.5, "effect_sd": 0.5, "trend_sd": 0.2, "lag": 0.9},
    "Confirmatory": {"confirmatory": True, "correlation": 0.4},
}


def timed(function, *arguments, **options):
    began = perf_counter()
    return function(*arguments, **options), perf_counter() - began


def fits(arguments):
    options = harness.fit_options(arguments) | {"cores": arguments.cores, "seed": arguments.seed}
    for name, changes in CASES.items():
        model = modgirt.simulate(**USUAL | changes, seed=arguments.seed).model()
        model.fit(method="approximate", draws=10, progressbar=False)
        rough, quick = timed(model.fit, method="approximate", **options)
        exact, seconds = timed(model.fit, **options)
        verdict = harness.verdict(convergence(exact))
        if "confirmatory" not in changes:
            target = exact["posterior"]["loading"].mean(["chain", "draw"])
            exact, rough = (modgirt.identify(f, target=target, align="rsp") for f in (exact, rough))
        exact, rough = (fit["posterior"]["ideal_point"].values for fit in (exact, rough))
        sd = exact.std(axis=(0, 1))
        error = abs(rough.mean(axis=(0, 1)) - exact.mean(axis=(0, 1))) / sd
        yield {
            "Model": name,
            "NUTS (s)": f"{seconds:.1f}",
            "Fit": verdict,
            "Approximation (s)": f"{quick:.1f}",
            "Its mean error (SDs)": f"{error.mean():.2f}",
            "Its SD over NUTS's": f"{np.mean(rough.std(axis=(0, 1)) / sd):.2f}",
        }


def growth(arguments):
    for groups in (100, 1000):
        model = modgirt.simulate(**USUAL | {"groups": groups}, seed=arguments.seed).model()
        spec = model.specification
        posterior = Posterior(spec, *refine(spec, first_guess(spec)))
        y = np.random.default_rng(arguments.seed).standard_normal(posterior.size)
        seconds = np.median([timed(posterior.evaluate, y)[1] for _ in range(200)])
        tracemalloc.start()
        model.fit(method="approximate", chains=4, progressbar=False)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {
            "Groups": f"{groups:,}",
            "One gradient (ms)": f"{1000 * seconds:.2f}",
            "Peak memory for 4,000 identified draws (MB)": f"{peak / 1e6:,.0f}",
        }


def commands(arguments):
    simulation = modgirt.simulate(**USUAL, seed=arguments.seed)
    given = ["data.csv", simulation.formula, "--counts", "n", "--n-dims", "2"]
    with TemporaryDirectory() as folder:
        simulation.data.to_csv(Path(folder, "data.csv"), index=False)
        for words in (
            ["--help"],
            ["check", *given],
            ["fit", *given, "--cores", str(arguments.cores), "--seed", "1", "-o", "fit.nc"],
            ["summary", "fit.nc"],
            ["report", "fit.nc", "-o", "report.html"],
        ):
            command = [sys.executable, "-m", "modgirt.cli", *words]
            _, seconds = timed(subprocess.run, command, cwd=folder, capture_output=True, check=True)
            yield {"Command": f"`modgirt {words[0]}`", "Seconds": f"{seconds:.1f}"}


def main():
    tables = {table.__name__: table for table in (fits, growth, commands)}
    parser = harness.parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    for name in arguments.tables:
        harness.show(list(tables[name](arguments)), arguments)


if __name__ == "__main__":
    main()
