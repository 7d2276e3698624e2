"""What printing an SEM shows."""

from dataclasses import asdict
from textwrap import fill

from modgirt.errors import listing
from modgirt.sem.specification import Specification


def describe(specification: Specification) -> str:
    """The model's size, its data, every free correlation, and its priors."""
    structure, account = specification.structure, specification.account
    dropped = "".join(f"; {n:,} left out for {why}" for why, n in account["dropped"].items())
    lines = {
        "People": f"{account['rows_used']:,} of {account['rows_read']:,} rows, effective n "
        f"{account['effective_n']:,.0f}{dropped}",
        "Answers": f"{account['answers']:,} to {len(specification.people.items)} items",
    }
    for factor in structure.factors:
        items = [s.right[0] for s in structure.loadings.statements if s.left == factor]
        lines[f"{factor} =~"] = listing(items, most=6)
    lines["Paths"] = ", ".join(s.text for s in structure.paths.statements)
    lines["Variances"] = ", ".join(s.text for s in structure.diagram.variances)
    lines["Correlations"] = ", ".join(s.text for s in structure.correlations.statements)
    priors = asdict(specification.priors)
    for unused in ["loading"] if specification.hierarchical else ["loading_mean", "loading_sd"]:
        del priors[unused]
    lines["Priors"] = ", ".join(f"{name}={value:g}" for name, value in priors.items())
    lines["Notes"] = " ".join(account["notes"])
    body = (
        fill(text, 100, initial_indent=f"  {name:13} ", subsequent_indent=" " * 16)
        for name, text in lines.items()
        if text
    )
    return "\n".join([f"Structural equation model, {specification.link} link", *body])
