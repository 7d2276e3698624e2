"""Sample an SEM's posterior and assemble the labelled tree."""

import warnings
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from modgirt.errors import ModgirtWarning, listing
from modgirt.record import SAMPLE, with_metadata
from modgirt.results.convergence import convergence, warn_if_unconverged
from modgirt.results.tree import library_versions
from modgirt.sampling import Progress, Settings, draw
from modgirt.sampling.recorder import forecast
from modgirt.sem.density.layout import Layout
from modgirt.sem.density.pilot import find_coordinates
from modgirt.sem.density.target import Posterior
from modgirt.sem.derived import Arrays, column_moments, derive, labelled, labels
from modgirt.sem.specification import Specification
from modgirt.sem.weighting import correct_spread


def fit(specification: Specification, settings: Settings, progress: Progress) -> xr.DataTree:
    """Run the pilot and the sampler, and warn of anything that should stop a report."""
    layout = Layout(specification)
    forecast(layout.size, settings)
    stage = "Finding the posterior. The first SEM is also compiled, once."
    with progress.waiting(stage), threadpool_limits(1):
        frame, whitening = find_coordinates(specification, layout)
    draws, statistics, run = draw(partial(Posterior, layout, frame, whitening), settings, progress)
    correct_spread(specification, draws)
    idata = assemble(specification, _named(specification, draws), statistics, run)
    warn_if_unconverged(convergence(idata))
    _warn_of_weak_signs(specification, idata)
    return idata


def _named(specification: Specification, draws: Arrays) -> Arrays:
    """The sampler's arrays as the model's variables."""
    structure, shape = specification.structure, draws["score"].shape[:2]
    ends = np.cumsum([len(structure.loadings), len(structure.paths)])
    parts = np.split(draws["coefficient"], ends, axis=-1)
    named = dict(zip(("loading", "path", "log_variance"), parts, strict=True))
    named["correlation"] = np.empty((*shape, len(structure.pairs)), draws["score"].dtype)
    partial_correlation = np.moveaxis(np.tanh(draws["partial"].astype(float)), -1, 0)
    for pair, value in enumerate(structure.correlations_from(list(partial_correlation))):
        named["correlation"][..., pair] = value
    if specification.hierarchical:
        named["loading_mean"], named["loading_sd"] = np.moveaxis(np.exp(draws["hyper"]), -1, 0)
    return named | {"threshold": draws["threshold"], "score": draws["score"]}


def assemble(
    specification: Specification, draws: Arrays, statistics: Arrays, run: dict[str, Any]
) -> xr.DataTree:
    """The tree of a fit, from draws as (chain, draw, ...)."""
    structure, people = specification.structure, specification.people
    shape, dtype = draws["loading"].shape[:2], draws["loading"].dtype
    flat = {
        name: draws[name].reshape(shape[0] * shape[1], len(table)).astype(float)
        for name, table in structure.tables.items()
    }
    derived = {
        name: values.reshape(*shape, values.shape[-1]).astype(dtype)
        for name, values in derive(structure, specification.link, people.weights, flat).items()
        if values.size
    }
    sample = {dim: np.arange(size) for dim, size in zip(SAMPLE, shape, strict=True)}
    scales = {item.name: item.answers for item in people.items}
    person = np.asarray(specification.index)
    observed = xr.Dataset(
        {"answer": (("person", "item"), np.where(people.answers < 0, np.nan, people.answers))},
        {"person": person, "item": list(scales)},
    )
    constants = xr.Dataset({"weight": ("person", people.weights)}, {"person": person})
    if len(columns := structure.columns.columns):
        constants["covariate"] = (("person", "column"), structure.columns.to_numpy())
        constants.coords["column"] = list(columns)
    groups = {
        "posterior": labelled(draws | derived, sample | labels(structure, scales, person), SAMPLE),
        "observed_data": observed,
        "constant_data": constants,
    }
    if statistics:
        groups["sample_stats"] = xr.Dataset({k: (SAMPLE, v) for k, v in statistics.items()}, sample)
    record = {
        "kind": "sem",
        "specification": specification.text,
        "link": specification.link,
        "items": [asdict(item) for item in people.items],
        "terms": [[path.left, path.right] for path in structure.paths.statements],
        "covariates": column_moments(structure, people.weights),
        "options": {"hierarchical_loadings": specification.hierarchical},
        "priors": asdict(specification.priors),
        "account": specification.account,
        "run": run,
        "versions": library_versions(),
    }
    return with_metadata(xr.DataTree.from_dict(groups), record)


def _warn_of_weak_signs(specification: Specification, idata: xr.DataTree) -> None:
    structure = specification.structure
    loading = np.asarray(idata["posterior"]["loading"])
    unsure = [
        structure.loadings.statements[marker].name
        for marker in structure.markers
        if structure.loadings.slot[marker] >= 0 and np.mean(loading[..., marker] <= 0) > 0.025
    ]
    if unsure:
        warnings.warn(
            f"A factor points the way of its first item, but {listing(unsure)} is not clearly "
            "positive, so the signs of its paths may be reversed. List a better item first.",
            ModgirtWarning,
            stacklevel=4,
        )
