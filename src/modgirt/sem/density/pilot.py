"""Find coordinates in which the posterior is close to standard normal.

The joint mode of scores and loadings is a poor guide, so the pilot maximises the log density
averaged over a few points around each person's scores. Nothing here changes the posterior.
"""

import numpy as np
from scipy.linalg import hadamard
from scipy.optimize import minimize

from modgirt.errors import ModgirtError
from modgirt.kernel.compiling import Floats, Ints
from modgirt.kernel.stretch import Stretch
from modgirt.sampling.curvature import block_hessians, inverse_root, worst_directions
from modgirt.sem.density.layout import Frame, Layout
from modgirt.sem.density.start import rough_loadings, starting_point
from modgirt.sem.density.target import Blocks, Posterior, Whitening
from modgirt.sem.specification import Specification

_MOST_ROUNDS = 12
_STEPS_A_ROUND = 30
# A round that moves no parameter by this many standard deviations is the last.
_SETTLED = 1.0
_MOST_DIRECTIONS = 40


def find_coordinates(specification: Specification, layout: Layout) -> tuple[Frame, Whitening]:
    """The frame and the whitening for a fit, with each factor's first item loading positively."""
    structure = specification.structure
    pilot = _Pilot(specification, layout, rough_loadings(specification))
    loading = pilot.settle()
    if ((signs := structure.orientation(loading)) < 0).any():
        pilot = _Pilot(specification, layout, loading * signs[structure.loadings.factor])
        pilot.settle()
    if specification.hierarchical:
        pilot.pool_loadings()
        pilot.settle()
    return pilot.frame, pilot.finish()


class _Averaged:
    """A posterior averaged over offsets of the scores."""

    def __init__(self, posterior: Posterior, offsets: Floats) -> None:
        self.posterior, self.offsets = posterior, offsets

    def loss(self, y: Floats) -> tuple[float, Floats]:
        points = [self.posterior.evaluate(y + offset) for offset in self.offsets]
        value, gradient = (-np.mean(part, axis=0) for part in zip(*points, strict=True))
        # A wall, unlike infinity, lets the line search step back.
        return (float(value), gradient) if np.isfinite(value + gradient.sum()) else (1e30, y)

    def gradient(self, y: Floats) -> Floats:
        return -self.loss(y)[1]


