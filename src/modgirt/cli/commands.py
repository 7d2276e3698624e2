"""What each command does."""

import shutil
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import modgirt
from modgirt.cli.inputs import build_model, load_fit, read_data
from modgirt.errors import ModgirtError
from modgirt.survey.table import Survey


def codebook(options: Namespace) -> None:
    if options.output is not None and Path(options.output).exists():
        raise ModgirtError(f"{options.output!r} exists and may hold your edits. Name a new file.")
    data = read_data(options.data, vars(options))
    draft = modgirt.draft_codebook(
        data, options.items, item=options.item, response=options.response
    )
    _write(draft, options.output)


def check(options: Namespace) -> None:
    _check_output(options)
    model = build_model(options)
    print(model, flush=True)
    if options.output is not None:
        _write(_counts(model.specification.survey), options.output)


def fit(options: Namespace) -> bool | None:
    """Fit and save, and say whether the fit has converged, or None if that does not apply."""
    from modgirt.results.convergence import convergence

    _check_output(options)
    model = build_model(options)
    print(model, flush=True)
    idata = model.fit(
        draws=options.draws,
        tune=options.tune,
        chains=options.chains,
        cores=options.cores,
        seed=options.seed,
        sampler=options.sampler,
        method=options.method,
        thin=options.thin,
        dtype=options.dtype,
        target_accept=options.target_accept,
        progressbar=options.progressbar,
    )
    modgirt.save(idata, options.output)
    print(f"Saved the fit to {options.output}.")
    return convergence(idata).converged


def summary(options: Namespace) -> None:
    _check_output(options)
    source, variable = load_fit(options), options.variable
    if options.population or options.by is not None or options.size:
        if variable is not None:
            raise ModgirtError("--by and --size average ideal points, so leave out --variable.")
        population = options.population and modgirt.read_survey(options.population)
        source = modgirt.poststratify(source, population, by=options.by, size=options.size)
    if options.draws:
        _write(source, options.output, variable)
    else:
        _write(modgirt.summary(source, variable, ci_prob=options.ci_prob), options.output)


def report(options: Namespace) -> None:
    _check_output(options)
    modgirt.report(load_fit(options), options.output)
    print(f"Wrote the report to {options.output}.")


def _check_output(options: Namespace) -> None:
    """Refuse now, and not after an hour of sampling, a file that must not be written."""
    if options.output is None:
        return
    output, given = Path(options.output).expanduser().resolve(), vars(options)
    inputs = [given.get(name) for name in ("data", "fit", "codebook", "population")]
    inputs += [*(given.get("attributes") or []), *(s[0] for s in given.get("source") or [])]
    if any(output == Path(path).expanduser().resolve() for path in inputs if path):
        raise ModgirtError(f"The output {options.output!r} would overwrite an input. Name another.")
    if output.exists() and not output.is_file():
        raise ModgirtError(f"The output {options.output!r} is not a file. Give a file's name.")
    try:
        tempfile.TemporaryFile(dir=output.parent).close()
    except OSError as error:
        raise ModgirtError(f"Cannot write in {str(output.parent)!r}: {error.strerror}.") from None


def _write(source: Any, path: str | None, variable: str | None = None) -> None:
    """Export a table or draws. Standard output gets the same spreadsheet-safe CSV as a file."""
    if path is not None:
        modgirt.export(source, path, variable)
        return
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        modgirt.export(source, file, variable)
        with file.open("rb") as stream:
            shutil.copyfileobj(stream, sys.stdout.buffer)


def _counts(survey: Survey) -> pd.DataFrame:
    """The effective counts, with a row for each answer of each cell."""
    width = survey.counts.shape[1]
    cell, answer = np.nonzero(np.arange(width) < survey.n_answers[survey.cell_item, None])
    answers = [(survey.items[q], k) for q, k in zip(survey.cell_item[cell], answer, strict=True)]
    table = survey.groups.iloc[survey.cell_group[cell]].reset_index(drop=True)
    columns = {
        "item": [item.name for item, _ in answers],
        "response": [item.answers[k] for item, k in answers],
        "label": [item.answer_labels[k] for item, k in answers],
        "n": survey.counts[cell, answer],
    }
    if survey.periods is not None:
        columns = {str(survey.formula.period): survey.periods[survey.cell_period[cell]]} | columns
    for name, values in columns.items():
        table[f"{name}_" if name in table else name] = values
    return table
