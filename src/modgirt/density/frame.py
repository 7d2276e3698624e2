"""The frame in which the priors are stated, as seen from the working coordinates.

The likelihood is the same in every affine frame. The sampler works in one that the items pin
down. The priors' frame has origin m and unit covariance S there: the mean and covariance of the
first period's ideal points in the paper's model, and free parameters in the others.

With Q items and D dimensions, of which the first s are pinned, the change of variables gives
|S|^((Q - s) / 2) for the loadings, and a power of the determinant of S's leading s by s block for
what the pins remove. The other dimensions are held near m = 0 and S = I by a normalised density,
which cannot affect the posterior. docs/sampler.md lists the terms.
"""

import math
from typing import NamedTuple

import numpy as np

from modgirt.density.tape import Node, Tape
from modgirt.kernel.compiling import Floats
from modgirt.kernel.matrices import add_sandwich, diagonalise, fill_diagonal, invert
from modgirt.specification import Specification

# How firmly an unpinned dimension's free origin and scale are held, in observations.
HOLD = 200.0


class Frame(NamedTuple):
    points: Node  # The first D rows of its first n_points columns average to the origin.
    n_points: int
    origin: Node
    covariance: Node
    metric: Node  # The covariance, or only its diagonal if dimensions may correlate.
    strong: int
    powers: Floats  # Of |S| and of its leading block's determinant.
    terms: Floats  # (3, D): the coefficients of S_dd, of m_d^2 and of log S_dd.
    work: Floats
    correlated: bool


def build(tape: Tape, spec: Specification, strong: int, points: Node, first: Node) -> Frame:
    """``first`` is the first period's prior covariance, which a whitened frame does not use."""
    n_dims, n_items, n_groups = spec.n_dims, len(spec.survey.items), len(spec.survey.groups)
    weak, terms = np.arange(n_dims) >= strong, np.zeros((3, n_dims))
    if spec.whitened:
        powers = np.array([2 * n_items - strong, n_dims + 1 - n_groups - n_items]) / 2
        # The field gives the first period a standard normal prior, which only weak dimensions keep.
        terms[0] = np.where(weak, -n_items, n_groups - 1) / 2
        terms[1] = np.where(weak, 0, n_groups) / 2
    elif spec.constraints is None:
        powers = np.array([n_items - strong + HOLD - n_dims - 1, n_dims - HOLD]) / 2
        terms[:2] = -weak.astype(float) * HOLD / 2
    else:
        # Only scales are removed. The rest of S is an LKJ correlation matrix.
        shape = spec.priors.dimension_lkj - 1
        powers = np.array([shape, 0.0])
        terms[2] = (spec.constraints.free.sum(axis=0) - 1 - n_dims) / 2 - shape
    if not spec.whitened:
        powers[0] += 0.5  # Undoes the normalising constant of the origin's wide normal prior.
    zeros = np.zeros((n_dims, n_dims))
    frame = Frame(
        points,
        n_groups if spec.whitened else 1,
        tape.node("origin", np.zeros(n_dims)),
        tape.node("first_period_cov", zeros) if spec.whitened else first,
        tape.node("metric", zeros),
        strong,
        powers,
        terms,
        np.zeros((3, n_dims, n_dims)),
        spec.constraints is not None,
    )
    tape.record(forward, backward, frame)
    return frame


def forward(frame: Frame) -> float:
    points, origin, covariance = frame.points[0], frame.origin[0], frame.covariance[0]
    n_dims, n, value = len(origin), frame.n_points, 0.0
    for d in range(n_dims):
        for g in range(n):
            origin[d] += points[d, g] / n
        for e in range(d + 1):
            if n > 1:
                total = 0.0
                for g in range(n):
                    total += (points[d, g] - origin[d]) * (points[e, g] - origin[e])
                covariance[d, e] = covariance[e, d] = total / (n - 1)
            if d == e or not frame.correlated:
                frame.metric[0, d, e] = frame.metric[0, e, d] = covariance[d, e]
        linear, square, power = frame.terms[0, d], frame.terms[1, d], frame.terms[2, d]
        value += linear * covariance[d, d] + square * origin[d] ** 2
        value += power * math.log(covariance[d, d])
        frame.covariance[1, d, d] += linear + power / covariance[d, d]
        frame.origin[1, d] += 2 * square * origin[d]
    for k in range(2):
        size = frame.strong if k else n_dims
        value += frame.powers[k] * invert(covariance, size, frame.work[0])
        for d in range(size):
            for e in range(size):
                frame.covariance[1, d, e] += frame.powers[k] * frame.work[0, d, e]
    return value


