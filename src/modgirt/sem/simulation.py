"""People's answers from a structural equation model with known parameters."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, get_args

import numpy as np
import pandas as pd

from modgirt.errors import ModgirtError, listing, unknown
from modgirt.sem.derived import derive, labelled, labels
from modgirt.sem.diagram import draw_diagram
from modgirt.sem.identifiability import check_fixed_correlations
from modgirt.sem.priors import LINK_SCALE, Link
from modgirt.sem.structure import build_structure
from modgirt.sem.syntax import COVARIES_WITH, MEASURED_BY, Statement, Syntax, parse
from modgirt.simulation.result import Simulation
from modgirt.survey.frames import as_frame
from modgirt.survey.limits import MOST_ANSWERS

MOST_SIMULATED = 50_000_000


def simulate_sem(
    specification: str,
    *,
    n_people: int = 500,
    categories: int | Sequence[int] = 5,
    thresholds: tuple[float, float] = (-1.5, 1.5),
    loading: float = 1.0,
    loading_sd: float = 0.05,
    link: Link = "probit",
    covariates: Any = None,
    missing: float = 0.0,
    seed: int | None = None,
) -> Simulation:
    """Draw answers from an :class:`SEM` whose true values are written before ``*``.

    Parameters
    ----------
    specification : str
        Every path needs a value, as in ``y ~ 0.5*x``. Correlations without one are 0.
    n_people : int
        Ignored when ``covariates`` is given.
    categories : int or sequence of int
        The number of answers, coded from 1. A sequence is repeated over the items.
    thresholds : (float, float)
        The lowest and highest of each item's evenly spaced thresholds. A binary item has their
        mean. Like ``loading`` and ``loading_sd``, they are multiplied by 1.7 under the logit link.
    loading, loading_sd : float
        The normal distribution of the loadings that have no value.
    link : {"probit", "logit"}
    covariates : DataFrame, optional
        One row a person, with the observed variables that the model names.
    missing : float
        The share of answers that are blanked at random.
    seed : int, optional

    Returns
    -------
    Simulation
        ``formula`` is the model with its values set free, but for zeros and variances, and
        ``truth`` is labelled like a posterior.

    Examples
    --------
    >>> simulation = modgirt.simulate_sem("x =~ a1..a4; y =~ b1..b4; y ~ 0.75*x", seed=1)
    >>> simulation.data.shape
    (500, 8)
    >>> round(simulation.truth["path_std"].item(), 2)
    0.6
    """
    if link not in get_args(Link):
        raise unknown("link", link, get_args(Link))
    syntax = parse(specification)
    items = list(dict.fromkeys(statement.right[0] for statement in syntax.having(MEASURED_BY)))
    given = None if covariates is None else as_frame(covariates, "covariates")
    n_people = n_people if given is None else len(given)
    _check_numbers(
        n_people, len(items), np.ravel(categories), thresholds, loading, loading_sd, missing
    )
    data = pd.DataFrame(index=range(n_people)) if given is None else given.reset_index(drop=True)
    diagram = draw_diagram(syntax, [*items, *data.columns])
    if blank := [name for name in diagram.covariates if data[name].isna().any()]:
        raise ModgirtError(f"The covariates {listing(blank)} have missing values. Drop those rows.")
    weights, unit, random = np.ones(n_people), LINK_SCALE[link], np.random.default_rng(seed)
    structure = build_structure(diagram, data, weights)
    unvalued = [s.name for s in (*diagram.paths, *diagram.variances) if s.value is None]
    if unvalued:
        raise ModgirtError(f"To simulate, give {listing(unvalued)} a value, as in 'y ~ 0.5*x'.")
    truth = {name: table.fixed for name, table in structure.tables.items()}
    check_fixed_correlations(structure.correlation_matrix(truth["correlation"]))
    free = unit * random.normal(loading, loading_sd, structure.loadings.n_free)
    truth["loading"] = structure.loadings.filled(free)
    derived = derive(structure, link, weights, {name: v[None] for name, v in truth.items()})
    truth |= {name: values[0] for name, values in derived.items() if values.size}

    root = np.linalg.cholesky(structure.correlation_matrix(truth["correlation"]))
    residual = random.standard_normal((n_people, structure.n_factors)) @ root.T
    residual *= structure.residual_sd(truth["log_variance"])
    truth["score"] = np.column_stack(structure.propagate(truth["path"], list(residual.T)))
    noise = random.normal if link == "probit" else random.logistic
    latent = noise(truth["score"] @ structure.loading_matrix(truth["loading"]).T)
    sizes = dict(zip(items, np.resize(categories, len(items)), strict=True))
    cuts = [
        unit * (np.linspace(*thresholds, size - 1) if size > 2 else np.mean([thresholds], axis=1))
        for size in sizes.values()
    ]
    truth["threshold"] = np.concatenate(cuts)
    answers = pd.DataFrame(
        {item: np.searchsorted(cuts[q], latent[:, q]) + 1 for q, item in enumerate(items)}
    )
    if missing:
        answers = answers.mask(random.random(answers.shape) < missing)
    scales = {item: list(range(1, size + 1)) for item, size in sizes.items()}
    return Simulation(
        _released(syntax),
        pd.concat([data.drop(columns=items, errors="ignore"), answers], axis=1),
        {"link": link, "codebook": {item: {"answers": scale} for item, scale in scales.items()}},
        labelled(truth, labels(structure, scales, np.arange(n_people)), ()),
        family="SEM",
    )


def _check_numbers(
    n_people: int,
    n_items: int,
    categories: np.ndarray,
    thresholds: tuple[float, float],
    loading: float,
    loading_sd: float,
    missing: float,
) -> None:
    rules = {
        f"n_people must be a whole number from 2 up, for at most {MOST_SIMULATED:,} answers": (
            isinstance(n_people, Integral) and 2 <= n_people <= MOST_SIMULATED // max(n_items, 1)
        ),
        f"categories must be whole numbers from 2 to {MOST_ANSWERS}": (
            categories.dtype.kind == "i" and np.isin(categories, range(2, MOST_ANSWERS + 1)).all()
        ),
        "thresholds must be the lowest and the highest, in that order": (
            np.shape(thresholds) == (2,) and -np.inf < thresholds[0] < thresholds[1] < np.inf
        ),
        "loading must be finite, and loading_sd at least 0": (
            np.isfinite(loading) and 0 <= loading_sd < np.inf
        ),
        "missing must be a share from 0 to under 1": 0 <= missing < 1,
    }
    for rule, kept in rules.items():
        if not kept:
            raise ModgirtError(f"To simulate an SEM, {rule}.")


def _released(syntax: Syntax) -> str:
    """The model to fit. A single item keeps its loading, which nothing else could settle."""
    factors = [statement.left for statement in syntax.having(MEASURED_BY)]

    def stays(statement: Statement) -> bool:
        if statement.operator == MEASURED_BY:
            return factors.count(statement.left) == 1 or statement.value == 0
        return statement.operator == COVARIES_WITH and (
            statement.value == 0 or statement.right == (statement.left,)
        )

    lines: dict[str, list[str]] = {}
    for statement in syntax.statements:
        text = (statement if stays(statement) else replace(statement, value=None)).text
        head, _, term = text.partition("~ ")
        lines.setdefault(head, []).append(term)
    defined = [f"{name} := {expression}" for name, expression in syntax.definitions.items()]
    return "\n".join([*(f"{head}~ {' + '.join(terms)}" for head, terms in lines.items()), *defined])
