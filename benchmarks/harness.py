"""What the benchmarks share: their options, their data and how they print a table."""

import argparse
import os
import platform
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from modgirt.sampling.settings import available_cores

PAPER = {"overdispersion": False, "independent_answers": True}


def parser(description):
    """The options of every benchmark."""
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--cores", type=int, default=available_cores())
    options.add_argument("--draws", type=int, help="draws in each chain (default: as in fit)")
    options.add_argument("--tune", type=int, help="warm-up in each chain (default: as in fit)")
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--smoke", action="store_true", help="a tiny run, to see that it works")
    return options


def fit_options(arguments):
    """Four chains, so that results do not depend on the machine, and otherwise the defaults."""
    if arguments.smoke:
        return {"chains": 2, "draws": 20, "tune": 30, "progressbar": False}
    return {"chains": 4, "draws": arguments.draws, "tune": arguments.tune, "progressbar": False}


def executor(cores):
    """A fit on each core."""
    return ProcessPoolExecutor(cores, get_context("spawn")) if cores > 1 else nullcontext()


def read(name):
    """A table of reference data. Only an empty field is missing: NA may be a label."""
    if "MODGIRT_DATA" not in os.environ:
        sys.exit("Set MODGIRT_DATA to the folder of reference data.")
    path = Path(os.environ["MODGIRT_DATA"], name)
    return pd.read_csv(path, keep_default_na=False, na_values="", low_memory=False)


def peak_gigabytes():
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def machine(cores):
    details = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", details.read_text() if details.exists() else "")
    processor = name[1] if name else platform.processor() or platform.machine()
    return f"{processor}, {cores} core{'s' * (cores > 1)}, {platform.system()}"


def markdown(rows):
    """A table from a dict for each row."""
    columns = list(rows[0])
    lines = [columns, ["---"] * len(columns), *([row[name] for name in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def show(rows, arguments):
    smoke = " A smoke test: these numbers mean nothing." * arguments.smoke
    print(f"{markdown(rows)}\n\n{machine(arguments.cores)}.{smoke}")


def with_error(row, name, digits, factor=1):
    """A value of a result's table, and its standard error."""
    if pd.isna(row[name]):
        return ""
    return f"{factor * row[name]:.{digits}f} ({factor * row[f'{name}_se']:.{digits}f})"


def converged(fits):
    return f"{fits['converged'].eq(True).sum()} of {len(fits)}"


def verdict(judged):
    """A fit's convergence, in a few words."""
    return (
        f"{'converged' if judged.converged else 'NOT CONVERGED'} (R-hat {judged.max_rhat:.3f}, "
        f"ESS {judged.min_ess:,.0f}, {judged.divergences} divergences)"
    )
