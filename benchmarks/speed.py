"""Time the package beside hand-written baselines, and write the table of the docs.

    MODGIRT_DATA=folder python benchmarks/speed.py [--rows paper defaults ...]

Effective draws a second are the smallest bulk ESS of the identified loadings and ideal points,
over the seconds from Model(...) to the identified fit, with the compile cache warm. A baseline's
seconds cover sampling and the same identification, but not compiling. Every fit has four chains
and a process of its own, one after another on the same cores. Rows not run again are kept.
"""

import os
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from unittest.mock import patch

import harness
import numpy as np
import speed_runs

TABLE = Path(__file__).parents[1] / "docs" / "_generated" / "speed.md"
COLUMNS = ("Work", "modgirt", "Beside", "Result", "Machine")
WORK = {
    "paper": "British counts, 1986-2011, the paper's model",
    "seeds": "The same, with five seeds",
    "stan": "The same, against Stan",
    "defaults": "British respondents, 1986-2011, the defaults",
    "cold": "British counts, 2004, new process, empty cache",
    "warm": "The same on new data, warm cache",
    "europe": "Simulated at the European size, 4 dimensions",
    "approximate": "The same, approximated",
    "sem": "Latent interaction, 600 people, 200 items",
}


class Bench:
    """Each method returns its rows: the package's figures, what is beside them, and the result."""

    def __init__(self, arguments):
        self.arguments = arguments
        self.ours = cache(lambda work: self.timed(work, "nuts"))

    def timed(self, work, program, *, warm_up=True, like=None, **changes):
        print(f"Fitting {work} with {program}.", flush=True)
        target = like and like["mean"]["loading"]
        arguments, began = Namespace(**vars(self.arguments) | changes), time()
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            job = process.submit(speed_runs.run, work, program, arguments, warm_up, target)
            result = job.result()
        return result | {"waited": result["finished"] - began}

    def against(self, program, name):
        ours = self.ours("counts")
        theirs = self.timed("counts", program, like=ours)
        gap = max(
            (np.abs(ours["mean"][v] - theirs["mean"][v]) / theirs["sd"][v]).max()
            for v in speed_runs.JUDGED
        )
        result = f"**{ours['rate'] / theirs['rate']:.0f} times**; means within {gap:.2f} SD"
        if not theirs["judged"].converged:  # Its ESS then says little, and flatters us.
            clock = theirs["seconds"] / ours["seconds"]
            result = f"**{clock:.0f} times** as fast by the clock; the baseline did not converge"
        return rate(ours), f"{name}: {rate(theirs)}", result

    def paper(self):
        return {"paper": self.against("pymc", "PyMC with nutpie")}

    def seeds(self):
        runs = [self.timed("counts", "nuts", seed=self.arguments.seed + k) for k in range(5)]
        rates, good = [run["rate"] for run in runs], sum(run["judged"].converged for run in runs)
        span = f"{min(rates):.0f} to {max(rates):.0f} a second"
        return {"seeds": (span, "", f"**{good} of 5 converged**")}

    def stan(self):
        return {"stan": self.against("stan", "Stan")}

    def defaults(self):
        ours, paper = self.timed("people", "nuts"), self.ours("counts")
        result = f"**{paper['rate'] / ours['rate']:.1f} times** as long for an effective draw"
        return {"defaults": (rate(ours), f"The paper's model: {rate(paper)}", result)}

    def start(self):
        runs = {}
        for program in ("nuts", "pymc"):
            with TemporaryDirectory() as folder:
                flags = f"{os.environ.get('PYTENSOR_FLAGS', '')},base_compiledir={folder}"
                caches = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": flags.lstrip(",")}
                with patch.dict(os.environ, caches):
                    runs["cold", program] = self.timed("2004", program, warm_up=False)
                    runs["warm", program] = self.timed("2004, new data", program, warm_up=False)
        rows = {}
        for row in ("cold", "warm"):
            ours, theirs = runs[row, "nuts"], runs[row, "pymc"]
            result = f"**{theirs['waited'] / ours['waited']:.1f} times** as fast"
            rows[row] = wait(ours), f"PyMC with nutpie: {wait(theirs)}", result
        return rows

    def europe(self):
        ours = self.ours("europe")
        rough = self.timed("europe", "approximate", like=ours)
        result = f"**ESS {ours['ess']:,.0f} in {ours['seconds'] / 60:.1f} minutes**"
        means = (run["mean"]["ideal_point"].reshape(-1, 4).T for run in (ours, rough))
        least = min(np.corrcoef(one, other)[0, 1] for one, other in zip(*means, strict=True))
        share = f"**{rough['seconds'] / ours['seconds']:.0%} of the time**"
        return {
            "europe": (rate(ours), "", f"{result}, {ours['gigabytes']:.2f} GB at most"),
            "approximate": (
                f"{rough['seconds']:.1f} s",
                f"NUTS: {ours['seconds']:.1f} s",
                f"{share}; ideal points correlate {least:.4f} or more",
            ),
        }

    def sem(self):
        ours, theirs = (self.timed("sem", program) for program in ("nuts", "pymc"))
        result = (
            f"**{ours['rate'] / theirs['rate']:.0f} times**, {ours['gigabytes']:.2f} GB at most; "
            f"paths {ours['paths']}, and the baseline's {theirs['paths']}"
        )
        return {"sem": (rate(ours), f"PyMC with nutpie: {rate(theirs)}", result)}


def rate(run):
    return (
        f"{run['rate']:.3g} a second: {run['draws']} draws in {run['seconds']:.1f} s, "
        f"{harness.verdict(run['judged'])}"
    )


def wait(run):
    return f"{run['waited']:.1f} s for {run['draws']} draws, {harness.verdict(run['judged'])}"


def updated(text, rows):
    """A table's rows, with new ones in the place of those for the same work."""
    old = [line.strip()[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")]
    by_work = {cells[0]: cells for cells in [*old, *rows]}
    kept = [by_work[work] for work in WORK.values() if work in by_work]
    return [dict(zip(COLUMNS, cells, strict=True)) for cells in kept]


def main():
    choices = ["paper", "seeds", "defaults", "start", "europe", "sem"]
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", nargs="+", choices=[*choices, "stan"], default=choices)
    parser.add_argument("--baseline-draws", type=int, help="in each chain (default: 1,000)")
    parser.add_argument("--baseline-tune", type=int, help="default: the sampler's own")
    parser.add_argument("--output", type=Path, help=f"default: {TABLE}, or none with --smoke")
    arguments = parser.parse_args()
    if "stan" in arguments.rows and not ("CMDSTAN" in os.environ and find_spec("cmdstanpy")):
        parser.error("the row 'stan' needs cmdstanpy, and CmdStan's folder in the variable CMDSTAN")
    output = arguments.output or (None if arguments.smoke else TABLE)
    text = output.read_text() if output and output.exists() else ""
    bench, machine = Bench(arguments), harness.machine(arguments.cores)
    for name in arguments.rows:
        rows = [(WORK[row], *cells, machine) for row, cells in getattr(bench, name)().items()]
        text = harness.markdown(updated(text, rows))
        # After every row, so that a run of hours is not lost to its last.
        if output:
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(f"<!-- Written by benchmarks/speed.py -->\n\n{text}\n")
    harness.show(updated(text, []), arguments)


if __name__ == "__main__":
    main()
