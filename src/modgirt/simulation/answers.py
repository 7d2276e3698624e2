"""Answers drawn from the true parameters, as counts or person by person."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from modgirt.simulation.parameters import Parameters
from modgirt.simulation.scenario import Scenario, sample_sizes

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def answer_table(
    scenario: Scenario,
    asked: NDArray[np.bool_],
    truth: Parameters,
    shift: Floats,
    log_scale: Floats,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The simulated survey: one row an answer, or one row a category of a cell."""
    sizes = sample_sizes(scenario, rng)
    cells = period, group, item = np.nonzero(asked)
    within_sd = scenario.within_sd * (
        1 + scenario.unequal_within * rng.uniform(-1, 1, (len(sizes), scenario.n_dims))
    )
    # A person's latent response is slope'u + e, for standard normal u and e.
    beta = truth["discrimination"]
    slope = beta[item] * within_sd[group]
    total_sd = np.sqrt(1 + (slope**2).sum(axis=1))
    common_sd = np.sqrt(1 + scenario.within_sd**2 * (beta**2).sum(axis=1))
    location = (truth["loading"][item] * truth["ideal_point"][period, group]).sum(axis=1)
    scale = np.exp(log_scale[cells]) * total_sd / common_sd[item]
    shares = _shares(scenario, truth["cutpoint"], item, location + shift[cells], scale, rng)

    samples = np.split(
        np.arange(len(item)), np.flatnonzero(np.diff(period * len(sizes) + group)) + 1
    )
    columns: dict[str, Integers]
    if scenario.rows == "counts" and scenario.items_per_person == 1:
        n = [
            rng.multinomial(sizes[group[own[0]]], np.full(len(own), 1 / len(own)))
            for own in samples
        ]
        counts = rng.multinomial(np.concatenate(n), shares)
    else:
        person, cell = _interviews(samples, sizes[group], scenario.items_per_person, rng)
        deviation = rng.standard_normal((person[-1] + 1, scenario.n_dims))
        latent = (slope[cell] * deviation[person]).sum(axis=1) + rng.standard_normal(len(cell))
        # Through its quantile, each answer has the cell's shares, overdispersed or not.
        quantile, answer = ndtr(latent / total_sd[cell]), np.zeros(len(cell), dtype=int)
        for below in shares.cumsum(axis=1).T[:-1]:
            answer += quantile > below[cell]
        answer = np.minimum(answer, scenario.n_answers[item[cell]] - 1)
        columns = {"person": person + 1, "response": answer + 1}
        counts = np.zeros(shares.shape, dtype=int)
        np.add.at(counts, (cell, answer), 1)
    if scenario.rows == "counts":
        offered = np.arange(shares.shape[1]) < scenario.n_answers[item, None]
        cell, answer = np.nonzero(offered & counts.any(axis=1, keepdims=True))
        columns = {"response": answer + 1, "n": counts[cell, answer]}

    table = scenario.group_table.iloc[group[cell]].reset_index(drop=True)
    if scenario.periods:
        table["year"] = scenario.years[period[cell]]
    table["item"] = pd.Index(scenario.item_names)[item[cell]]
    return table.assign(**columns)


def _shares(
    scenario: Scenario,
    cutpoint: Floats,
    item: Integers,
    location: Floats,
    scale: Floats,
    rng: np.random.Generator,
) -> Floats:
    """The (cell, answer) probabilities, zero past an item's last answer."""
    n_answers = scenario.n_answers
    edges = np.full((len(n_answers), n_answers.max()), np.inf)
    edges[np.arange(n_answers.max()) < n_answers[:, None] - 1] = cutpoint
    shares = np.diff(ndtr((edges[item] - location[:, None]) / scale[:, None]), prepend=0.0)
    if scenario.concentration is not None:
        shares = rng.gamma(scenario.concentration * shares)
    return shares / shares.sum(axis=1, keepdims=True)


def _interviews(
    samples: list[Integers], size: Integers, per_person: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Each answer's person and cell. A person gets a random few of their sample's items."""
    people, cells, first = [], [], 0
    for own in samples:
        n = size[own[0]]
        if per_person == 1:
            chosen = rng.choice(own, (n, 1))
        else:
            chosen = rng.permuted(np.tile(own, (n, 1)), axis=1)[:, :per_person]
        people.append(np.repeat(np.arange(first, first + n), chosen.shape[1]))
        cells.append(np.sort(chosen, axis=1).ravel())
        first += n
    return np.concatenate(people), np.concatenate(cells)
