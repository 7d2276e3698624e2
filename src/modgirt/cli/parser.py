"""The command's options. Each has the name of the library's option that it sets."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from typing import Any

from modgirt import __version__

COLUMNS = {
    "response": "answers, if there is one row an answer (default: response)",
    "respondent": "people's identifiers, if there is one row an answer",
    "weights": "survey weights",
    "survey": "the original survey, within which weights are compared",
    "counts": "counts, if there is one row for each answer category",
    "successes": "numbers of successes, out of --trials",
    "percent": "percents, of --trials",
    "trials": "sample sizes",
}
_EXIT_CODES = (
    "Exit codes: 0 done, 1 a failure of the disk or memory, 2 input that cannot be used, 3 a fit "
    "that was saved but has not converged, 130 interrupted."
)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="modgirt", description="Scale public opinion from survey data.", epilog=_EXIT_CODES
    )
    parser.add_argument("--version", action="version", version=f"modgirt {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=purpose, epilog=_EXIT_CODES, allow_abbrev=False
        )

    codebook = command("codebook", "Draft a codebook from a data file, for you to edit.")
    _add_file(codebook)
    codebook.add_argument("--items", type=names, metavar="A,B", help="only these items")
    codebook.add_argument("--item", metavar="COLUMN", help="item names, if one row an answer")
    codebook.add_argument("--response", metavar="COLUMN", default="response", help="answers")
    _add_output(codebook, "a .csv file (default: standard output)")

    check = command("check", "Report on the data and the model, without sampling.")
    _add_model(check)
    _add_output(check, "also write the tabulated counts to this .csv or .dta file")

    fit = command("fit", "Fit a model and save it.")
    _add_model(fit)
    _add_sampling(fit)
    _add_output(fit, "where to save the fit, such as fit.nc", required=True)

    summary = command("summary", "Write the estimates of a saved fit as CSV.")
    _add_saved(summary)
    what = summary.add_mutually_exclusive_group()
    what.add_argument("--variable", help="ideal_point (the default), loading, cutpoint, ...")
    what.add_argument("--population", metavar="FILE", help="average groups by these sizes")
    summary.add_argument("--size", metavar="COLUMN", help="the sizes in --population")
    summary.add_argument("--by", type=names, metavar="A,B", help="average within these variables")
    summary.add_argument("--ci-prob", type=float, default=0.9, help="of intervals (default: 0.9)")
    summary.add_argument("--draws", action="store_true", help="write every draw instead")
    _add_output(summary, "a .csv, .csv.gz or .dta file (default: standard output)")

    report = command("report", "Write a saved fit's tables and figures as one HTML page.")
    _add_saved(report)
    _add_output(report, "the .html file", required=True)
    return parser


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def setting(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name.strip() and sign and value.strip()):
        raise ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name.strip(), value.strip()


def _add_output(parser: ArgumentParser, what: str, *, required: bool = False) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", required=required, help=what)


def _add_settings(group: Any, flag: str, metavar: str, what: str) -> None:
    group.add_argument(flag, type=setting, action="append", metavar=metavar, help=f"{what}; repeat")


def _add_file(parser: ArgumentParser) -> None:
    parser.add_argument("data", help="a CSV, Excel, Stata, SPSS, R or Parquet file")
    group = parser.add_argument_group("reading the file")
    group.add_argument("--sheet", help="a workbook's sheet, or an .RData file's data frame")
    group.add_argument("--encoding", help="such as cp1252 (default for text: UTF-8)")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")


def _add_saved(parser: ArgumentParser) -> None:
    parser.add_argument("fit", help="a file written by 'modgirt fit' or modgirt.save")
    parser.add_argument("--rotation", help="rotate first: varimax, oblimin, ...")
    _add_settings(parser, "--anchors", "DIMENSION=ITEM", "name a dimension by an item, or by -item")


def _add_model(parser: ArgumentParser) -> None:
    _add_file(parser)
    parser.add_argument("formula", help="such as 'q1 + q2 + q3 ~ region*sex | year'")
    data = parser.add_argument_group("the data")
    for name, holding in COLUMNS.items():
        data.add_argument(f"--{name}", metavar="COLUMN", help=holding)
    data.add_argument("--codebook", metavar="FILE", help="items' answers, missing codes and labels")
    data.add_argument("--periods", help="a width, a unit such as year, or a list with commas")
    data.add_argument("--population", metavar="FILE", help="groups to estimate, sampled or not")
    data.add_argument(
        "--source",
        nargs="+",
        action="append",
        metavar=("FILE", "NAME=VALUE"),
        help="a further table and its options, as in: polls.csv items=item percent=yes trials=n",
    )
    model = parser.add_argument_group("the model")
    model.add_argument("--n-dims", type=int, help="the number of dimensions (default: 1)")
    model.add_argument("--predictors", metavar="FORMULA", help="such as 'income + (1 | region)'")
    model.add_argument("--attributes", metavar="FILE", action="append", help="predictors' values")
    model.add_argument("--evolving", action="store_true", help="let coefficients change over time")
    _add_settings(model, "--zeros", "DIMENSION=A,B", "items that do not load on a dimension")
    _add_settings(model, "--signs", "DIMENSION=A,-B", "items that load positively or negatively")
    _add_settings(model, "--priors", "NAME=NUMBER", "a constant of the priors")
    model.add_argument(
        "--overdispersion",
        action=BooleanOptionalAction,
        default=True,
        help="let cells vary more than sampling explains (default: on)",
    )
    model.add_argument(
        "--independent-answers", action="store_true", help="ignore that people answer many items"
    )
    model.add_argument("--item-bias", type=names, metavar="A,B", help="items may differ by these")
    model.add_argument("--item-drift", action="store_true", help="items may change over time")
    model.add_argument("--spread", type=names, metavar="A,B", help="spread may differ by these")
    model.add_argument("--cell-noise", action="store_true", help="single cells may be far off")


def _add_sampling(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("sampling")
    group.add_argument("--draws", type=int, help="draws in each chain, before thinning")
    group.add_argument("--tune", type=int, help="warm-up draws in each chain")
    group.add_argument("--chains", type=int, help="default: one a core, from 4 to 16")
    group.add_argument("--cores", type=int, help="default: all that the job may use")
    group.add_argument("--seed", type=int, help="reproduces a fit")
    group.add_argument("--sampler", choices=["nutpie", "pymc"], help="default: nutpie if installed")
    group.add_argument("--method", choices=["nuts", "approximate"], default="nuts")
    group.add_argument("--thin", type=int, default=1, help="store only every THIN-th draw")
    group.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    group.add_argument("--target-accept", type=float, help="raise it if draws diverge")
    group.add_argument(
        "--progressbar", action=BooleanOptionalAction, default=True, help="on standard error"
    )
