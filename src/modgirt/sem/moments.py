"""The factors' means and variances that a model implies, exactly, for each draw.

Given a person's covariates, each factor is a polynomial in independent standard normals. Its
moments follow from theirs, whatever products the paths hold. People are then averaged over.
"""

from collections import defaultdict
from itertools import combinations_with_replacement, product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modgirt.record import chunks
from modgirt.sem.structure import Structure

type Floats = NDArray[np.float64]
# A monomial lists its normals, with repeats. Its coefficient is (draw, kind of person).
type Polynomial = dict[tuple[int, ...], Any]


def factor_moments(
    structure: Structure, path: Floats, log_variance: Floats, correlation: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """The mean (draw, factor), covariance (draw, factor, factor) and residual variance."""
    design = np.concatenate([structure.path_design, structure.variance_design])
    design, kind = np.unique(design, axis=1, return_inverse=True)
    share = np.bincount(kind.ravel(), weights) / weights.sum()
    path_design, variance_design = np.split(design, [len(structure.paths)])
    size = structure.n_factors
    mean, residual = np.empty((2, len(path), size))
    second = np.empty((len(path), size, size))
    for part in chunks(len(path), len(share) * size):
        root = np.linalg.cholesky(structure.correlation_matrix(correlation[part]))
        scores: dict[int, Polynomial] = {size: {(): 1.0}}
        for d in range(size):
            own = structure.variances.factor == d
            sd = np.exp(log_variance[part][:, own] @ variance_design[own] / 2) if own.any() else 1
            score: Polynomial = defaultdict(float)
            score.update({(k,): sd * root[:, d, [k]] for k in range(d + 1) if root[:, d, k].any()})
            into = structure.paths.factor == d
            for pair in np.unique(structure.path_factors[into], axis=0):
                terms = into & (structure.path_factors == pair).all(axis=1)
                rows = path_design[terms]
                effect = path[part][:, terms] @ (rows[:, :1] if (rows == 1).all() else rows)
                for (a, first), (b, other) in product(*(scores[k].items() for k in pair)):
                    score[tuple(sorted(a + b))] = (
                        score[tuple(sorted(a + b))] + effect * first * other
                    )
            scores[d] = score
            mean[part, d] = _expect_product(score, scores[size], share)
            residual[part, d] = _average(np.atleast_2d(sd**2), share)
        for d, k in combinations_with_replacement(range(size), 2):
            second[part, d, k] = second[part, k, d] = _expect_product(scores[d], scores[k], share)
    return mean, second - mean[:, :, None] * mean[:, None], residual


def _expect_product(first: Polynomial, second: Polynomial, share: Floats) -> Any:
    """A product has a mean only where both monomials have the same normals to odd powers."""
    by_parity = defaultdict(list)
    for monomial, coefficient in second.items():
        by_parity[_odd(monomial)].append((monomial, coefficient))
    total: Any = 0.0
    for a, coefficient in first.items():
        for b, other in by_parity[_odd(a)]:
            moment = prod(prod(range((a + b).count(k) - 1, 0, -2)) for k in set(a + b))
            total = total + moment * _average(coefficient * other, share)
    return total


def _odd(monomial: tuple[int, ...]) -> frozenset[int]:
    return frozenset(k for k in monomial if monomial.count(k) % 2)


def _average(values: Floats, share: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values @ share
