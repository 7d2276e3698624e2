"""The priors of a structural equation model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from modgirt.priors import Constants
from modgirt.sem.structure import Structure, Table

Link = Literal["probit", "logit"]
# A logistic curve is close to a normal one that is this much wider.
LINK_SCALE = {"probit": 1.0, "logit": 1.7}


@dataclass(frozen=True, kw_only=True)
class SEMPriors(Constants):
    """Scales and shapes of the priors of an :class:`SEM`.

    Attributes
    ----------
    loading, threshold
        Standard deviations of the normal priors on loadings and on the ordered thresholds.
        They are in probit units, and are multiplied by 1.7 under the logit link.
    path, log_variance
        Standard deviations of the normal priors on paths and on effects on a log variance, for
        each standard deviation of a covariate.
    correlation_lkj
        LKJ shape of the factors' correlations.
    loading_mean, loading_sd
        Half-normal scales of the mean and standard deviation of hierarchical loadings.

    Examples
    --------
    >>> modgirt.SEMPriors(path=1.0).path
    1.0
    """

    loading: float = 2.5
    threshold: float = 5.0
    path: float = 5.0
    log_variance: float = 1.0
    correlation_lkj: float = 2.0
    loading_mean: float = 5.0
    loading_sd: float = 5.0


def normal_scales(
    structure: Structure, priors: SEMPriors, link: Link
) -> dict[str, NDArray[np.float64]]:
    """The prior standard deviation of each free loading, path and effect on a log variance."""
    return {
        "loading": np.full(structure.loadings.n_free, priors.loading * LINK_SCALE[link]),
        "path": priors.path / _spread(structure.paths, structure.path_design),
        "log_variance": priors.log_variance
        / _spread(structure.variances, structure.variance_design),
    }


def _spread(table: Table, design: NDArray[np.float64]) -> NDArray[np.float64]:
    spread = design[table.first].std(axis=1)
    return np.where(spread > 0, spread, 1.0)


def partial_shapes(structure: Structure, priors: SEMPriors) -> NDArray[np.float64]:
    """The shape of each free partial correlation's symmetric beta prior.

    For factors that all correlate freely, this is the LKJ prior in its C-vine form.
    """
    column = structure.pairs[structure.correlations.first, 1]
    return priors.correlation_lkj + (np.bincount(column)[column] - 1) / 2
