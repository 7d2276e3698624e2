"""The group model, as a user describes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from inspect import signature
from typing import TYPE_CHECKING, Any, Never

from modgirt.constraints import ItemsByDimension, resolve
from modgirt.description import describe
from modgirt.errors import ModgirtError, unknown
from modgirt.priors import Priors, as_priors
from modgirt.specification import Specification
from modgirt.survey.linkage import check_linkage
from modgirt.survey.predictors import design
from modgirt.survey.table import Survey
from modgirt.survey.tabulate import tabulate

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from modgirt.sampling.settings import Method, Precision, Sampler


class Model:
    """A MODGIRT model of one set of survey data. It cannot be changed once it is made.

    For group g, period t and item q, with the paper's symbols,
    ``P(answer > k) = Phi((beta_q' theta_gt - alpha_qk) / sqrt(1 + beta_q' Sigma beta_q))``.

    Parameters
    ----------
    formula
        Items on the left, grouping variables on the right, and the period after ``|``, as in
        ``"item ~ (country*sex*age) | period"``.
    data
        A pandas, Polars or Arrow table, or a list of `Source` to combine several.
    n_dims
        The number of dimensions: one, unless ``zeros`` or ``signs`` names more.
    response, respondent, weights, survey
        Columns with each row's answer, person, survey weight and original survey.
    counts, successes, trials, percent
        Columns for data that are already tabulated.
    codebook
        The items' ordered answers, missing codes, directions, labels and domains.
    periods
        A width such as 2, a calendar unit such as ``"year"``, or the explicit grid.
    population
        A table of groups. Those that the sample lacks get estimates too.
    predictors, attributes, evolving
        A formula for the groups' means, tables that hold its variables, and whether its
        coefficients change over time.
    zeros, signs
        For a confirmatory fit, by dimension: the items that do not load on it, and those that
        load positively, or negatively if written ``"-item"``.
    priors
        A `Priors`, or a dict of the constants to change.
    overdispersion
        Let cells vary more than sampling explains.
    independent_answers
        Treat one person's answers as independent. With ``overdispersion=False``, this is exactly
        the paper's model.
    item_bias, spread
        Grouping variables by which items may shift and rescale, and by which the spread of
        opinion within a group may differ.
    item_drift
        Let each item's difficulty wander over time.
    cell_noise
        Give each cell a shift and a scale of its own, with long tails, so that an odd or miscoded
        survey is set aside and does not move the ideal points.

    Examples
    --------
    >>> gss = modgirt.load_dataset("gss_abortion")
    >>> model = modgirt.Model("abany + abpoor + abrape ~ education | year", gss, periods=10)
    >>> model.specification.dimensions
    ('dim1',)
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        n_dims: int | None = None,
        response: str = "response",
        respondent: str | None = None,
        weights: str | None = None,
        survey: str | None = None,
        counts: str | None = None,
        successes: str | None = None,
        trials: str | None = None,
        percent: str | None = None,
        codebook: Any = None,
        periods: Any = None,
        population: Any = None,
        predictors: str | None = None,
        attributes: Any = None,
        evolving: bool = False,
        zeros: ItemsByDimension | None = None,
        signs: ItemsByDimension | None = None,
        priors: Priors | Mapping[str, float] | None = None,
        overdispersion: bool = True,
        independent_answers: bool = False,
        item_bias: str | Sequence[str] | None = None,
        item_drift: bool = False,
        spread: str | Sequence[str] | None = None,
        cell_noise: bool = False,
        **misspelt: Never,
    ) -> None:
        for name in misspelt:
            raise unknown("option", name, list(signature(Model).parameters)[:-1])
        switches = {
            "overdispersion": overdispersion,
            "independent_answers": independent_answers,
            "item_drift": item_drift,
            "cell_noise": cell_noise,
            "evolving": evolving,
        }
        for name, value in switches.items():
            if value not in (True, False):
                raise ModgirtError(f"{name} must be True or False, not {value!r}.")
        table = tabulate(
            formula,
            data,
            response=response,
            respondent=respondent,
            weights=weights,
            survey=survey,
            counts=counts,
            successes=successes,
            trials=trials,
            percent=percent,
            codebook=codebook,
            periods=periods,
            population=population,
        )
        check_linkage(table)
        dimensions, constraints = resolve(table, n_dims, zeros, signs)
        self._specification = Specification(
            table,
            dimensions,
            as_priors(Priors, priors),
            overdispersion=bool(overdispersion),
            independent_answers=bool(independent_answers),
            item_bias=_grouping_variables("item_bias", item_bias, table),
            item_drift=bool(item_drift),
            spread=_grouping_variables("spread", spread, table),
            cell_noise=bool(cell_noise),
            predictors=design(table, predictors, data, attributes, evolving),
            constraints=constraints,
        )

    @property
    def specification(self) -> Specification:
        """The tabulated data and the options, with names resolved to positions."""
        return self._specification

    @cached_property
    def pymc_model(self) -> pm.Model:
        """The model in the paper's terms, to read, draw from, sample or extend.

        `fit` samples the same posterior in faster coordinates, and ignores changes made here.
        """
        from modgirt.graph import build

        return build(self.specification)

    def fit(
        self,
        *,
        draws: int | None = None,
        tune: int | None = None,
        chains: int | None = None,
        cores: int | None = None,
        seed: int | None = None,
        sampler: Sampler | None = None,
        method: Method = "nuts",
        thin: int = 1,
        dtype: Precision = "float64",
        target_accept: float | None = None,
        progressbar: bool = True,
        identify: bool = True,
        **misspelt: Never,
    ) -> xr.DataTree:
        """Sample the posterior, and return it identified and labelled.

        Parameters
        ----------
        draws, tune, chains, cores
            Draws in each chain, before thinning, and its warm-up. By default there is a chain for
            each core, but no fewer than 4 or more than 16, and they share 4,000 draws.
        seed
            Reproduces a fit, given the same number of chains. The one used is kept in the result.
        sampler
            ``"nutpie"``, the default when it is installed, or ``"pymc"``.
        method
            ``"approximate"`` draws from a normal approximation, for exploring and for class.
        thin, dtype
            Store only every ``thin``-th draw, or in ``"float32"``, to save memory.
        target_accept
            Nearer one gives smaller steps. By default it is 0.8 to 0.95, higher for weaker data.
            If this, ``draws`` and ``tune`` are all left out, a quick run that fails to converge is
            replaced by one that is longer and more careful.
        progressbar
            Report progress on standard error.
        identify
            If False, each draw keeps an arbitrary rotation, which shows why identifying matters.

        Warns
        -----
        ModgirtWarning
            If the identified draws have not converged.

        Examples
        --------
        >>> model = modgirt.simulate(groups=20, items=8, seed=1).model()
        >>> idata = model.fit(seed=1, progressbar=False)
        >>> dict(idata["posterior"]["loading"].sizes)
        {'chain': ..., 'draw': ..., 'item': 8, 'dimension': 1}
        """
        from modgirt.fitting import fit

        for name in misspelt:
            raise unknown("option", name, list(signature(self.fit).parameters)[:-1])
        return fit(
            self.specification,
            draws=draws,
            tune=tune,
            chains=chains,
            cores=cores,
            seed=seed,
            sampler=sampler,
            method=method,
            thin=thin,
            dtype=dtype,
            target_accept=target_accept,
            progressbar=progressbar,
            identify=identify,
        )

    def equations(self) -> str:
        """The model's equations, as text that a notebook shows as mathematics.

        Examples
        --------
        >>> "theta" in modgirt.simulate(seed=1).model().equations()
        True
        """
        from modgirt.graph import equations

        return equations(self.specification)

    def sample_prior(self, *, draws: int = 500, seed: int | None = None) -> xr.DataTree:
        """Draw parameters from the priors, and counts from those parameters.

        Examples
        --------
        >>> model = modgirt.simulate(groups=5, items=3, seed=1).model()
        >>> model.sample_prior(draws=10, seed=1)["prior"].sizes["draw"]
        10
        """
        from modgirt.graph import sample_prior

        return sample_prior(self.specification, draws, seed)

    def __repr__(self) -> str:
        return describe(self.specification)


def _grouping_variables(
    option: str, given: str | Sequence[str] | None, survey: Survey
) -> tuple[str, ...]:
    if given is True:
        raise ModgirtError(f"{option}= takes the names of grouping variables, not True.")
    names = [given] if isinstance(given, str) else list(given or ())
    for name in names:
        if name not in survey.groups.columns:
            raise unknown(f"grouping variable for {option}= called", name, survey.groups.columns)
        if survey.groups[name].nunique() < 2:
            raise ModgirtError(f"{name!r} has only one level, so leave it out of {option}=.")
    return tuple(sorted(set(names)))
