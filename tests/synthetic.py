"""Labelled fits made from known parameters and noise, for tests that need no sampler."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr

import modgirt
from modgirt.formula import parse
from modgirt.results.tree import assemble
from modgirt.specification import Constraints, Predictors, Specification
from modgirt.survey.table import Item, Pairs, Survey

COUNTRIES = ("England", "Scotland", "Wales", "Côte d'Ivoire", "NA")


def synthetic_fit(*, identified=True, **options):
    """A fit as ``Model.fit`` returns it. The options are those of `synthetic`."""
    raw, _ = synthetic(**options)
    return modgirt.identify(raw) if identified else raw


def synthetic(
    *,
    n_dims=2,
    n_items=8,
    n_countries=5,
    sexes=("female", "male"),
    periods=(2000, 2001, 2002, 2003),
    unsurveyed=(2,),
    n_answers=(2, 3, 5),
    loading=None,
    correlation=0.0,
    overdispersion=True,
    layered=False,
    item_bias=(),
    item_drift=False,
    spread=(),
    cell_noise=False,
    hierarchical=False,
    evolving=False,
    confirmatory=False,
    missing=0.1,
    size=200,
    chains=2,
    draws=400,
    noise=0.03,
    dtype=np.float64,
    method="nuts",
    seed=0,
    draw_seed=None,
):
    """A raw tree, with each draw in a random frame, and the true parameters.

    Groups are country by sex; items are q00, q01, ..., with answers 1, 2, ... and the domains
    "economic" and "social" in turn. ``periods=None`` is static, and ``unsurveyed`` lists the
    positions of periods without data. The truth is standardised like a default fit.
    """
    rng = np.random.default_rng(seed)
    countries = [*COUNTRIES, *(f"country {i:03}" for i in range(n_countries))][:n_countries]
    groups = pd.DataFrame(sorted(product(countries, sexes)), columns=["country", "sex"])
    groups.index = pd.Index(groups["country"] + ", " + groups["sex"])
    n_items = n_items if loading is None else len(loading)
    items = tuple(_item(q, n_answers[q % len(n_answers)]) for q in range(n_items))
    n_periods, n_groups = 1 if periods is None else len(periods), len(groups)
    seen = rng.random((n_items, n_periods, n_groups)) >= missing
    if periods is not None:
        seen[:, [t for t in unsurveyed if t < n_periods - 1]] = False
    cell_item, cell_period, cell_group = np.nonzero(seen)
    cut_item = np.repeat(np.arange(n_items), [len(item.answers) - 1 for item in items])

    def normal(sd, *shape):
        return sd * rng.standard_normal(shape)

    theta = normal(1, n_groups, n_dims) + normal(0.3, n_periods, n_groups, n_dims).cumsum(axis=0)
    theta -= theta[seen.any(axis=0)].mean(axis=0)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(theta[seen.any(axis=0)].T)))
    wanted = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(n_dims))
    theta = theta @ np.linalg.inv(root).T @ wanted.T
    own = np.eye(n_dims)[np.arange(n_items) % n_dims]
    if loading is None:
        loading = own * rng.uniform(0.5, 0.7, (n_items, 1)) * 0.8 ** np.arange(n_dims)
        loading += 0 if confirmatory else normal(0.04, n_items, n_dims)
    loading = np.asarray(loading, dtype=float)
    cutpoint = np.concatenate(
        [np.linspace(-1.3, 1.3, len(item.answers) + 1)[1:-1] + normal(0.2) for item in items]
    )
    stretch = 1 / np.sqrt(1 - 0.2 * (loading**2).sum(axis=1))
    truth = {
        "ideal_point": theta,
        "loading": loading,
        "cutpoint": cutpoint,
        "discrimination": loading * stretch[:, None],
        "threshold": cutpoint * stretch[cut_item],
        "within_cov": 0.2 * np.eye(n_dims),
    }
    counts = np.zeros((len(cell_item), max(n_answers)))
    overlap = np.full((n_periods, n_groups), 1 / size)
    survey = Survey(
        items=items,
        groups=groups,
        periods=None if periods is None else pd.Index(periods),
        cell_item=cell_item,
        cell_period=cell_period,
        cell_group=cell_group,
        counts=counts,
        pairs=Pairs(overlap, np.eye(n_items), np.zeros((n_items, n_items))) if layered else None,
        formula=parse("item ~ country*sex" + ("" if periods is None else " | year")),
        columns={"item": "item", "response": "response", "period": periods and "year"},
        respondents=np.full(len(cell_item), size),
        population=rng.uniform(50, 150, (n_periods, n_groups)) * seen.any(axis=0),
    )
    design = Predictors(
        normal(1, n_periods, n_groups, 2),
        ("income", "age"),
        np.ones(2),
        np.full(2, -1),
        (),
        evolving,
    )
    first = own * (np.arange(n_items) < n_dims)[:, None]
    spec = Specification(
        survey,
        tuple(f"dim{d + 1}" for d in range(n_dims)),
        overdispersion=overdispersion,
        item_bias=tuple(item_bias),
        item_drift=item_drift,
        spread=tuple(spread),
        cell_noise=cell_noise,
        predictors=design if hierarchical else None,
        constraints=Constraints(loading != 0, first.astype(int)) if confirmatory else None,
    )

    location = (loading[cell_item] * theta[cell_period, cell_group]).sum(axis=1)
    log_scale = np.zeros(len(location))
    if periods is not None:
        truth["innovation_cov"] = 0.09 * np.eye(n_dims)
    if overdispersion:
        truth["concentration"] = np.array(400.0)
    if layered:
        truth["sample_offset"] = normal(0.03, *theta.shape)
        location += (loading[cell_item] * truth["sample_offset"][cell_period, cell_group]).sum(1)
    if item_bias:
        pairs, of_cell = spec.bias_pairs
        truth["item_shift"], truth["item_log_scale"] = normal(0.1, 2, len(pairs))
        truth["item_shift_sd"] = truth["item_scale_sd"] = np.full(len(item_bias), 0.1)
        location += truth["item_shift"][of_cell].sum(axis=0)
        log_scale += truth["item_log_scale"][of_cell].sum(axis=0)
    if item_drift:
        truth["item_drift"], truth["item_drift_sd"] = normal(0.1, n_periods, n_items), np.array(0.1)
        location += truth["item_drift"][cell_period, cell_item]
    if spread:
        effects = [normal(0.1, len(spec.levels(name)[1])) for name in spread]
        truth["log_spread"], truth["spread_sd"] = np.concatenate(effects), np.full(len(spread), 0.1)
        for name, effect in zip(spread, effects, strict=True):
            log_scale += effect[spec.levels(name)[0][cell_group]]
    if cell_noise:
        truth["cell_shift"], truth["cell_log_scale"] = normal(0.1, 2, len(location))
        truth["cell_shift_sd"] = truth["cell_scale_sd"] = np.array(0.1)
        location += truth["cell_shift"]
        log_scale += truth["cell_log_scale"]
    if hierarchical:
        truth["period_effect"] = theta.mean(axis=1)
        truth["coefficient"] = normal(0.5, *[n_periods] * evolving, 2, n_dims)
        truth["residual_cov"] = 0.5 * np.eye(n_dims)
        if periods is not None:
            truth["lag"], truth["trend_sd"] = np.array(0.8), np.array(0.1)
    for q in range(n_items):
        cells = cell_item == q
        below = ndtr(
            (cutpoint[cut_item == q] - location[cells, None]) / np.exp(log_scale[cells, None])
        )
        shares = np.diff(below, prepend=0, append=1)
        if overdispersion:
            shares = rng.gamma(400 * shares)
        counts[cells, : shares.shape[1]] = rng.multinomial(size, shares / shares.sum(1)[:, None])

    rng = np.random.default_rng([1, seed if draw_seed is None else draw_seed])
    sampled = _scatter(truth, cut_item, (chains, draws), noise, confirmatory, rng)
    sampled = {name: values.astype(dtype, copy=False) for name, values in sampled.items()}
    if layered:
        sampled["communality"] = np.full(n_items, 0.25)
    stats = {"lp": normal(1, chains, draws), "diverging": np.zeros((chains, draws), bool)}
    run = {"method": method, "sampler": "synthetic", "seed": seed, "tune": 0, "seconds": 0.0}
    return assemble(spec, sampled, stats if method == "nuts" else {}, run), truth


def _item(position, n_answers):
    answers = tuple(range(1, n_answers + 1))
    domain = ("economic", "social")[position % 2]
    return Item(
        f"q{position:02}", answers, tuple(map(str, answers)), f"Question {position}", domain
    )


def _scatter(truth, cut_item, shape, noise, confirmatory, rng):
    """Noisy copies of the truth, each moved to an affine frame of its own."""
    n, n_dims = shape[0] * shape[1], truth["loading"].shape[1]
    matrix = np.eye(n_dims) * rng.uniform(0.5, 2, (n, 1, n_dims))
    if not confirmatory:
        left, _, right = np.linalg.svd(rng.standard_normal((n, n_dims, n_dims)))
        matrix = left @ matrix @ right
    origin = rng.standard_normal((n, 1, n_dims))
    draws = {}
    for name, value in truth.items():
        if name.endswith(("_cov", "_sd")) or value.ndim == 0:
            draws[name] = value * np.exp(noise * rng.standard_normal((n, *[1] * value.ndim)))
        else:
            draws[name] = value + noise * rng.standard_normal((n, *value.shape))
    for cut, slope in (("cutpoint", "loading"), ("threshold", "discrimination")):
        if confirmatory:
            draws[slope] *= truth[slope] != 0
        draws[cut] -= (draws[slope] * origin).sum(axis=2)[:, cut_item]
        draws[slope] = draws[slope] @ np.linalg.inv(matrix).mT
    for name, values in draws.items():
        if name.endswith("_cov"):
            values = matrix.mT @ values @ matrix
        elif name in ("ideal_point", "period_effect"):
            values = (values.reshape(n, -1, n_dims) - origin) @ matrix
        elif name in ("sample_offset", "coefficient"):
            values = values.reshape(n, -1, n_dims) @ matrix
        draws[name] = values.reshape(*shape, *truth[name].shape)
    return draws
