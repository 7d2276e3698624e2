"""A normal prior on thresholds that rise within each item."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.transforms import Transform
from pytensor.tensor import TensorVariable
from scipy.special import gammaln, ndtri


def item_of_cut(n_answers: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(n_answers)), n_answers - 1)


class OrderedWithinItem(Transform):
    """Each item's first threshold, then the logs of its gaps."""

    name = "ordered"
    ndim_supp = 1

    def __init__(self, n_answers: NDArray[np.int64]) -> None:
        item = item_of_cut(n_answers)
        self.first = np.searchsorted(item, item)
        self.later = np.flatnonzero(self.first != np.arange(len(item)))

    def forward(self, value: Any, *inputs: Any) -> TensorVariable:
        value = pt.as_tensor(value)
        return value[self.later].set(pt.log(value[self.later] - value[self.later - 1]))

    def backward(self, value: Any, *inputs: Any) -> TensorVariable:
        value = pt.as_tensor(value)
        climbed = pt.zeros_like(value)[self.later].set(pt.exp(value[self.later])).cumsum()
        return value[self.first] + (climbed - climbed[self.first])

    def log_jac_det(self, value: Any, *inputs: Any) -> TensorVariable:
        return value[self.later].sum()


def ordered_normal(name: str, n_answers: NDArray[np.int64], sd: np.ndarray) -> TensorVariable:
    """The sorted values of independent normals, with each item's ``sd``, along ``cut``.

    PyMC's own ``ordered`` transform handles one item, and forward sampling ignores it.
    """
    item = item_of_cut(n_answers)
    rank = np.arange(len(item)) - np.searchsorted(item, item)

    def draw(scale: TensorVariable, size: TensorVariable) -> TensorVariable:
        padded = pt.full((len(n_answers), n_answers.max() - 1), np.inf)
        return pt.sort(padded[item, rank].set(pm.Normal.dist(0.0, scale)), axis=1)[item, rank]

    def logp(value: TensorVariable, scale: TensorVariable) -> TensorVariable:
        density = pm.logp(pm.Normal.dist(0.0, scale), value).sum() + gammaln(n_answers).sum()
        rising = pt.all((value[1:] >= value[:-1]) | (rank[1:] == 0))
        return pt.switch(rising, density, -np.inf)

    return pm.CustomDist(
        name,
        sd[item],
        dist=draw,
        logp=logp,
        support_point=lambda *_: pt.as_tensor(sd[item] * ndtri((rank + 1) / n_answers[item])),
        signature="(n)->(n)",
        default_transform=OrderedWithinItem(n_answers),
        dims="cut",
    )
