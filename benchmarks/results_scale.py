"""Time and memory of each step after sampling, at the size of the paper's European data.

    python benchmarks/results_scale.py

The fit has 4,000 draws of 162 groups, 9 periods, 100 items and 4 dimensions, with 80% of cells
empty. Its draws are a known truth plus noise, each in a random frame, so nothing is sampled.
Memory is the most that a step allocates, its result included, over the size of the posterior.
"""

import argparse
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import modgirt
from modgirt.results.convergence import convergence

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from synthetic import synthetic


def steps(raw, truth, folder):
    fit = modgirt.identify(raw)
    zeros = np.where(abs(truth["loading"]) > 0.2, np.nan, 0)
    return {
        "identify": lambda: modgirt.identify(raw),
        "identify, oblimin": lambda: modgirt.identify(raw, rotation="oblimin"),
        "identify, geomin": lambda: modgirt.identify(raw, rotation="geomin"),
        "identify, promax": lambda: modgirt.identify(raw, rotation="promax"),
        "identify, partial target": lambda: modgirt.identify(raw, target=zeros, oblique=True),
        "identify, reference": lambda: modgirt.identify(raw, reference=fit),
        "convergence": lambda: convergence(fit),
        "summary": lambda: modgirt.summary(fit),
        "poststratify": lambda: modgirt.poststratify(fit, by="country"),
        "contrast": lambda: modgirt.contrast(fit, {"sex": "a"}, {"sex": "b"}),
        "diagnose": lambda: modgirt.diagnose(fit),
        "domains, 400 draws": lambda: modgirt.domain_probabilities(fit, draws=400),
        "predict, 200 draws": lambda: modgirt.predict(fit, draws=200),
        "log_likelihood, 400 draws": lambda: modgirt.log_likelihood(fit, draws=400),
        "save": lambda: modgirt.save(fit, folder / "fit.nc"),
        "load": lambda: modgirt.load(folder / "fit.nc"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    raw, truth = synthetic(
        n_countries=27,
        sexes="abcdef",
        periods=range(1999, 2017, 2),
        unsurveyed=(),
        n_items=100,
        n_dims=4,
        n_answers=(2, 4, 5),
        missing=0.8,
        size=60,
        draws=2000,
        dtype=parser.parse_args().dtype,
    )
    size = raw["posterior"].nbytes
    print(f"The posterior takes {size / 1e6:.0f} MB.\n")
    print("| Step | CPU seconds | Memory over the posterior's |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, step in steps(raw, truth, Path(folder)).items():
            # Tracing slows Python down, so time and memory are measured apart.
            tracemalloc.start()
            step()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            start = time.process_time()
            step()
            print(f"| {name} | {time.process_time() - start:.1f} | {peak / size:.2f} |", flush=True)


if __name__ == "__main__":
    main()
