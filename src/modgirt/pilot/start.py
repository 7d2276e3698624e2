"""The first guess, from the cells' probit scores. It depends on the data and never on a seed."""

import numpy as np
from scipy.special import ndtri

from modgirt.density.field import rows
from modgirt.density.guess import Guess
from modgirt.pilot.gibbs import LinearFactors
from modgirt.pilot.information import Floats, is_cut, score_and_information
from modgirt.specification import Specification
from modgirt.survey.table import Pairs, Survey

_STARTS, _TRIAL_SWEEPS, _AVERAGED_SWEEPS = 3, 20, 15
# A dimension is pinned if its loadings' direction has a variance under this, in squared radians.
_LOOSEST_DIRECTION = 0.12
# The priors dominate when no dimension stands clear and an item has fewer answers than this.
_SCANT_ANSWERS = 60


def _probit_scores(survey: Survey) -> tuple[Floats, Floats, Floats, Floats]:
    """Cutpoints and their weights, and each cell's location with its sampling variance."""
    used, item, n = is_cut(survey), survey.cell_item, survey.counts.sum(axis=1)
    totals = np.zeros((len(used), used.shape[1] + 1))
    np.add.at(totals, item, survey.counts)
    totals += 0.5 * (np.arange(totals.shape[1]) < survey.n_answers[:, None])
    marginal = ndtri((totals.cumsum(axis=1)[:, :-1] / totals.sum(axis=1)[:, None])[used])
    cut_item, location = np.nonzero(used)[0], np.zeros(len(n))
    for _ in range(4):
        # Pooling cells with different locations flattens an item's margins.
        between = np.bincount(item, n * location**2, len(used)) / totals.sum(axis=1)
        cuts = marginal * np.sqrt(1 + between[cut_item])
        score, information = score_and_information(survey, cuts, location, np.ones(len(n)))
        precision = information[0, 0] + 1e-9
        working = location + np.clip(score / precision, -4, 4)
        location = working * precision / (precision + 4)
    density = np.exp(-0.5 * marginal**2)
    return cuts, density / np.bincount(cut_item, density)[cut_item], working, 1 / precision


def count_strong(survey: Survey, signal: Floats) -> int:
    """How many leading dimensions stand clear of noise, from the chi-square that each explains.

    The direction's variance is that of a spiked covariance model's leading eigenvector.
    """
    variance = len(survey.items) * (survey.surveyed.sum() + signal) / np.maximum(signal, 1) ** 2
    return int(np.cumprod(variance < _LOOSEST_DIRECTION).sum())


def _within(pairs: Pairs, loading: Floats, weight: Floats) -> Floats:
    """Loadings whose products match the within-group correlations, as the dimensions see them."""
    n_dims = loading.shape[1]
    outer = (loading[:, :, None] * loading[:, None, :]).reshape(-1, n_dims**2)
    normal = (outer.T @ pairs.weight @ outer).reshape([n_dims] * 4).swapaxes(1, 2)
    moments = loading.T @ (pairs.weight * pairs.correlation) @ loading
    sigma = np.linalg.lstsq(normal.reshape(n_dims**2, -1), moments.ravel(), rcond=1e-8)[0]
    common = np.clip(loading @ sigma.reshape(n_dims, -1) @ loading.T, -0.9, 0.9)
    # The fit fills the diagonal and the pairs that few people answered.
    trust, probe = pairs.weight / (pairs.weight + 0.15**-2), weight[:, None] * loading
    for _ in range(5):
        values, vectors = np.linalg.eigh(common + trust * (pairs.correlation - common))
        root = vectors * np.sqrt(np.maximum(values, 0))
        within = root @ np.linalg.svd(root.T @ probe, full_matrices=False)[0]
        within /= np.maximum(1, np.linalg.norm(within, axis=1, keepdims=True))
        common = within @ within.T
    return np.pad(within, [(0, 0), (0, n_dims - within.shape[1])])


def _linear_fit(spec: Specification, score: Floats, variance: Floats) -> LinearFactors:
    """The best of a few short runs, left at the average of its last sweeps."""
    runs = [LinearFactors(spec, score, variance, seed) for seed in range(_STARTS)]
    for run in runs:
        run.run(_TRIAL_SWEEPS)
    best = min(runs, key=lambda run: run.misfit)
    best.run(_TRIAL_SWEEPS)
    if not spec.overdispersion and not spec.has_item_effects:
        best.noise = 0.0
    loadings, points = [], []
    for _ in range(_AVERAGED_SWEEPS):
        best.run(1, learn_noise=False)
        loadings.append(best.loading)
        points.append(best.points)
    best.loading, best.points = np.mean(loadings, axis=0), np.mean(points, axis=0)
    return best


def first_guess(spec: Specification) -> Guess:
    """A guess in a frame with the strongest dimension first."""
    survey = spec.survey
    cuts, cut_weight, score, variance = _probit_scores(survey)
    fit = _linear_fit(spec, score, variance)
    weight, cut_item = fit.item_weight, np.nonzero(is_cut(survey))[0]
    if spec.constraints is None:
        signal, turn = np.linalg.eigh(fit.loading.T @ (weight[:, None] * fit.loading))
        turn, strong = turn[:, ::-1], count_strong(survey, signal[::-1])
    else:
        agreement = np.sum(spec.constraints.sign * fit.loading, axis=0)
        turn, strong = np.diag(np.where(agreement < 0, -1.0, 1.0)), spec.n_dims
    loading, cuts = fit.loading @ turn, cuts - fit.intercept[cut_item]
    points = (fit.points @ turn).reshape(-1, survey.n_periods, spec.n_dims).swapaxes(0, 1)

    # An item is squashed if its share r is measured loosely next to the gap that the priors
    # keep between r and one.
    size = np.sum(loading**2, axis=1)
    looseness = 2 / np.sqrt(weight * size + 1e-9)
    gap = (size + np.bincount(cut_item, cuts**2)) / (spec.n_dims + survey.n_answers + 1)
    information = np.zeros((2, survey.counts.shape[1] + 1, len(score)))
    information[0, 0] = information[1, 1] = fit.weight
    within = None
    if spec.layered and survey.pairs is not None:
        within = (_within(survey.pairs, loading, weight), weight / weight.sum())
    values = {
        "loading": loading,
        "cutpoint": cuts,
        "ideal_point": rows(points),
        "innovation_cov": turn.T @ fit.innovation @ turn,
        "raw_within": np.eye(spec.n_dims),
        "dispersion": np.sqrt(0.6 * fit.noise + 1e-4),
    }
    squashed = (looseness > gap) & (looseness > 0.06)
    scant = not strong and survey.counts.sum() < _SCANT_ANSWERS * len(survey.items)
    return Guess(values, information, cut_weight, strong, squashed, bool(scant), within)


def within_loadings(spec: Specification) -> tuple[Floats, Floats]:
    """The layer's fixed (item, dimension) loadings, and the items' weights in its regression."""
    within = first_guess(spec).within
    assert within is not None
    return within
