"""The structural equation model that users build."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd
import xarray as xr

from modgirt.errors import ModgirtError, ModgirtWarning, listing, unknown
from modgirt.priors import as_priors
from modgirt.sampling import Progress, Settings
from modgirt.sampling.settings import Method, Precision, Sampler
from modgirt.sem.covariates import blanks
from modgirt.sem.description import describe
from modgirt.sem.diagram import Diagram, draw_diagram
from modgirt.sem.identifiability import check_identified
from modgirt.sem.priors import Link, SEMPriors
from modgirt.sem.specification import Specification
from modgirt.sem.structure import Structure, build_structure
from modgirt.sem.syntax import parse
from modgirt.survey.frames import as_frame
from modgirt.survey.people import People, code_people

if TYPE_CHECKING:
    import pymc as pm

# A moderator this many standard deviations from zero makes its partner's path an extrapolation.
_REMOTE = 5


class SEM:
    """Ordinal items that measure factors, with paths and interactions among the factors.

    Exogenous factors have unit variance and correlate freely; the others have unit residual
    variance. Each factor points the way of its first item.

    Parameters
    ----------
    specification : str
        The model in lavaan's syntax: ``f =~ a + b + c`` (or ``q1..q50``), ``y ~ f + g + f:g``,
        ``f ~~ g``, ``log_var(f) ~ x``, values and labels before ``*``, and ``:=``.
    data : DataFrame
        One row a person. Answers may be missing; people who lack a covariate are left out.
    link : {"probit", "logit"}
    weights : str, optional
        A column of survey weights. Their scale does not matter.
    codebook : optional
        Items' ordered answers, missing codes and directions, as for `Model`.
    hierarchical_loadings : bool
        Draw all free loadings from one normal distribution, whose mean and spread are estimated.
    priors : SEMPriors or dict, optional

    Examples
    --------
    >>> data = modgirt.simulate_sem("x =~ a1..a4; y =~ b1..b4; y ~ 0.5*x", seed=1).data
    >>> model = modgirt.SEM("x =~ a1..a4; y =~ b1..b4; y ~ x", data)
    >>> model.specification.structure.paths.names
    ['y ~ x']
    """

    def __init__(
        self,
        specification: str,
        data: Any,
        link: Link = "probit",
        *,
        weights: str | None = None,
        codebook: Any = None,
        hierarchical_loadings: bool = False,
        priors: SEMPriors | Mapping[str, float] | None = None,
    ) -> None:
        if link not in get_args(Link):
            raise unknown("link", link, get_args(Link))
        frame = as_frame(data)
        diagram = draw_diagram(parse(specification), frame.columns)
        people = _complete_people(frame, diagram, codebook, weights)
        structure = build_structure(diagram, frame.iloc[people.rows], people.weights)
        check_identified(structure)
        if hierarchical_loadings and structure.loadings.n_free < 3:
            raise ModgirtError("hierarchical_loadings needs three free loadings. Turn it off.")
        _warn_of_misreadings(structure)
        self._specification = Specification(
            text=specification,
            people=people,
            structure=structure,
            link=link,
            priors=as_priors(SEMPriors, priors),
            hierarchical=bool(hierarchical_loadings),
            index=_person_labels(frame.index)[people.rows],
        )

    @property
    def specification(self) -> Specification:
        """The coded data and the parameters' layout."""
        return self._specification

    @cached_property
    def pymc_model(self) -> "pm.Model":
        """The model as a PyMC graph, for reading, prior draws and extension.

        Examples
        --------
        >>> model = modgirt.simulate_sem("f =~ q1..q4", n_people=50, seed=1).model()
        >>> "threshold" in model.pymc_model.named_vars
        True
        """
        from modgirt.sem.graph import build

        return build(self._specification)

    def fit(
        self,
        *,
        draws: int | None = None,
        tune: int | None = None,
        chains: int | None = None,
        cores: int | None = None,
        seed: int | None = None,
        sampler: Sampler | None = None,
        progressbar: bool = True,
        method: Method = "nuts",
        thin: int = 1,
        dtype: Precision = "float64",
        target_accept: float | None = None,
    ) -> xr.DataTree:
        """Sample the posterior. The options are those of `Model.fit`.

        Returns
        -------
        DataTree
            Its posterior has ``path`` and ``path_std`` along ``term``, ``loading``,
            ``loading_std``, ``threshold``, ``score``, ``r_squared`` and ``correlation``.

        Examples
        --------
        >>> simulation = modgirt.simulate_sem("x =~ a1..a4; y =~ b1..b4; y ~ 0.5*x", seed=1)
        >>> idata = simulation.model().fit(method="approximate", seed=1, progressbar=False)
        >>> idata["posterior"]["path"].dims
        ('chain', 'draw', 'term')
        """
        settings = Settings.choose(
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
        )
        progress = Progress(progressbar)
        progress.stage(f"Fitting an SEM to {len(self._specification.index):,} people.")
        from modgirt.sem.fitting import fit

        return fit(self._specification, settings, progress)

    def __repr__(self) -> str:
        return describe(self._specification)


def _complete_people(
    frame: pd.DataFrame, diagram: Diagram, codebook: Any, weights: str | None
) -> People:
    """The people who have every covariate, with the others counted."""
    blank = blanks(frame[list(diagram.covariates)])
    complete = np.flatnonzero(~blank.any(axis=1))
    lacking = listing(blank.columns[blank.any()])
    if len(frame) and not len(complete):
        raise ModgirtError(f"No row has all of the covariates {lacking}. Remove one, or impute.")
    people = code_people(frame.iloc[complete], diagram.items, codebook=codebook, weights=weights)
    if not (lost := len(frame) - len(complete)):
        return people
    note = f"{lost:,} of {len(frame):,} rows lack a covariate ({lacking}) and are left out."
    warnings.warn(note, ModgirtWarning, stacklevel=3)
    return replace(
        people,
        rows=complete[people.rows],
        dropped={"missing covariate": lost, **people.dropped},
        notes=(*people.notes, note),
    )


def _person_labels(index: pd.Index) -> pd.Index:
    """The data's own index where it can label people in a saved file, or else row positions."""
    if index.is_unique and pd.api.types.is_integer_dtype(index):
        return pd.Index(index.to_numpy(np.int64))
    if index.is_unique and index.inferred_type == "string":
        return index
    return pd.RangeIndex(len(index))


def _warn_of_misreadings(structure: Structure) -> None:
    """Warn of models that are valid but are probably not what was meant."""
    loadings, notes = structure.loadings, []
    stated = {s.left for s in structure.variances.statements if s.right == (s.left,)}
    for index, factor in enumerate(structure.factors):
        own = loadings.factor == index
        if own.sum() > 1 and loadings.fixed[own].any() and factor not in stated:
            notes.append(
                f"{factor!r} has both a fixed loading and a variance fixed at 1. To let the "
                f"loading set the scale, as lavaan does by default, add '{factor} ~~ {factor}'; "
                f"to keep both, add '{factor} ~~ 1*{factor}'."
            )
    moderators = {
        name for path in structure.paths.statements if len(path.right) > 1 for name in path.right
    }
    for name, values in structure.columns.items():
        if (
            name in moderators
            and values.nunique() > 2
            and abs(values.mean()) > _REMOTE * values.std()
        ):
            notes.append(
                f"{name!r} is part of a product and lies far from zero, where the other "
                "variable's path applies, so the prior may distort that path. Centre it."
            )
    if notes:
        warnings.warn(" ".join(notes), ModgirtWarning, stacklevel=3)
