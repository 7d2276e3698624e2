"""What every simulator returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
import xarray as xr

import modgirt


@dataclass(frozen=True)
class Simulation:
    """Simulated data, the model that matches them, and the parameters that made them.

    Attributes
    ----------
    formula, data, arguments
        ``Model(formula, data, **arguments)`` is the matching model.
    truth
        The parameters, named, labelled and standardised like the posterior of a fit.
    family
        The public class that fits these data.

    Examples
    --------
    >>> simulation = modgirt.simulate(seed=1)
    >>> simulation.truth["ideal_point"].dims
    ('group', 'dimension')
    """

    formula: str
    data: pd.DataFrame
    arguments: Mapping[str, Any]
    truth: xr.Dataset
    family: Literal["Model", "SEM"] = "Model"

    def model(self, changes: Mapping[str, Any] | None = None) -> Any:
        """The matching model, or one whose arguments differ from it by ``changes``.

        Examples
        --------
        >>> paper = modgirt.simulate(seed=1).model({"overdispersion": False})
        """
        arguments = {**self.arguments, **(changes or {})}
        return getattr(modgirt, self.family)(self.formula, self.data, **arguments)
