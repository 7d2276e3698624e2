"""What the report of a fit holds, section by section."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from modgirt import plot
from modgirt.errors import ModgirtError
from modgirt.plot.style import MOST_ROWS, percent
from modgirt.record import identified_draws, metadata
from modgirt.reporting import markup
from modgirt.reporting.methods import methods_paragraph, verdict
from modgirt.results.diagnosis import Diagnosis, diagnose
from modgirt.results.files import PathLike, replacing
from modgirt.results.summary import summary

MOST_CURVES = 9
_OPTION_TABLES = {
    "concentration": "Concentration of cells (larger is nearer to multinomial)",
    "innovation_cov": "Covariance of the steps between periods",
    "coefficient": "Effects of predictors",
    "effect_sd": "Standard deviations of pooled effects",
    "lag": "Lag of the residuals",
    "trend_sd": "Standard deviation of the common trend's steps",
    "item_shift_sd": "Standard deviations of item shifts",
    "item_scale_sd": "Standard deviations of items' log scales",
    "item_drift_sd": "Standard deviation of the steps of item drift",
    "log_spread": "Log spread of opinion",
    "cell_shift_sd": "Scale of cells' own shifts",
    "cell_scale_sd": "Scale of cells' own log scales",
}
_SEM_TABLES = {
    "path": "Paths",
    "path_std": "Standardised paths",
    "defined": "Defined parameters",
    "correlation": "Correlations",
    "r_squared": "Variance explained",
    "log_variance": "Effects on log variances",
    "loading": "Loadings",
    "threshold": "Thresholds",
}


def report(
    idata: xr.DataTree, path: PathLike, *, title: str | None = None, ci_prob: float = 0.9
) -> Path:
    """Write one HTML page with a fit's data, diagnostics, figures and a methods paragraph.

    The page holds its own figures and style, has no scripts, and needs no network.

    Parameters
    ----------
    idata
        An identified fit of :class:`Model`, or a fit of :class:`SEM`.
    path
        The file to write, ending in ``.html``. It appears whole or not at all.
    title
        The page's heading.
    ci_prob
        The probability in each equal-tailed interval.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> simulation = modgirt.simulate(groups=8, items=4, seed=1)
    >>> idata = simulation.model().fit(method="approximate", seed=1)
    >>> modgirt.report(idata, "report.html", title="A first look").name
    'report.html'
    """
    identified_draws(idata)
    record, file = metadata(idata), Path(path).expanduser()
    # A slip of the fingers must not put a page in place of the saved fit.
    if file.suffix.lower() not in (".html", ".htm"):
        raise ModgirtError(f"A report is a web page, so end its name in .html, not {file.name!r}.")
    with replacing(file) as temporary:
        diagnosis, sem = diagnose(idata), record["kind"] == "sem"
        opening = [
            markup.code(record["specification" if sem else "formula"] or ""),
            _box(diagnosis),
        ]
        sections = {
            "Results": _sem_results(idata, ci_prob) if sem else _results(idata, ci_prob),
            "Diagnostics": _diagnostics(idata, diagnosis, ci_prob),
            "Data": _data(idata),
            "Methods": _methods(idata, diagnosis, ci_prob),
        }
        heading = str(title or ("Structural equation model" if sem else "MODGIRT model"))
        temporary.write_text(markup.page(heading, opening, sections), encoding="utf-8")
    return file


def _box(diagnosis: Diagnosis) -> str:
    if diagnosis.converged is None:
        text = "This fit is an approximation, for exploring. Its intervals may be too narrow."
    elif not diagnosis.converged:
        text = f"This fit has not converged, so do not report it. The {verdict(diagnosis)}"
    else:
        text = f"The chains converged. The {verdict(diagnosis)}"
        text += " Read the advice under Diagnostics." * bool(diagnosis.advice)
    return markup.paragraph(text, "caution" if diagnosis.advice else "good")


def _figure(caption: str, draw: Callable[..., object], rows: int = 0) -> str:
    """Draw on a Figure of our own, so that no window opens and pyplot holds nothing."""
    if rows > MOST_ROWS:
        return markup.paragraph(f"Left out, at {rows:,} rows: {caption}", "note")
    figure = Figure()
    draw(ax=figure)
    return markup.picture(figure, caption)


def _results(idata: xr.DataTree, ci_prob: float) -> Iterator[str]:
    posterior, record = identified_draws(idata), metadata(idata)
    n_items, n_groups, n_dims = (posterior.sizes[dim] for dim in ("item", "group", "dimension"))
    yield _figure(
        "Loadings: how far an item's answers move, in probit units, for one unit of a dimension.",
        lambda ax: plot.loadings(idata, ci_prob=ci_prob, ax=ax),
        n_items,
    )
    if len(set(posterior["item_domain"].values) - {""}) > 1:
        yield _figure("Mean loadings by domain.", lambda ax: plot.loadings_by_domain(idata, ax=ax))
    if "period" in posterior.dims:
        yield _figure(
            "Ideal points over time. Hollow points are interpolated, not surveyed.",
            lambda ax: plot.trends(idata, ci_prob=ci_prob, ax=ax),
        )
    elif n_dims == 1 or n_groups <= 60:
        yield _figure(
            "Ideal points. Hollow points are groups that were not surveyed.",
            lambda ax: plot.ideal_points(idata, ci_prob=ci_prob, ax=ax),
            n_groups,
        )
    if n_dims > 1 and n_groups > 1:
        yield _figure(
            "Groups on the first two dimensions. Hollow points were not surveyed then.",
            lambda ax: plot.groups(idata, ci_prob=ci_prob, ax=ax),
        )
    if len(record["coordinates"]) > 1:
        levels = sum(len(set(posterior[name].values)) for name in record["coordinates"].values())
        yield _figure(
            "Unweighted mean differences from a baseline (hollow square), holding nothing fixed.",
            lambda ax: plot.predictors(idata, by=[*record["coordinates"]], ci_prob=ci_prob, ax=ax),
            levels,
        )
    strength = (posterior["loading"].mean(["chain", "draw"]) ** 2).sum("dimension").to_series()
    strongest = list(strength.nlargest(MOST_CURVES).index)
    yield _figure(
        f"Response curves, the strongest item first ({len(strongest)} of {n_items} shown).",
        lambda ax: plot.item_curves(idata, items=strongest, ci_prob=ci_prob, ax=ax),
    )
    tables = {"loading": "Loadings", "cutpoint": "Cutpoints", "ideal_point": "Ideal points"}
    if n_dims > 1 and record["identification"]["oblique"]:
        tables["correlation"] = "Correlations between dimensions"
    if "item_shift" in posterior:
        tables["item_bias"] = "Item bias, the clearest first"
    tables |= {name: caption for name, caption in _OPTION_TABLES.items() if name in posterior}
    yield from _tables(idata, tables, ci_prob)


def _sem_results(idata: xr.DataTree, ci_prob: float) -> Iterator[str]:
    posterior = identified_draws(idata)
    if "path" in posterior:
        yield _figure("Standardised paths.", partial(plot.paths, idata, ci_prob=ci_prob))
        for term in [str(term) for term in posterior["term"].values if ":" in term]:
            draw = partial(plot.interaction, idata, term, ci_prob=ci_prob)
            yield _figure(f"The interaction {term}.", draw)
    yield _figure(
        "Standardised loadings.",
        lambda ax: plot.loadings(idata, ci_prob=ci_prob, ax=ax),
        posterior.sizes["indicator"],
    )
    yield from _tables(idata, {n: c for n, c in _SEM_TABLES.items() if n in posterior}, ci_prob)


def _tables(idata: xr.DataTree, captions: dict[str, str], ci_prob: float) -> Iterator[str]:
    yield markup.paragraph(
        f"In the tables, lower and upper bound a {percent(ci_prob)} equal-tailed interval. "
        "modgirt.summary gives each of them in full.",
        "note",
    )
    # These columns repeat what the first says.
    repeated = ["cut_item", "cut_answer", "indicator_item", "indicator_factor", "approximate"]
    for name, caption in captions.items():
        frame = summary(idata, name, ci_prob=ci_prob).drop(columns=repeated, errors="ignore")
        if name == "loading":
            frame = frame.drop(columns="discrimination", errors="ignore")
        yield markup.table(frame, caption, shown=name in ("path", "path_std"))


def _diagnostics(idata: xr.DataTree, diagnosis: Diagnosis, ci_prob: float) -> Iterator[str]:
    yield markup.bullets(diagnosis.advice) or markup.paragraph("The checks found no fault.")
    yield from (markup.paragraph(note, "note") for note in diagnosis.notes)
    yield markup.table(diagnosis.convergence.reset_index(), "Convergence", shown=True)
    yield markup.table(diagnosis.chains, "Chains")
    yield markup.table(diagnosis.dimensions, "Dimensions")
    if not diagnosis.items.empty:
        worst_first = diagnosis.items.sort_values("ratio", ascending=False)
        yield markup.table(worst_first, "Item fit, the worst first")
        yield _figure(
            "Each answer's share in each cell, observed and in surveys drawn from the fit.",
            lambda ax: plot.predictive_check(idata, ci_prob=ci_prob, ax=ax),
        )


def _data(idata: xr.DataTree) -> Iterator[str]:
    record, sizes = metadata(idata), idata["posterior"].sizes
    account = record.get("account") or {}
    yield markup.facts(
        {
            "Rows read": account.get("rows_read"),
            "Rows used": account.get("rows_used"),
            "Rows dropped": account.get("dropped"),
            "Missing codes dropped": account.get("missing_codes") or None,
            "People": account.get("people"),
            "Answers": account.get("raw_n"),
            "Effective answers": account.get("effective_n"),
            "Weights": account.get("weights"),
            **{f"{dim.title()}s": sizes.get(dim) for dim in ("item", "group", "period", "factor")},
        }
    )
    yield markup.bullets(account.get("notes", []))
    if record["kind"] == "modgirt":
        yield _figure(
            "The number of answers to each item. Blank means not asked.",
            lambda ax: plot.coverage(idata, ax=ax),
            sizes["item"],
        )
        items = pd.DataFrame(record["items"]).dropna(axis="columns", how="all")
        items["answers"] = items.pop("answer_labels").map(" < ".join)
        yield markup.table(items, "Items, with their answers from lowest to highest")


def _methods(idata: xr.DataTree, diagnosis: Diagnosis, ci_prob: float) -> Iterator[str]:
    record = metadata(idata)
    yield markup.paragraph(methods_paragraph(idata, diagnosis, ci_prob))
    yield markup.facts(
        {
            "Seed": str(record["run"].get("seed")),
            "Prior constants": record.get("priors"),
            "Versions": record["versions"],
        }
    )
