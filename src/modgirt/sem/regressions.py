"""A fit's structural equations, to evaluate and differentiate at chosen values."""

import re
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.record import identified_draws, metadata


class Regressions:
    """The draws of the paths. A variable that is given no value is held at its mean."""

    def __init__(self, idata: xr.DataTree) -> None:
        record, self.posterior = metadata(idata), identified_draws(idata)
        if record["kind"] != "sem" or not record["terms"]:
            raise ModgirtError("This needs a fit of modgirt.SEM that has regressions ('~').")
        self.terms: list[tuple[str, list[str]]] = record["terms"]
        self.covariates: dict[str, dict[str, float]] = record["covariates"]
        self.constants = idata["constant_data"].to_dataset()
        self.variables = [*map(str, self.posterior["factor"].values), *self.covariates]

    def check(self, name: str) -> str:
        if name not in self.variables:
            raise unknown("factor or covariate", name, self.variables)
        return name

    def parents(self, outcome: str) -> list[str]:
        return list(
            dict.fromkeys(x for left, right in self.terms if left == outcome for x in right)
        )

    def product(self, term: str | None) -> tuple[str, str, str]:
        """The outcome, predictor and moderator of ``"y ~ x:z"``, which may be in either order."""
        products = {
            f"{left} ~ {first}:{second}": (left, first, second)
            for left, right in self.terms
            if len(right) == 2
            for first, second in (right, right[::-1])
        }
        if not products:
            raise ModgirtError("This model has no product of two variables, such as 'y ~ x:z'.")
        if term is None:
            if len({(left, frozenset(pair)) for left, *pair in products.values()}) > 1:
                raise ModgirtError(f"Choose one interaction with term=: {listing(products, 20)}.")
            return next(iter(products.values()))
        for name, found in products.items():
            if name.replace(" ", "") == str(term).replace(" ", ""):
                return found
        raise unknown("interaction", term, products)

    def typical(self, name: str, width: float) -> list[float]:
        """The mean and ``width`` standard deviations each side, within a covariate's range.
        A covariate with two values gets those."""
        steps = width * np.array([-1, 0, 1])
        if name not in self.covariates:
            mean, sd = (
                self.posterior[v].sel(factor=name).mean() for v in ("factor_mean", "factor_sd")
            )
            return list(float(mean) + float(sd) * steps)
        values, moments = np.unique(self._column(name)), self.covariates[name]
        if len(values) == 2:
            return list(values)
        return list(np.clip(moments["mean"] + moments["sd"] * steps, values[0], values[-1]))

    def sd(self, name: str) -> Any:
        if name in self.covariates:
            return self.covariates[name]["sd"]
        return self.posterior["factor_sd"].sel(factor=name, drop=True)

    def slope(self, outcome: str, predictor: str, at: Mapping[str, Any]) -> xr.DataArray:
        """The derivative of the outcome's mean in one of its predictors."""
        total = 0 * self._path(0)
        for term, (left, right) in enumerate(self.terms):
            for k, name in enumerate(right):
                if left == outcome and name == predictor:
                    others = right[:k] + right[k + 1 :]
                    total = total + self._path(term) * prod(self._value(x, at) for x in others)
        return total

    def expected(self, outcome: str, at: Mapping[str, Any]) -> xr.DataArray:
        """The outcome's mean. Terms without a factor are centred, as they are in the model."""
        total = 0 * self._path(0)
        for term, (left, right) in enumerate(self.terms):
            if left == outcome:
                value = prod(self._value(name, at) for name in right)
                if set(right) <= set(self.covariates):
                    column = np.prod([self._column(name) for name in right], axis=0)
                    value = value - np.average(column, weights=self.constants["weight"].values)
                total = total + self._path(term) * value
        return total

    def _path(self, term: int) -> xr.DataArray:
        return self.posterior["path"].isel(term=term, drop=True)

    def _column(self, name: str) -> np.ndarray:
        return self.constants["covariate"].sel(column=name).values

    def _value(self, name: str, at: Mapping[str, Any]) -> Any:
        if name in at:
            return at[name]
        if name not in self.covariates:
            return self.posterior["factor_mean"].sel(factor=name, drop=True)
        # Whoever is given one level of a category has none of the others.
        category = re.match(r".+?\[", name)
        if category and any(other.startswith(category[0]) for other in at):
            return 0.0
        return self.covariates[name]["mean"]
