"""The timed fits of speed.py. Each runs in a process of its own and returns plain numbers."""

from importlib import import_module
from time import perf_counter, time

import harness
import numpy as np

import modgirt
from modgirt.results.convergence import convergence
from modgirt.results.mixing import rhat_and_ess

GROUPS = "hhincqe*university*country"
EUROPE = {
    "groups": {"country": 27, "sex": 2, "age": 3},
    "periods": 9,
    "items": 100,
    "n_dims": 4,
    "categories": (2, 4, 5),
    "empty": 0.8,
    "group_size": 1235,
}
JUDGED = ("loading", "ideal_point")


def maker(work, smoke):
    """A function that makes the model. Reading files is not timed, and tabulating is."""
    if work == "europe":
        small = {"groups": 12, "periods": 3, "items": 16, "empty": 0.2} if smoke else {}
        return modgirt.simulate(**EUROPE | small, seed=1).model
    static = work.startswith("2004")
    data = harness.read("bsa/counts_2004.csv" if static else "bsa/counts_1986_2011.csv.gz")
    items = data["item"].unique()
    if work == "people":
        data = harness.read("bsa/respondents.csv.gz").dropna(subset="wtfactor")
    if work == "2004, new data":
        data = data[data["item"] != items[0]]
    if smoke:
        data = data[(data["country"] == "England") & data["year"].between(2003, 2004)]
    right = GROUPS if static else f"{GROUPS} | year"
    if work == "people":
        formula = f"{' + '.join(items)} ~ {right}"
        return lambda: modgirt.Model(formula, data, n_dims=2, weights="wtfactor")
    return lambda: modgirt.Model(f"item ~ {right}", data, n_dims=2, counts="n", **harness.PAPER)


def run(work, program, arguments, warm_up, target):
    """Fit once. ``seconds`` leaves out compiling, and ``finished`` is the clock at the result."""
    if work == "sem":
        return import_module("sem_speed").run(program, arguments)
    make, shared = maker(work, arguments.smoke), {"cores": arguments.cores, "seed": arguments.seed}
    if program in ("nuts", "approximate"):
        if warm_up:
            make().fit(method="approximate", draws=10, progressbar=False, identify=False)
        began = perf_counter()
        idata = make().fit(method=program, **shared, **harness.fit_options(arguments))
        seconds = perf_counter() - began
    else:
        module = import_module("baseline" if program == "pymc" else "baseline_stan")
        lengths = {"draws": arguments.baseline_draws, "tune": arguments.baseline_tune}
        if arguments.smoke:
            lengths = {"draws": 20, "tune": 30, "chains": 2}
        lengths = {name: value for name, value in lengths.items() if value}
        idata, seconds, _ = module.fit(make().specification, **shared, **lengths)
    measured = {"seconds": seconds, "finished": time(), "gigabytes": harness.peak_gigabytes()}
    posterior = idata["posterior"]
    ess = min(np.nanmin(rhat_and_ess(posterior[name].values)[1]) for name in JUDGED)
    return measured | {
        "ess": ess,
        "rate": ess / seconds,
        "draws": f"{posterior.sizes['chain']} x {posterior.sizes['draw']:,}",
        "judged": convergence(idata),
        **_moments(idata, target),
    }


def _moments(idata, target):
    """Means and SDs of the draws, each rotated to the target or else to the fit's mean loadings."""
    if target is None:
        target = idata["posterior"]["loading"].mean(["chain", "draw"]).values
    posterior = modgirt.identify(idata, target=target, align="rsp")["posterior"]
    mean, sd = (
        {name: getattr(posterior[name], moment)(["chain", "draw"]).values for name in JUDGED}
        for moment in ("mean", "std")
    )
    return {"mean": mean, "sd": sd}
