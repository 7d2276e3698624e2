"""Simulation-based calibration of the paper's model, in two dimensions over three periods.

Each run draws every parameter from the paper's priors, with NumPy alone, then draws counts and
fits them. If the sampler is right, the truth's rank among the draws is uniform. The quantities are
ones that no rotation changes, in the paper's frame.
"""

import warnings
from functools import partial

import harness
import numpy as np
import pandas as pd
from scipy import special, stats

import modgirt

GROUPS, ITEMS, PERIODS, ANSWERS, CELL_SIZE = 12, 8, 3, 3, 60
KEPT, THIN, BINS = 99, 10, 10


def covariance(scale, random):
    sd, correlation = scale * abs(random.standard_cauchy(2)), 2 * random.beta(2, 2) - 1
    return np.outer(sd, sd) * [[1, correlation], [correlation, 1]]


def from_the_prior(random):
    first = random.standard_normal((GROUPS, 2))
    first -= first.mean(axis=0)
    first = first @ np.linalg.cholesky(np.linalg.inv(np.cov(first.T)))
    sigma, omega = covariance(1, random), covariance(0.1, random)
    steps = random.multivariate_normal([0, 0], omega, (PERIODS - 1, GROUPS))
    beta, alpha = random.standard_normal((ITEMS, 2)), random.standard_normal((ITEMS, ANSWERS - 1))
    total_sd = np.sqrt(1 + np.sum(beta @ sigma * beta, axis=1, keepdims=True))
    return {
        "ideal_point": np.concatenate([first[None], steps]).cumsum(axis=0),
        "loading": beta / total_sd,
        "cutpoint": (np.sort(alpha) / total_sd).ravel(),
        "within_cov": sigma,
        "innovation_cov": omega,
    }


def counts(truth, random):
    location = truth["ideal_point"] @ truth["loading"].T
    below = special.ndtr(truth["cutpoint"].reshape(ITEMS, -1) - location[..., None])
    n = random.multinomial(CELL_SIZE, np.diff(below, prepend=0, append=1))
    names = ["year", "unit", "item", "response"]
    index = pd.MultiIndex.from_product(map(range, n.shape), names=names)
    table = pd.Series(n.ravel(), index, name="n").reset_index()
    return table.assign(item="q" + table["item"].astype(str))


def quantities(values):
    loading, theta = values["loading"], values["ideal_point"]
    return {
        "A cutpoint": values["cutpoint"][..., 0],
        "An item's squared loadings": np.sum(loading[..., 0, :] ** 2, axis=-1),
        "Two items' inner product": np.sum(loading[..., 1, :] * loading[..., 2, :], axis=-1),
        "A group's squared distance from zero": np.sum(theta[..., 0, 0, :] ** 2, axis=-1),
        "A group's last location on an item": np.sum(theta[..., -1, 1, :] * loading[..., 3, :], -1),
        "The trace of Omega": np.trace(values["innovation_cov"], axis1=-2, axis2=-1),
        "The trace of Sigma": np.trace(values["within_cov"], axis1=-2, axis2=-1),
    }


def ranks(seed, run):
    random = np.random.default_rng([seed, run])
    truth = from_the_prior(random)
    codebook = {f"q{q}": {"answers": list(range(ANSWERS))} for q in range(ITEMS)}
    with warnings.catch_warnings(action="ignore", category=modgirt.ModgirtWarning):
        data = counts(truth, random)
        options = {"counts": "n", "n_dims": 2, "codebook": codebook, **harness.PAPER}
        model = modgirt.Model("item ~ unit | year", data, **options)
        if len(model.specification.survey.items) < ITEMS:
            return {}  # Leaving out a run for what its data are keeps the ranks uniform.
        lengths = {"chains": 1, "cores": 1, "draws": KEPT * THIN, "thin": THIN}
        idata = model.fit(seed=run, identify=False, progressbar=False, **lengths)
    drawn = quantities({name: idata["posterior"][name].values[0] for name in truth})
    return {name: np.sum(drawn[name] < value) for name, value in quantities(truth).items()}


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=300)
    arguments = parser.parse_args()
    runs = range(4 if arguments.smoke else arguments.runs)
    with harness.executor(arguments.cores) as executor:
        found = (executor.map if executor else map)(partial(ranks, arguments.seed), runs)
        table = pd.DataFrame(found).dropna().astype(int)
    rows = []
    for name, rank in table.items():
        by_bin = np.bincount(rank * BINS // (KEPT + 1), minlength=BINS)
        shown, p = " ".join(map(str, by_bin)), stats.chisquare(by_bin).pvalue
        rows.append({"Quantity": name, "Runs in each tenth of the ranks": shown, "p": f"{p:.2f}"})
    harness.show(rows, arguments)
    print(f"{len(runs) - len(table)} of {len(runs)} runs had an item with one answer: left out.")


if __name__ == "__main__":
    main()
