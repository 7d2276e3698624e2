"""Three policy domains stacked, in three dimensions, with item bias by country."""

from pathlib import Path
from time import perf_counter

import harness
import pandas as pd

import modgirt
from modgirt.results.convergence import convergence

DOMAINS = ("gayrights", "immigration", "redistribution")
SHOWN = ("Germany", "Poland", "Spain", "Sweden")


def stacked_domains():
    """The counts, with items named by domain."""
    tables = [harness.read(f"policy/{name}_counts.csv.gz").assign(domain=name) for name in DOMAINS]
    counts = pd.concat(tables, ignore_index=True)
    counts["item"] = counts["domain"] + "_" + counts["item"]
    nameless = counts["country"].str.fullmatch(r"NA|\d+")
    print(f"{nameless.sum()} rows are left out, whose country is 'NA' or a number.\n")
    return counts[~nameless]


def write(idata, folder):
    """The fit, and figures in the manner of the paper's 4 and 6."""
    folder.mkdir(parents=True, exist_ok=True)
    modgirt.save(idata, folder / "policy.nc")
    modgirt.plot.loadings_by_domain(idata)[0].figure.savefig(folder / "policy_loadings.png")
    countries = [name for name in SHOWN if name in idata["posterior"]["country"]]
    axes = modgirt.plot.trends(idata, select={"country": countries})
    axes[0].figure.savefig(folder / "policy_trends.png")


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--periods", type=int, help="pool this many years (default: none)")
    parser.add_argument("--thin", type=int, default=1, help="keep one draw in this many")
    parser.add_argument("--no-item-bias", dest="item_bias", action="store_false")
    parser.add_argument("--output", type=Path, help="a folder for the fit and its figures")
    arguments = parser.parse_args()
    counts = stacked_domains()
    if arguments.smoke:
        counts = counts[counts["country"].between("S", "T") & counts["year"].between(2008, 2010)]

    began = perf_counter()
    model = modgirt.Model(
        "item ~ country | year",
        counts,
        response="r",
        counts="n",
        codebook=counts[["item", "domain"]].drop_duplicates(),
        periods=arguments.periods,
        n_dims=3,
        item_bias="country" if arguments.item_bias else None,
    )
    options = harness.fit_options(arguments) | {"progressbar": not arguments.smoke}
    idata = model.fit(cores=arguments.cores, seed=arguments.seed, thin=arguments.thin, **options)
    minutes, survey = (perf_counter() - began) / 60, model.specification.survey
    row = {
        "Countries": len(survey.groups),
        "Periods": survey.n_periods,
        "Items": len(survey.items),
        "Cells": f"{len(survey.counts):,}",
        "Draws": f"{idata['posterior'].sizes['chain']} x {idata['posterior'].sizes['draw']:,}",
        "Minutes": f"{minutes:.1f}",
        "Peak memory (GB)": f"{harness.peak_gigabytes():.1f}",
        "Fit": harness.verdict(convergence(idata)),
    }
    harness.show([row], arguments)
    squares = (idata["posterior"]["loading"] ** 2).mean(["chain", "draw"]).to_pandas()
    by_domain = squares.groupby(lambda item: item.partition("_")[0]).sum().round(1)
    print(f"\nSums of squared loadings:\n{by_domain}")
    if arguments.output:
        write(idata, arguments.output)


if __name__ == "__main__":
    main()
