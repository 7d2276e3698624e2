"""From the command's options to a model and to a saved fit."""

from argparse import ArgumentTypeError, Namespace
from typing import Any

import modgirt
from modgirt.cli.parser import COLUMNS, names, setting
from modgirt.errors import ModgirtError, unknown
from modgirt.survey.frames import as_code

_READING = ("sheet", "encoding", "decimal")
_AS_GIVEN = (
    "n_dims",
    "codebook",
    "predictors",
    "evolving",
    "overdispersion",
    "independent_answers",
    "item_bias",
    "item_drift",
    "spread",
    "cell_noise",
)


def read_data(path: str, options: dict[str, Any]) -> Any:
    """A survey file. Its user-missing codes are kept, so that the report can count them."""
    sheet, encoding, decimal = (options.get(name) for name in _READING)
    return modgirt.read_survey(
        path, sheet=sheet, encoding=encoding, decimal=decimal, user_missing="keep"
    )


def build_model(options: Namespace) -> Any:
    given = vars(options)
    columns = {name: given[name] for name in COLUMNS if given[name] is not None}
    data = read_data(options.data, given)
    if options.source:
        data = [modgirt.Source(data, **columns), *map(_source, options.source)]
        columns = {}
    periods = options.periods
    if periods is not None and "," in periods:
        periods = [as_code(period) for period in names(periods)]
    return modgirt.Model(
        options.formula,
        data,
        periods=periods,
        population=options.population and modgirt.read_survey(options.population),
        attributes=options.attributes and [*map(modgirt.read_survey, options.attributes)],
        zeros=_by_dimension(options.zeros),
        signs=_by_dimension(options.signs),
        priors={name: as_code(value) for name, value in options.priors or []},
        **columns,
        **{name: given[name] for name in _AS_GIVEN},
    )


def load_fit(options: Namespace) -> Any:
    idata = modgirt.load(options.fit)
    if options.rotation is None and options.anchors is None:
        return idata
    return modgirt.identify(
        idata, rotation=options.rotation, anchors=dict(options.anchors or []) or None
    )


def _source(words: list[str]) -> Any:
    try:
        settings = dict(map(setting, words[1:]))
    except ArgumentTypeError as error:
        raise ModgirtError(f"After --source and its file, {error}.") from None
    valid = ("items", "period", *COLUMNS)
    for name in settings:
        if name not in valid + _READING:
            raise unknown("option of --source called", name, valid + _READING)
    columns = {name: value for name, value in settings.items() if name in valid}
    return modgirt.Source(read_data(words[0], settings), **columns)


def _by_dimension(settings: list[tuple[str, str]] | None) -> dict[str, list[str]] | None:
    items: dict[str, list[str]] = {}
    for dimension, listed in settings or []:
        items.setdefault(dimension, []).extend(names(listed))
    return items or None
