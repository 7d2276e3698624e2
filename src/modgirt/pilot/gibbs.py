"""A Gibbs sampler for the linear factor model that the cells' probit scores roughly follow."""

import numpy as np
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dtbtrs
from scipy.sparse import csr_array

from modgirt.pilot.information import Floats
from modgirt.specification import Specification

_LOADING_PRECISION = 10.0


class LinearFactors:
    """score = intercept + loading . point + noise, with a random walk in the points.

    The noise has each cell's sampling variance, plus ``noise`` that all cells share.
    """

    def __init__(self, spec: Specification, score: Floats, variance: Floats, seed: int) -> None:
        survey, n_dims = spec.survey, spec.n_dims
        self.survey, self.score, self.variance = survey, score, variance
        self.random = np.random.default_rng(seed)
        self.surveyed = survey.surveyed.T.ravel()
        self.correlated = spec.constraints is not None
        self.free = np.ones((len(survey.items), n_dims), bool)
        if spec.constraints is not None:
            self.free = spec.constraints.free
        # Points are in order of group and then period, which makes their precision banded.
        self.cell_point = survey.cell_group * survey.n_periods + survey.cell_period
        self.bounds = np.searchsorted(survey.cell_item, np.arange(len(survey.items) + 1))
        self.loading = 0.2 * self.random.standard_normal(self.free.shape) * self.free
        self.intercept = np.zeros(len(survey.items))
        self.points = np.zeros((len(self.surveyed), n_dims))
        self.innovation = 0.1 * np.eye(n_dims)
        self.noise = float(np.var(score)) / 2

    @property
    def weight(self) -> Floats:
        return 1 / (self.variance + self.noise)

    @property
    def item_weight(self) -> Floats:
        return np.bincount(self.survey.cell_item, self.weight, len(self.free))

    @property
    def residual(self) -> Floats:
        item = self.survey.cell_item
        explained = np.einsum("cd,cd->c", self.loading[item], self.points[self.cell_point])
        return self.score - self.intercept[item] - explained

    @property
    def misfit(self) -> float:
        return float(np.sum(self.weight * self.residual**2 - np.log(self.weight)))

    def run(self, sweeps: int, learn_noise: bool = True) -> None:
        for _ in range(sweeps):
            self._draw_points()
            self._standardise()
            self._draw_items()
            if learn_noise:
                excess = np.average(self.residual**2 - self.variance, weights=self.weight**2)
                self.noise = max(float(excess), self.noise / 2)

    def _by_item(self, values: Floats) -> csr_array:
        return csr_array((values, self.cell_point, self.bounds), (len(self.free), len(self.points)))

    def _draw_points(self) -> None:
        n_dims, n_periods, weight = self.free.shape[1], self.survey.n_periods, self.weight
        outer = (self.loading[:, :, None] * self.loading[:, None, :]).reshape(-1, n_dims**2)
        blocks = np.zeros((len(self.points) // n_periods, n_periods, 2 * n_dims, n_dims))
        blocks[:, :, :n_dims] = (self._by_item(weight).T @ outer).reshape(
            -1, n_periods, *[n_dims] * 2
        )
        step = np.linalg.inv(self.innovation)
        blocks[:, 0, :n_dims] += np.eye(n_dims)
        blocks[:, 1:, :n_dims] += step
        blocks[:, :-1] += np.vstack([step, -step])
        band = np.zeros((2 * n_dims, len(self.points), n_dims))
        for d in range(n_dims):
            band[: 2 * n_dims - d, :, d] = blocks[:, :, d:, d].reshape(len(self.points), -1).T
        root = cholesky_banded(band.reshape(2 * n_dims, -1), lower=True, check_finite=False)
        centred = self.score - self.intercept[self.survey.cell_item]
        pull = (self._by_item(weight * centred).T @ self.loading).ravel()
        whitened = dtbtrs(root, pull, uplo="L")[0] + self.random.standard_normal(len(pull))
        self.points = dtbtrs(root, whitened, uplo="L", trans="T")[0].reshape(-1, n_dims)

    def _standardise(self) -> None:
        n_dims = self.free.shape[1]
        self.points -= self.points[self.surveyed].mean(axis=0)
        covariance = np.atleast_2d(np.cov(self.points[self.surveyed].T))
        if self.correlated:
            covariance = np.diag(np.diag(covariance))
        self.points = self.points @ np.linalg.inv(np.linalg.cholesky(covariance)).T
        paths = self.points.reshape(-1, self.survey.n_periods, n_dims)
        steps = np.diff(paths, axis=1).reshape(-1, n_dims)
        self.innovation = (steps.T @ steps + 0.05 * np.eye(n_dims)) / (len(steps) + 1)

    def _draw_items(self) -> None:
        design, weight = np.column_stack([np.ones(len(self.points)), self.points]), self.weight
        n = design.shape[1]
        outer = (design[:, :, None] * design[:, None, :]).reshape(-1, n * n)
        precision = (self._by_item(weight) @ outer).reshape(-1, n, n)
        precision[:, 0, 0] += 1
        precision[:, range(1, n), range(1, n)] += np.where(self.free, _LOADING_PRECISION, 1e20)
        shock = np.linalg.cholesky(precision) @ self.random.standard_normal((len(precision), n, 1))
        pull = (self._by_item(weight * self.score) @ design)[..., None]
        drawn = np.linalg.solve(precision, pull + shock)[..., 0]
        self.intercept, self.loading = drawn[:, 0], drawn[:, 1:] * self.free
