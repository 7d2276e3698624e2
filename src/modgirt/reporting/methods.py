"""A methods paragraph, written from what a fit records about itself."""

from collections.abc import Iterable, Iterator
from typing import Any

import xarray as xr

from modgirt.plot.selection import level_names
from modgirt.plot.style import percent
from modgirt.record import metadata
from modgirt.results.diagnosis import Diagnosis

Record = dict[str, Any]


def methods_paragraph(idata: xr.DataTree, diagnosis: Diagnosis, ci_prob: float) -> str:
    """The data, model, identification and sampling, in sentences that an author can adapt."""
    record, posterior = metadata(idata), idata["posterior"].to_dataset()
    if record["kind"] == "sem":
        sentences = [*_structural_model(record, posterior)]
    else:
        sentences = [*_group_model(record, posterior), *_extensions(record), *_frame(record)]
    sentences += _sampling(record, posterior, diagnosis)
    sentences.append(f"We report posterior means and {percent(ci_prob)} equal-tailed intervals.")
    return " ".join(sentences)


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _and(names: Iterable[object]) -> str:
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last


def _group_model(record: Record, posterior: xr.Dataset) -> Iterator[str]:
    sizes, account, options = posterior.sizes, record["account"], record["options"]
    yield (
        f"We scaled {_count(sizes['item'], 'item')} on {_count(sizes['dimension'], 'dimension')} "
        "with the MODGIRT model of Berwick and Caughey, an ordinal probit item response model "
        "of groups' mean opinions."
    )
    whom = "the public as a whole"
    if sizes["group"] > 1:
        whom = f"{_count(sizes['group'], 'group')}, defined by {_and(record['coordinates'])}"
    if "period" in sizes:
        periods = level_names(posterior["period"].values)
        unsurveyed = int(posterior["interpolated"].sum())
        whom += f", in {_count(len(periods), 'period')} from {periods[0]} to {periods[-1]}"
        whom += f" ({unsurveyed} without a survey, and so interpolated)" * bool(unsurveyed)
    yield f"Ideal points were estimated for {whom}."
    if account:
        people = f" from {account['people']:,} people" if account["people"] else ""
        yield f"The data are {account['raw_n']:,.0f} answers{people}."
        if account["weights"]:
            yield (
                "Survey weights set each cell's shares, and Kish's effective sample size set its "
                f"count ({account['effective_n']:,.0f} in all)."
            )
    if options["hierarchical"]:
        steps = ", with autoregressive residuals and a common trend" * ("period" in sizes)
        effects = " that change over time" * options["evolving"]
        toward = f"the effects{effects} of their predictors" if options["predictors"] else "a mean"
        yield f"Group means were partially pooled toward {toward}{steps}."
    elif "period" in sizes:
        yield "Each ideal point follows a Gaussian random walk."


def _extensions(record: Record) -> Iterator[str]:
    options = record["options"]
    if options["overdispersion"]:
        yield "Counts are Dirichlet-multinomial, which allows for noise beyond sampling error."
    else:
        yield "Counts are multinomial."
    if options["layered"]:
        yield (
            "Because people answer several items, each sample's mean may depart from its group's, "
            "with a covariance estimated from people's answers."
        )
    else:
        yield "Answers to different items are treated as independent."
    if options["item_bias"]:
        yield f"Items may differ in location and scale by {_and(options['item_bias'])}."
    if options["item_drift"]:
        yield "Each item's location may drift over time."
    if options["spread"]:
        yield f"The spread of opinion within groups may differ by {_and(options['spread'])}."
    if options["cell_noise"]:
        yield "Each cell has a shift and a scale of its own, from Student's t distributions."


def _frame(record: Record) -> Iterator[str]:
    frame = record["identification"]
    if frame["reference"]:
        yield "Each draw was aligned to an earlier fit, whose origin, unit and axes it keeps."
        return
    over = {"pooled": "all surveyed groups and periods", "first": "the first period's groups"}
    where = over.get(str(frame["standardize"]), f"the groups in {frame['standardize']}")
    if not record["columns"].get("period"):
        where = "the surveyed groups"
    yield f"In each draw, ideal points have mean zero and unit variance over {where}."
    if record["options"]["confirmatory"]:
        yield "The axes were fixed by constraints on the loadings during estimation, not rotated."
    elif len(record["dimensions"]) > 1:
        kind = "oblique" if frame["oblique"] else "orthogonal"
        kaiser = ", with Kaiser normalisation" * bool(frame.get("kaiser"))
        rotation = f"an {kind} {frame['rotation']} rotation{kaiser}"
        if frame["align"] == "rsp":
            yield (
                f"Each draw was given {rotation}, and draws were then matched in sign and order "
                "(the RSP algorithm of Papastamoulis and Ntzoufras)."
            )
        else:
            yield (
                f"The mean loadings were given {rotation}, and each draw was turned toward them, "
                "so intervals take the axes as given."
            )
    if frame["anchors"]:
        yield f"Anchor items set the direction of {_and(frame['anchors'])}."


def _structural_model(record: Record, posterior: xr.Dataset) -> Iterator[str]:
    sizes = posterior.sizes
    items = len(set(posterior["indicator_item"].values))
    people = f" of {sizes['person']:,} people" if "person" in sizes else ""
    yield (
        f"We fitted a Bayesian structural equation model with {_count(sizes['factor'], 'factor')}, "
        f"measured by the answers{people} to {_count(items, 'item')} through an ordinal "
        f"{record['link']} link."
    )
    if "path" in posterior:
        terms = [str(term) for term in posterior["term"].values]
        products = [term for term in terms if ":" in term]
        among = f", including the products {_and(products)}" if products else ""
        yield f"It has {_count(len(terms), 'structural path')}{among}."
    yield "Exogenous factors have unit variance, and the others unit residual variance."


def _sampling(record: Record, posterior: xr.Dataset, diagnosis: Diagnosis) -> Iterator[str]:
    run, sizes = record["run"], posterior.sizes
    software = f"modgirt {record['versions']['modgirt']}"
    if diagnosis.converged is None:
        yield (
            f"With {software} we took {sizes['chain'] * sizes['draw']:,} draws from a normal "
            "approximation to the posterior, not from Markov chains; its intervals may be too "
            "narrow."
        )
        return
    yield (
        f"With {software} we ran the No-U-Turn Sampler ({run['sampler']}) in "
        f"{_count(sizes['chain'], 'chain')}, keeping {_count(sizes['draw'], 'draw')} from each "
        f"after {run['tune']:,} of warm-up."
    )
    yield (
        f"The {verdict(diagnosis)}"
        if diagnosis.converged
        else (f"The chains had not converged: the {verdict(diagnosis)}")
    )


def verdict(diagnosis: Diagnosis) -> str:
    """The numbers on which convergence is judged, as the end of a sentence."""
    return (
        f"largest R-hat was {diagnosis.max_rhat:.3f}, the smallest bulk effective sample size "
        f"was {diagnosis.min_ess:,.0f}, and {_count(diagnosis.divergences, 'draw')} diverged."
    )
