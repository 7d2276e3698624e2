"""Time and memory of tabulating one and ten million answers.

Run ``python benchmarks/tabulation.py``. Each person answers 20 five-point items, in 162 groups and
10 years, with weights. The time includes the items' within-group correlations. Memory is the
peak that tabulating allocates through Python and NumPy, beyond the data frame itself.
"""

import argparse
import time
import tracemalloc

import numpy as np
import pandas as pd

from modgirt.survey.tabulate import tabulate

ITEMS = [f"q{i}" for i in range(20)]


def make_data(n_answers, shape):
    rng, n = np.random.default_rng(0), n_answers // len(ITEMS)
    people = pd.DataFrame(
        {
            "id": np.arange(n),
            "country": rng.choice([f"country {i}" for i in range(27)], n),
            "sex": rng.choice(["female", "male"], n),
            "age": rng.choice(["18-34", "35-59", "60+"], n),
            "year": rng.integers(2000, 2010, n),
            "wt": rng.lognormal(0, 0.5, n),
        }
    )
    latent = rng.normal(size=(n, 1)) + rng.normal(size=(n, len(ITEMS)))
    wide = people.join(pd.DataFrame(np.digitize(latent, [-2, -0.6, 0.6, 2]) + 1, columns=ITEMS))
    if shape == "wide":
        return " + ".join(ITEMS), wide
    return "item", wide.melt(list(people), var_name="item", value_name="response")


def measure(n_answers, shape):
    items, data = make_data(n_answers, shape)
    formula = f"{items} ~ country*sex*age | year"
    wall, processor = time.perf_counter(), time.process_time()
    tabulate(formula, data, respondent="id", weights="wt")
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    tracemalloc.start()
    tabulate(formula, data, respondent="id", weights="wt")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"seconds": wall, "processor seconds": processor, "peak MB": peak / 1e6}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1_000_000, 10_000_000])
    sizes = parser.parse_args().sizes
    measure(100_000, "wide")  # so that no timing includes an import
    rows = [
        {"shape": shape, "answers": size, **measure(size, shape)}
        for shape in ("wide", "long")
        for size in sizes
    ]
    print(pd.DataFrame(rows).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