class _Pilot:
    """Alternates between whitening at a centre and moving the centre uphill."""

    def __init__(self, specification: Specification, layout: Layout, loading: Floats) -> None:
        self.structure, self.layout = specification.structure, layout
        self.centre, self.frame = starting_point(specification, layout, loading)
        self.people = layout.at["score"].reshape(layout.shape).T
        self.items, self.shared = _item_blocks(specification, layout)
        # Sign patterns with exactly zero means and unit covariances, for each person.
        n_factors, n_people = layout.shape
        pattern = hadamard(1 << (n_factors - 1).bit_length())[:, :n_factors]
        flips = np.random.default_rng(0).choice([-1.0, 1.0], (n_people, n_factors))
        self.signs = np.concatenate([pattern, -pattern])[:, None] * flips
        self.person_roots = np.tile(np.eye(n_factors), (n_people, 1, 1))
        self.variance = np.ones(layout.size)

    def settle(self) -> Floats:
        """Run rounds until the parameters stay put, and return the loadings."""
        for _ in range(_MOST_ROUNDS):
            averaged = self._averaged(self._whiten(), self.signs)
            start, options = np.zeros(self.layout.size), {"maxiter": _STEPS_A_ROUND, "gtol": 0.02}
            best = minimize(averaged.loss, start, jac=True, method="L-BFGS-B", options=options)
            if not best.fun < 1e30:
                raise ModgirtError(
                    "No starting values give these data a finite density. Check any fixed "
                    "values, and put covariates on a scale near 1."
                )
            loading = self._move(averaged, best.x)
            if abs(best.x[: self.people.min()]).max() < _SETTLED:
                break
        return loading

    def pool_loadings(self) -> None:
        """Turn on the hierarchical prior, with the loadings found so far as its evidence."""
        at = self.layout.at
        loading, information = self.centre[at["loading"]], 1 / self.variance[at["loading"]]
        self.frame = self.frame._replace(
            loading_information=information, loading_evidence=information * loading
        )
        self.centre[at["hyper"]] = np.log(np.maximum([loading.mean(), loading.std()], 0.05))
        self.centre[at["loading"]] = 0

    def finish(self) -> Whitening:
        """The whitening, with the worst of the correlations between blocks taken out."""
        whitening, size = self._whiten(), self.layout.size
        gradient = self._averaged(whitening, self.signs).gradient
        found = worst_directions(gradient, np.ones(size), _MOST_DIRECTIONS, 3 * _MOST_DIRECTIONS)
        return whitening._replace(stretch=found)

    def _averaged(self, whitening: Whitening, spread: Floats) -> _Averaged:
        offsets = np.zeros((len(spread), self.layout.size))
        offsets[:, self.people] = spread
        return _Averaged(Posterior(self.layout, self.frame, whitening), offsets)

    def _whiten(self) -> Whitening:
        """Whiten each person, each item, and the parameters that they all share."""
        spread = np.einsum("nij,snj->sni", self.person_roots, self.signs)
        gradient = self._averaged(Whitening.at(self.centre), spread).gradient
        indices: list[Ints] = []
        roots: list[Floats] = []
        weight = self.layout.regressions.weight
        for blocks, least in [
            (list(self.people), 0.2 * weight),
            (self.items, np.full(len(self.items), 0.05)),
            ([self.shared], np.array([0.05])),
        ]:
            hessians = block_hessians(gradient, self.layout.size, blocks)
            indices += blocks
            roots += map(inverse_root, hessians, least)
        self.person_roots = np.array(roots[: len(self.people)])
        others = list(zip(indices, roots, strict=True))[len(self.people) :]
        for index, root in others:
            self.variance[index] = (root**2).sum(axis=0)
        nothing = Stretch.identity(self.layout.size)
        return Whitening(self.centre, Blocks.of(indices, roots), self._pins(others), nothing)

    def _pins(self, blocks: list[tuple[Ints, Floats]]) -> Stretch:
        """Hold a weighted mean of each factor's working loadings, and of its items' locations."""
        at, frame = self.layout.at, self.frame
        held = np.zeros((*frame.active.shape, self.layout.size))
        held[0][:, at["loading"]] = frame.power[at["loading"]].T * self.centre[at["loading"]]
        held[1][:, self._locations] = frame.loadings.T
        held = held[frame.active > 0] / self.variance
        for index, root in blocks:
            held[:, index] = held[:, index] @ root
        directions = np.linalg.qr(held.T)[0].T
        return Stretch(np.ascontiguousarray(directions, np.float32), np.zeros(len(held)))

    @property
    def _locations(self) -> Ints:
        return self.layout.at["threshold"][self.layout.parameters.first_cut[:-1]]

    def _move(self, averaged: _Averaged, y: Floats) -> Floats:
        """Take ``y`` as the centre, and refit the stand-ins for the scores' likelihoods there."""
        posterior, at = averaged.posterior, self.layout.at
        samples = []
        for offset in averaged.offsets:
            posterior.evaluate(y + offset)
            samples.append([posterior.state.score[:-1].copy(), posterior.state.pull.copy()])
        score, pull = np.swapaxes(samples, 0, 1)
        pull /= self.layout.regressions.weight
        mean = score.mean(axis=0)
        information = np.maximum(-((score - mean) * pull).mean(axis=0) / score.var(axis=0), 0)
        evidence = pull.mean(axis=0) + information * mean

        found = posterior.expand(y)
        loading, score = found["coefficient"][: len(self.structure.loadings)], found["score"].T
        self.centre = posterior.working.copy()
        log_scale, shift = self.centre[[at["log_scale"], at["shift"]]] * self.frame.active
        scale = np.exp(log_scale)
        loadings = self.structure.loading_matrix(loading) / scale * self.frame.active[1]
        self.centre[self._locations] += (loadings - self.frame.loadings) @ shift
        information /= scale[:, None] ** 2
        self.frame = self.frame._replace(
            information=information,
            evidence=evidence / scale[:, None] + information * shift[:, None],
            loadings=loadings,
        )
        # The new frame must give the same scores. Each is linear in its own innovation.
        moved, step = Posterior(self.layout, self.frame, Whitening.at(self.centre)), 0 * y
        for factor, index in enumerate(self.people.T):
            gap = score[factor] - moved.expand(step)["score"][:, factor]
            step[index] = gap / moved.state.spread[factor]
        self.centre = self.centre + step
        return loading


def _item_blocks(specification: Specification, layout: Layout) -> tuple[list[Ints], Ints]:
    """Each item's own coordinates, and those that belong to no one item or person."""
    structure = specification.structure
    slot = structure.loadings.slot
    alone = np.bincount(slot + 1)[slot + 1] == 1
    blocks = [
        np.concatenate([slot[(structure.loading_item == item) & alone & (slot >= 0)], cuts])
        for item, cuts in enumerate(np.split(layout.at["threshold"], specification.first_cut[1:-1]))
    ]
    return blocks, np.setdiff1d(np.arange(layout.at["score"][0]), np.concatenate(blocks))
