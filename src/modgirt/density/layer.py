"""The sample-mean layer: the people in a sample stray together from their group's mean.

The sample's mean is theta + sqrt(c) N e, with e standard normal and Sigma = N N'. N is the
regression of the fixed within-group loadings on the current ones, so it turns with the frame.
"""

from typing import NamedTuple

import numpy as np

from modgirt.density.field import by_period, rows
from modgirt.density.guess import Guess
from modgirt.density.tape import Links, Node, Tape, positions
from modgirt.kernel.compiling import Floats, Ints
from modgirt.kernel.matrices import fill_diagonal, invert


class Layer(NamedTuple):
    noise: Node
    points: Node
    sample: Node
    root_overlap: Floats
    loading: Node
    within: Floats
    weight: Floats
    root: Node  # N.
    work: Floats


def _root(guess: Guess) -> Floats:
    assert guess.within is not None
    within, weight = guess.within
    root_weight = np.sqrt(weight)[:, None]
    return np.linalg.lstsq(root_weight * guess.strong_loading, root_weight * within)[0]


def blurred(information: Floats, overlap: Floats, guess: Guess) -> Floats:
    """The information about theta, from that about the samples' means."""
    root = _root(guess)
    noise = overlap[..., None, None] * (root @ root.T)
    return np.linalg.solve(np.eye(len(root)) + information @ noise, information)


def build(
    tape: Tape, guess: Guess, points: Node, information: Floats, overlap: Floats
) -> tuple[Node, tuple[Ints, Ints, Floats]]:
    """The samples' means, and the block of links that whitens e given theta."""
    assert guess.within is not None
    n_dims = information.shape[-1]
    reach = np.sqrt(overlap)[..., None, None] * _root(guess)
    covariance = np.linalg.inv(np.eye(n_dims) + reach.mT @ information @ reach)
    response = -covariance @ reach.mT @ information
    theta = by_period(guess.values["ideal_point"], n_dims)
    centre = guess.value("noise", *points.shape[1:]) - rows((response @ theta[..., None])[..., 0])
    free = rows(np.broadcast_to(overlap[..., None] > 0, theta.shape))
    noise = tape.parameter("noise", centre * free, free)
    entry = by_period(positions(noise), n_dims)
    coordinate = by_period(tape.coordinates["noise"], n_dims)
    whitening = np.linalg.cholesky(covariance) - np.eye(n_dims)
    # Given theta, the data place e. The sampler moves e away from there.
    tape.link(Links.of((entry[..., None], entry[..., None, :], response)), points, noise)
    layer = Layer(
        noise,
        points,
        tape.node("sample_mean", np.zeros(points.shape[1:])),
        np.ascontiguousarray(np.sqrt(overlap)),
        tape.nodes["loading"],
        np.ascontiguousarray(guess.within[0]),
        guess.within[1],
        tape.node("within_root", np.zeros((n_dims, n_dims))),
        np.zeros((3, n_dims, n_dims)),
    )
    tape.record(forward, backward, layer)
    return layer.sample, (coordinate[..., None], coordinate[..., None, :], whitening)


def forward(layer: Layer) -> float:
    gram, inverse, cross = layer.work[0], layer.work[1], layer.work[2]
    loading, root, n_dims = layer.loading[0], layer.root[0], len(gram)
    fill_diagonal(gram, 0.0)
    fill_diagonal(cross, 0.0)
    for q in range(len(loading)):
        for d in range(n_dims):
            for e in range(n_dims):
                gram[d, e] += layer.weight[q] * loading[q, d] * loading[q, e]
                cross[d, e] += layer.weight[q] * loading[q, d] * layer.within[q, e]
    invert(gram, n_dims, inverse)
    for d in range(n_dims):
        for e in range(n_dims):
            for f in range(n_dims):
                root[d, f] += inverse[d, e] * cross[e, f]

    value = 0.0
    for i in range(layer.sample.shape[1]):
        d, sample, size = i % n_dims, layer.sample[0, i], layer.root_overlap[i // n_dims]
        for g in range(len(sample)):
            sample[g] = layer.points[0, i, g]
            value -= 0.5 * layer.noise[0, i, g] ** 2
        for f in range(n_dims):
            factor, noise = root[d, f], layer.noise[0, i - d + f]
            for g in range(len(sample)):
                sample[g] += factor * size[g] * noise[g]
    return value


def backward(layer: Layer) -> None:
    inverse, solved = layer.work[1], layer.work[2]
    loading, root, n_dims = layer.loading, layer.root, len(inverse)
    for i in range(layer.sample.shape[1]):
        d, slope, size = i % n_dims, layer.sample[1, i], layer.root_overlap[i // n_dims]
        for g in range(len(slope)):
            layer.points[1, i, g] += slope[g]
            layer.noise[1, i, g] -= layer.noise[0, i, g]
        for f in range(n_dims):
            noise, by_noise = layer.noise[0, i - d + f], layer.noise[1, i - d + f]
            factor, total = root[0, d, f], 0.0
            for g in range(len(slope)):
                total += slope[g] * size[g] * noise[g]
                by_noise[g] += factor * size[g] * slope[g]
            root[1, d, f] += total

    fill_diagonal(solved, 0.0)
    for d in range(n_dims):
        for e in range(n_dims):
            for f in range(n_dims):
                solved[d, f] += inverse[d, e] * root[1, e, f]
    for q in range(len(layer.weight)):
        for f in range(n_dims):
            residual, pull = layer.within[q, f], 0.0
            for d in range(n_dims):
                residual -= loading[0, q, d] * root[0, d, f]
                pull += loading[0, q, d] * solved[d, f]
            for d in range(n_dims):
                change = residual * solved[d, f] - pull * root[0, d, f]
                loading[1, q, d] += layer.weight[q] * change