def backward(frame: Frame) -> None:
    slope, n_dims, n = frame.covariance[1], frame.origin.shape[1], frame.n_points
    for d in range(n_dims):
        for e in range(n_dims):
            if d == e or not frame.correlated:
                slope[d, e] += frame.metric[1, d, e]
    for d in range(n_dims):
        for g in range(n):
            frame.points[1, d, g] += frame.origin[1, d] / n
            for e in range(n_dims if n > 1 else 0):
                deviation = frame.points[0, e, g] - frame.origin[0, e]
                frame.points[1, d, g] += (slope[d, e] + slope[e, d]) * deviation / (n - 1)


def covariance_prior(frame: Frame, covariance: Node, scale: float, shape: float) -> float:
    """Half-Cauchy scales and LKJ correlations in the priors' frame, times |S|^(-(D + 1) / 2).

    An exploratory model's rotation is arbitrary, so there the prior is averaged over rotations.
    A closed form in the eigenvalues stands in for the average: exact in one dimension, and in two
    for scales well under the Cauchy's. docs/model.md measures the difference.
    """
    n_dims, metric = len(frame.work[0]), frame.metric
    vectors, spectrum, inner = frame.work[0], frame.work[1], frame.work[2]
    if frame.correlated:
        value = (shape - 1) * invert(covariance[0], n_dims, inner)
        for d in range(n_dims):
            for e in range(n_dims):
                covariance[1, d, e] += (shape - 1) * inner[d, e]
            variance, unit = covariance[0, d, d], metric[0, d, d]
            square, power = variance / (unit * scale**2), n_dims / 2 + shape - 1
            value -= math.log1p(square) + power * math.log(variance) + 0.5 * math.log(unit)
            covariance[1, d, d] -= (square / (1 + square) + power) / variance
            metric[1, d, d] += (square / (1 + square) - 0.5) / unit
        return value

    # Whiten by S, then diagonalise: vectors' S vectors = I, and the spectrum is the prior frame's.
    for d in range(n_dims):
        for e in range(n_dims):
            inner[d, e] = metric[0, d, e]
    fill_diagonal(vectors, 1.0)
    diagonalise(inner, vectors)
    value = 0.0
    for e in range(n_dims):
        value -= (n_dims + 1) / 2 * math.log(inner[e, e])
        for d in range(n_dims):
            vectors[d, e] /= math.sqrt(inner[e, e])
    fill_diagonal(spectrum, 0.0)
    add_sandwich(vectors, covariance[0], True, 1.0, spectrum)
    diagonalise(spectrum, vectors)

    fill_diagonal(inner, 0.0)
    for d in range(n_dims):
        a = spectrum[d, d]
        value -= math.log1p(a / scale**2) + 0.5 * math.log(a)
        inner[d, d] = -1 / (scale**2 + a) - 0.5 / a
        for e in range(n_dims):
            if e != d:
                b = spectrum[e, e]
                likeness = 1 + 4 * a * b / (a + b) ** 2
                value += 0.5 * ((shape - 1) * math.log(likeness) - math.log(a + b))
                inner[d, d] += (shape - 1) * 4 * b * (b - a) / ((a + b) ** 3 * likeness)
                inner[d, d] -= 1 / (a + b)
    add_sandwich(vectors, inner, False, 1.0, covariance[1])
    for d in range(n_dims):
        inner[d, d] = inner[d, d] * spectrum[d, d] + (n_dims + 1) / 2
    add_sandwich(vectors, inner, False, -1.0, metric[1])
    return value
