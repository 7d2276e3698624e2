"""The constants of every prior in the group model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from math import inf
from numbers import Real

from modgirt.errors import ModgirtError, unknown


@dataclass(frozen=True, kw_only=True)
class Constants:
    """Named positive numbers."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, Real) or not 0 < float(value) < inf:
                raise ModgirtError(
                    f"The prior {name!r} must be a positive number (its scale or shape), "
                    f"not {value!r}."
                )


@dataclass(frozen=True, kw_only=True)
class Priors(Constants):
    """Scales and shapes of the priors. The first six defaults are the paper's.

    Attributes
    ----------
    discrimination, threshold
        Standard deviations of the normal priors on beta and on the ordered alpha.
    within_scale, within_lkj
        Half-Cauchy scale of Sigma's standard deviations, and LKJ shape of its correlations.
    innovation_scale, innovation_lkj
        The same for Omega.
    dispersion
        Half-normal scale of ``1 / sqrt(concentration)``.
    item_shift, item_scale, item_drift, spread
        Half-normal scales of the standard deviations of these effects, in probit units.
    cell_noise, tails
        Half-normal scale of the scales of a cell's own shift and log scale, and the degrees of
        freedom of their Student's t distribution.
    coefficient
        Standard deviation of a predictor's effect, per standard deviation of the predictor.
    effect_scale, trend_scale
        Half-Cauchy scales of the standard deviation of pooled effects, and of the steps
        that the period effect and evolving coefficients take.
    lag
        The first shape of the lag coefficient's Beta(lag, 1) prior.
    dimension_lkj
        LKJ shape of the correlations between the dimensions of a confirmatory fit.

    Examples
    --------
    >>> modgirt.Priors(innovation_scale=0.3).innovation_scale
    0.3
    """

    discrimination: float = 1.0
    threshold: float = 1.0
    within_scale: float = 1.0
    within_lkj: float = 2.0
    innovation_scale: float = 0.1
    innovation_lkj: float = 2.0
    dispersion: float = 0.2
    item_shift: float = 0.3
    item_scale: float = 0.3
    item_drift: float = 0.1
    spread: float = 0.3
    cell_noise: float = 0.2
    tails: float = 3.0
    coefficient: float = 2.5
    effect_scale: float = 1.0
    trend_scale: float = 0.25
    lag: float = 4.0
    dimension_lkj: float = 2.0


def as_priors[T: Constants](kind: type[T], given: T | Mapping[str, float] | None) -> T:
    """The priors that a ``priors=`` argument stands for."""
    if isinstance(given, kind):
        return given
    if not isinstance(changes := given or {}, Mapping):
        raise ModgirtError(f"priors= must be a modgirt.{kind.__name__} or a dict.")
    for name in changes:
        if name not in asdict(kind()):
            raise unknown("prior", name, asdict(kind()))
    return kind(**changes)
