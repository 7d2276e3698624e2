"""Small real surveys that come with the package."""

import json
from importlib.resources import files
from typing import Literal, get_args

import pandas as pd

from modgirt.errors import unknown
from modgirt.survey.frames import with_labels

Name = Literal["gss_abortion", "gss_spending"]


def load_dataset(name: Name) -> pd.DataFrame:
    """Load an extract of the US General Social Survey, with one row a person.

    Both have ``year``, ``sex``, ``race``, ``age_group``, ``education`` and ``party``, and carry
    the labels of their items. Neither has weights. The survey is by NORC at the University of
    Chicago; these extracts derive from Steven V. Miller's R package ``stevedata``.

    Parameters
    ----------
    name : {"gss_abortion", "gss_spending"}
        ``"gss_abortion"``, 1972-2018, asks whether abortion should be legal in seven
        circumstances, with 1 for yes. ``"gss_spending"``, 2018, asks about spending on eighteen
        things, from -1 for too much to 1 for too little, and also has ``ideology``.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import modgirt
    >>> modgirt.load_dataset("gss_spending").shape
    (2347, 25)
    """
    if name not in get_args(Name):
        raise unknown("dataset", name, get_args(Name))
    folder = files(__name__)
    about = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
    types = {c: pd.CategoricalDtype(levels, ordered=True) for c, levels in about["levels"].items()}
    with (folder / f"{name}.csv.gz").open("rb") as stream:
        frame = pd.read_csv(stream, compression="gzip", dtype=types)
    values = dict(about["answers"])
    labels = {
        item: {"label": label, "values": values, "missing": [], "dropped": []}
        for item, label in about["items"].items()
    }
    return with_labels(frame, labels)
