"""The pieces of a page. Every function here escapes the text that it is given."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files
from io import BytesIO
from numbers import Real

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

MOST_TABLE_ROWS = 400
# Even if something slipped past the escaping, the browser would run and fetch nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(title: str, opening: Iterable[str], sections: Mapping[str, Iterable[str]]) -> str:
    """A whole document, from pieces that the other functions made."""
    links = "".join(f'<a href="#{name.lower()}">{name}</a>' for name in sections)
    body = [
        f'<section id="{name.lower()}">\n<h2>{name}</h2>\n{"\n".join(pieces)}\n</section>'
        for name, pieces in sections.items()
    ]
    style = files("modgirt.reporting").joinpath("page.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>\n{style}</style>\n</head>\n<body>",
            f"<h1>{escape(title)}</h1>\n<nav>{links}</nav>",
            *opening,
            *body,
            "</body>\n</html>\n",
        ]
    )


def paragraph(text: str, kind: str = "plain") -> str:
    """Running text, or with ``kind`` a ``good`` or ``caution`` box or a ``note``."""
    return f'<p class="{kind}">{escape(text)}</p>'


def code(text: str) -> str:
    """Text that keeps its lines."""
    return f"<pre>{escape(text)}</pre>"


def bullets(entries: Iterable[str]) -> str:
    """A list, or nothing if there are no entries."""
    rows = "".join(f"<li>{escape(entry)}</li>" for entry in entries)
    return f"<ul>{rows}</ul>" if rows else ""


def facts(entries: Mapping[str, object]) -> str:
    """Names and values, without those that are None."""
    rows = (
        f"<dt>{escape(name)}</dt><dd>{escape(_written(value))}</dd>"
        for name, value in entries.items()
        if value is not None
    )
    return f"<dl>{''.join(rows)}</dl>"


def table(frame: pd.DataFrame, caption: str, *, shown: bool = False) -> str:
    """A table that folds away under its caption. A long one says how much is left out."""
    if frame.empty:
        return ""
    if len(frame) > MOST_TABLE_ROWS:
        caption += f" (the first {MOST_TABLE_ROWS} of {len(frame):,} rows)"
    head, columns = [], []
    for name, values in frame.head(MOST_TABLE_ROWS).items():
        align = ' class="number"' if values.dtype.kind in "iuf" else ""
        head.append(f"<th{align}>{escape(str(name))}</th>")
        columns.append([f"<td{align}>{escape(text)}</td>" for text in _column(values)])
    rows = "\n".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
    return (
        f"<details{' open' * shown}><summary>{escape(caption)}</summary>"
        f'<div class="wide"><table><thead><tr>{"".join(head)}</tr></thead>\n'
        f"<tbody>{rows}</tbody></table></div></details>"
    )


def _column(values: pd.Series) -> list[str]:
    if values.dtype.kind == "b":
        return ["yes" if value else "no" for value in values]
    if values.dtype.kind != "f":
        return list(values.astype(str).fillna(""))
    sizes = values.name in ("n", "ess_bulk", "min_ess_bulk")
    digits = 0 if sizes or (values.dropna() % 1 == 0).all() else 3
    return ["" if np.isnan(value) else f"{value:z.{digits}f}" for value in values]


def _written(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return "; ".join(f"{name}: {_written(part)}" for name, part in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_written, value)) or "none"
    if isinstance(value, Real):
        return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:g}"
    return str(value)


def picture(figure: Figure, caption: str) -> str:
    """A figure held in the page itself, at its natural size."""
    png = BytesIO()
    figure.savefig(png, format="png", dpi=160, facecolor="white")
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    width = round(96 * figure.get_figwidth())
    return (
        f'<figure><img src="{source}" width="{width}" alt="{escape(caption)}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
