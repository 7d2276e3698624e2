"""Rough values from the items' normal scores, for the pilot fit to improve."""

import numpy as np
from scipy.special import ndtri

from modgirt.kernel.compiling import Floats
from modgirt.sem.density.layout import Frame, Layout
from modgirt.sem.priors import LINK_SCALE
from modgirt.sem.specification import Specification

_POWER_STEPS = 20


def normal_scores(specification: Specification) -> tuple[Floats, list[Floats]]:
    """Each answer's mid-rank on the normal scale (0 if missing), and each item's cutpoints."""
    people = specification.people
    scores, cutpoints = np.zeros(people.answers.shape), []
    for q, item in enumerate(people.items):
        given = people.answers[:, q] >= 0
        answers = people.answers[given, q]
        counts = np.bincount(answers, people.weights[given], len(item.answers)) + 0.5
        below = np.cumsum(counts) / counts.sum()
        scores[given, q] = ndtri(below - counts / counts.sum() / 2)[answers]
        cutpoints.append(ndtri(below[:-1]))
    return scores, cutpoints


def rough_loadings(specification: Specification) -> Floats:
    """Loadings with the signs of each factor's first principal component."""
    structure, scores = specification.structure, normal_scores(specification)[0]
    table = structure.loadings
    loading = np.zeros(len(table))
    for factor in range(structure.n_factors):
        own = np.flatnonzero(table.factor == factor)
        block = scores[:, structure.loading_item[own]]
        direction = np.random.default_rng(0).standard_normal(len(own))
        for _ in range(_POWER_STEPS):
            direction = block.T @ (block @ direction)
            direction /= max(abs(direction).max(), 1e-300)
        loading[own] = np.copysign(np.maximum(abs(direction), 0.1), direction)
    sharing = np.bincount(structure.loading_item)[structure.loading_item]
    loading *= LINK_SCALE[specification.link] / sharing
    return loading * structure.orientation(loading)[table.factor]


def starting_point(
    specification: Specification, layout: Layout, loading: Floats
) -> tuple[Floats, Frame]:
    """A working vector with these loadings and no paths, and a frame from a linear model."""
    structure, unit = specification.structure, LINK_SCALE[specification.link]
    scores, cutpoints = normal_scores(specification)
    free = loading[structure.loadings.first]
    matrix = structure.loading_matrix(structure.loadings.filled(free))
    total_sd = np.sqrt(unit**2 + (matrix**2).sum(axis=1))
    centre = np.zeros(layout.size)
    centre[layout.at["loading"]] = free
    shares = np.split(layout.parameters.cut_share, specification.first_cut[1:-1])
    centre[layout.at["threshold"]] = np.concatenate(
        [
            [sd * share @ cuts, *np.log(sd * np.diff(cuts))]
            for sd, share, cuts in zip(total_sd, shares, cutpoints, strict=True)
        ]
    )
    power, scaled = _powers(specification, layout)
    shifted = np.zeros(structure.n_factors)
    for factor in range(structure.n_factors):
        shifted[factor] = np.linalg.matrix_rank(matrix[:, : factor + 1]) > shifted.sum()
    frame = Frame(
        information=(matrix.T / unit) ** 2 @ (specification.people.answers.T >= 0),
        evidence=(matrix.T * total_sd / unit**2) @ scores.T,
        loading_information=np.zeros(0),
        loading_evidence=np.zeros(0),
        power=power,
        loadings=matrix * shifted,
        active=np.array([scaled, shifted]),
    )
    return centre, frame


def _powers(specification: Specification, layout: Layout) -> tuple[Floats, Floats]:
    """How each free coefficient goes with the factors' scales, and which factors have one.

    A factor has none if fixed, tied or pooled loadings already hold its scale.
    """
    structure = specification.structure
    loadings, paths = structure.loadings, structure.paths
    owner = np.eye(structure.n_factors + 1)[:, :-1]
    scaled = np.full(structure.n_factors, float(not specification.hierarchical))
    scaled[loadings.factor[loadings.fixed != 0]] = 0
    for slot in range(loadings.n_free):
        if len(factors := np.unique(loadings.factor[loadings.slot == slot])) > 1:
            scaled[factors] = 0
    power = np.zeros((len(layout.parameters.sd), structure.n_factors))
    power[layout.at["loading"]] = owner[loadings.factor[loadings.first]]
    by_path = owner[structure.path_factors].sum(axis=1) - owner[paths.factor]
    power[layout.at["path"]] = by_path[paths.first]
    return power * scaled, scaled
