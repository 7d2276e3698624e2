"""The report on a survey that a printed model starts with."""

import textwrap
from collections import Counter

import numpy as np

from modgirt.errors import listing
from modgirt.survey.linkage import find_linkage
from modgirt.survey.periods import describe_rule
from modgirt.survey.table import Survey

_SHAPES = {
    "wide": "one row a person",
    "long": "one row an answer",
    "counts": "counts by category",
    "successes": "successes of n",
    "percent": "percent of n",
}


def describe(survey: Survey) -> str:
    """What the survey holds, what was dropped on the way, and how it is linked."""
    lines = [
        ("Formula", survey.formula.text),
        ("Items", _items(survey)),
        ("Groups", _groups(survey)),
        ("Periods", _periods(survey)),
        ("Cells", _cells(survey)),
        *(_account(survey) if survey.account else []),
        ("Linkage", find_linkage(survey).describe()),
        *(("Note", note) for note in survey.account.get("notes", [])),
    ]
    return "\n".join(
        textwrap.fill(text, 100, initial_indent=f"{title + ':':<10}", subsequent_indent=" " * 10)
        for title, text in lines
    )


def _items(survey: Survey) -> str:
    sizes = sorted(Counter(survey.n_answers.tolist()).items())
    kinds = ", ".join(f"{n} with {size} answers" for size, n in sizes)
    return f"{len(survey.items)} ({kinds}): {listing((item.name for item in survey.items), 6)}"


def _groups(survey: Survey) -> str:
    groups = survey.groups
    levels = ", ".join(f"{name} ({groups[name].nunique()})" for name in groups.columns)
    text = f"{len(groups):,}" + f", by {levels}" * bool(levels)
    unsampled = groups.index[~survey.surveyed.any(axis=0)]
    if len(unsampled):
        text += f"; {len(unsampled):,} not in the sample: {listing(unsampled, 4)}"
    return text


def _periods(survey: Survey) -> str:
    if survey.periods is None:
        return "none (a static model)"
    names = survey.periods.astype(str)
    text = f"{len(names)}, from {names[0]} to {names[-1]}, {describe_rule(survey.period_rule)}"
    unsurveyed = names[~survey.surveyed.any(axis=1)]
    if len(unsurveyed):
        text += f"; {len(unsurveyed)} unsurveyed and interpolated: {listing(unsurveyed, 6)}"
    return text


def _cells(survey: Survey) -> str:
    return (
        f"{len(survey.counts):,}, in {survey.surveyed.sum():,} of {survey.surveyed.size:,} "
        f"group-periods; median effective n {np.median(survey.counts.sum(axis=1)):,.1f}. Polls of "
        "one item in one group and period are pooled by adding their counts."
    )


def _account(survey: Survey) -> list[tuple[str, str]]:
    account = survey.account
    shapes = "; ".join(_SHAPES[shape] for shape in account["shapes"])
    rows = f"{account['rows_used']:,} used of {account['rows_read']:,} ({shapes})"
    if account["dropped"]:
        rows += "; dropped: " + ", ".join(f"{n:,} with {r}" for r, n in account["dropped"].items())
    answers = f"raw n {account['raw_n']:,.0f}, effective n {account['effective_n']:,.0f}"
    if account["weights"]:
        answers += f" (Kish, by {listing(dict.fromkeys(account['weights']))})"
    if missing := account["missing_codes"]:
        answers += (
            f"; {sum(missing.values()):,} with missing codes dropped, from {listing(missing, 6)}"
        )
    people = []
    if account["people"] is not None:
        several = "some answer several items" if survey.pairs else "none answers two items"
        people.append(f"{account['people']:,}; {several}.")
    if account["unidentified"]:
        people.append(
            "Rows are treated as independent: give respondent= if people answer several items."
        )
    if not {"wide", "long"}.issuperset(account["shapes"]):
        people.append("Counts are taken as given, and treated as independent.")
    return [("Rows", rows), ("Answers", answers), ("People", " ".join(people))]
