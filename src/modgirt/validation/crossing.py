"""Cross-validate one model, or compare several on the same folds."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.constraints import resolve
from modgirt.errors import ModgirtError
from modgirt.fitting import fit
from modgirt.identification.identify import identify
from modgirt.specification import Specification
from modgirt.survey.table import Survey
from modgirt.validation import running
from modgirt.validation.folds import Scheme, held_out
from modgirt.validation.scores import clustered_mean, score_cells

if TYPE_CHECKING:
    from modgirt.model import Model

REFERENCE = "group-and-item mean"


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """Held-out scores.

    Attributes
    ----------
    table
        A row for each model, best log score first, and one for the group-and-item mean. ``mae``
        is the mean absolute error of the shares at or above each answer but the lowest,
        ``log_score`` the mean log predictive probability of a cell's counts, and ``coverage``
        that of the shares' predictive intervals. ``mae_diff`` and ``log_score_diff`` are paired
        differences from the first row. Standard errors are clustered by group-period.
    cells
        The scores of every held-out cell under every model.
    fits
        The convergence of every fit.
    ci_prob
        The probability of the predictive intervals.

    Examples
    --------
    >>> print(modgirt.cross_validate(model).table)  # doctest: +SKIP
    """

    table: pd.DataFrame
    cells: pd.DataFrame
    fits: pd.DataFrame
    ci_prob: float

    def __repr__(self) -> str:
        n_cells = len(self.cells) // self.cells["model"].nunique()
        head = (
            f"{n_cells:,} cells held out in {self.fits['fold'].nunique()} fold(s); "
            f"coverage of {100 * self.ci_prob:g}% intervals"
        )
        if self.fits["converged"].isna().any():
            head += "; approximate fits"
        elif failed := (~self.fits["converged"].astype(bool)).sum():
            head += f"; {failed} of {len(self.fits)} fits did not converge"
        return f"{head}\n{self.table.to_string(float_format='{:.4f}'.format, na_rep='')}"


def cross_validate(
    model: "Model",
    *,
    folds: Scheme | pd.DataFrame = "cell",
    k: int | None = None,
    ci_prob: float = 0.8,
    fit_options: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    seed: int | None = None,
) -> CrossValidation:
    """Refit a model without each fold of cells, and score its predictions of them.

    Everything is estimated again in each fold, the pilot fit and the within-group correlations
    included.

    Parameters
    ----------
    model
        A :class:`Model`, not a fit.
    folds
        ``"cell"`` holds out random cells, ``"group_period"`` all of a group's cells in a period,
        and ``"last_periods"`` the end of the series. Or a DataFrame with a column ``fold`` and
        any of the item, period and grouping columns; cells that it leaves out are never held out.
    k
        The number of folds (10), or of last surveyed periods (1).
    ci_prob
        The probability of the predictive intervals whose coverage is reported.
    fit_options
        Arguments of ``Model.fit``, such as ``{"draws": 500}`` or ``{"method": "approximate"}``.
    executor
        Any ``concurrent.futures`` executor. Each fold is one job, on one core unless
        ``fit_options`` says otherwise.
    seed
        Makes the folds and the fits repeatable, whatever the executor.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> model = modgirt.simulate(groups=12, items=6, seed=1).model()
    >>> result = modgirt.cross_validate(model, k=2, fit_options={"method": "approximate"}, seed=1)
    >>> result.table.index.tolist()
    ['model', 'group-and-item mean']
    """
    specifications = {"model": _specification(model)}
    return _run(specifications, folds, k, ci_prob, fit_options, executor, seed)


def compare(
    models: "Mapping[str, Model] | Model",
    *,
    n_dims: Sequence[int] | None = None,
    folds: Scheme | pd.DataFrame = "cell",
    k: int | None = None,
    ci_prob: float = 0.8,
    fit_options: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
    seed: int | None = None,
) -> CrossValidation:
    """Cross-validate several models of the same cells on the same folds.

    Prefer the simplest model whose ``log_score_diff`` is within about two standard errors of zero.

    Parameters
    ----------
    models
        Models by name, or one model to try with each of ``n_dims``.
    n_dims
        The numbers of dimensions to try, such as ``(1, 2, 3)``.
    folds, k, ci_prob, fit_options, executor, seed
        As in :func:`cross_validate`.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> model = modgirt.simulate(groups=20, items=10, n_dims=2, group_size=4000, seed=1).model()
    >>> quick = {"method": "approximate"}
    >>> modgirt.compare(model, n_dims=(1, 2), k=2, fit_options=quick, seed=1).table.index[0]
    '2 dimensions'
    """
    if isinstance(models, Mapping) and n_dims is None:
        specifications = {str(name): _specification(model) for name, model in models.items()}
    elif not isinstance(models, Mapping) and n_dims is not None:
        specifications = _by_dimensions(_specification(models), n_dims)
    else:
        raise ModgirtError(
            "Give either models by name, as in compare({'plain': a, 'bias': b}), or one model "
            "and its dimensions, as in compare(model, n_dims=(1, 2, 3))."
        )
    if len(specifications) < 2 or REFERENCE in specifications:
        raise ModgirtError(
            f"compare needs two or more models, none named {REFERENCE!r}. "
            "For one model, use cross_validate."
        )
    (first, base), *others = specifications.items()
    for name, spec in others:
        if not _same_cells(base.survey, spec.survey):
            raise ModgirtError(
                f"The models {first!r} and {name!r} have different cells or counts, so their "
                "scores cannot be compared. Give them the same data, grouping variables, periods, "
                "weights and codebook."
            )
    return _run(specifications, folds, k, ci_prob, fit_options, executor, seed)


def _specification(model: Any) -> Specification:
    specification = getattr(model, "specification", None)
    if not isinstance(specification, Specification):
        raise ModgirtError(
            f"Cross-validation refits a modgirt.Model, and was given a {type(model).__name__}. "
            "Pass the model, not its fit."
        )
    return specification


def _by_dimensions(spec: Specification, n_dims: Sequence[int]) -> dict[str, Specification]:
    if spec.constraints is not None:
        raise ModgirtError(
            "zeros= and signs= fix a model's dimensions. Leave them out, or compare models by name."
        )
    return {
        f"{n} dimension{'s' * (n != 1)}": replace(
            spec, dimensions=resolve(spec.survey, n, None, None)[0]
        )
        for n in np.atleast_1d(n_dims).tolist()
    }


def _same_cells(one: Survey, other: Survey) -> bool:
    return (
        one.counts.shape == other.counts.shape
        and np.allclose(one.counts, other.counts)
        and _cell_labels(one).equals(_cell_labels(other))
    )


def _cell_labels(survey: Survey) -> pd.DataFrame:
    labels = {
        "item": np.array([item.name for item in survey.items])[survey.cell_item],
        "group": survey.groups.index[survey.cell_group],
    }
    if survey.periods is not None:
        labels["period"] = survey.periods[survey.cell_period]
    return pd.DataFrame(labels)


def _run(
    specifications: Mapping[str, Specification],
    folds: Scheme | pd.DataFrame,
    k: int | None,
    ci_prob: float,
    fit_options: Mapping[str, Any] | None,
    executor: Executor | None,
    seed: int | None,
) -> CrossValidation:
    running.check_probability(ci_prob)
    options = running.fit_settings(fit_options, executor)
    survey = next(iter(specifications.values())).survey
    fold_seed, fit_seed = running.seeds(seed, 2)
    held = held_out(survey, folds, k, fold_seed)
    seeds = dict(zip(held, running.seeds(fit_seed, len(held)), strict=True))
    names = [(name, fold) for name in specifications for fold in held]
    jobs = [(specifications[name], held[f], ci_prob, options, seeds[f]) for name, f in names]

    labels, cells, fits = _cell_labels(survey), [], []
    for (name, fold), (scores, verdict) in zip(
        names, running.run_all(_score_fold, jobs, executor), strict=True
    ):
        cells.append(labels.loc[scores.index].assign(model=name, fold=fold).join(scores))
        fits.append({"model": name, "fold": fold, **verdict})
    running.warn_of_unconverged({f"{f['model']}, fold {f['fold']}": f["converged"] for f in fits})
    scored = pd.concat(cells, ignore_index=True)
    return CrossValidation(_table(scored), scored, pd.DataFrame(fits), ci_prob)


def _score_fold(
    spec: Specification, held: NDArray[np.intp], ci_prob: float, options: dict[str, Any], seed: int
) -> tuple[pd.DataFrame, dict[str, Any]]:
    keep = np.ones(len(spec.survey.counts), dtype=bool)
    keep[held] = False
    training = replace(spec, survey=spec.survey.subset(keep))
    idata = identify(fit(training, seed=seed, identify=False, **options))
    scores = score_cells(idata, spec, held, ci_prob, np.random.default_rng(seed))
    return scores, running.verdict(idata)


def _table(cells: pd.DataFrame) -> pd.DataFrame:
    order = cells.groupby("model")["log_score"].mean().sort_values(ascending=False).index
    scores = {name: cells[cells["model"] == name].reset_index(drop=True) for name in order}
    best = scores[order[0]]
    scores[REFERENCE] = best.assign(mae=best["reference_mae"], log_score=np.nan, coverage=np.nan)
    cluster = best.groupby(best.columns.intersection(["group", "period"]).tolist()).ngroup()
    rows: dict[str, dict[str, float]] = {}
    for name, own in scores.items():
        columns = {score: own[score] for score in ("mae", "log_score", "coverage")}
        columns |= {f"{score}_diff": own[score] - best[score] for score in ("mae", "log_score")}
        rows[name] = {}
        for score, values in columns.items():
            # Shares count equally in the error and the coverage, and cells in the log score.
            weights = best["cuts"] ** (not score.startswith("log"))
            rows[name][score], rows[name][f"{score}_se"] = clustered_mean(values, weights, cluster)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
