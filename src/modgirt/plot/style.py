"""The look that every figure shares. Nothing here touches matplotlib's global settings."""

from collections.abc import Iterable, Sequence
from math import ceil
from textwrap import wrap
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from modgirt.errors import ModgirtError

type Where = Axes | Sequence[Axes] | NDArray[Any] | Figure | None
type Drawn = Any  # One Axes or an array of them, as from matplotlib's own ``subplots``.

# Okabe and Ito's colours, without their yellow, which vanishes on white paper.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
# Markers repeat what the colours say, for print in grey.
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
INK, MUTED, FAINT = "#222222", "#777777", "#E3E3E3"
ROW_HEIGHT = 0.17
MOST_PANELS = 200
MOST_ROWS = 1000
MOST_POINT_NAMES = 50


def text(value: object, width: int = 48, lines: int = 1) -> str:
    """A user's text as a label: folded to fit, and never read as mathematics."""
    whole = " ".join(str(value).split())
    folded = wrap(whole, width)
    if len(folded) > lines:
        # Names in a battery often differ only at the end, so the middle is what goes.
        rest = whole[whole.rindex(folded[lines - 1], 0, lines * (width + 1)) :]
        tail = width // 3
        folded[lines - 1 :] = [f"{rest[: width - tail - 1]}…{rest[-tail:]}"]
    return "\n".join(folded).replace("$", r"\$")


def percent(prob: float) -> str:
    """An interval's probability as it is written in a label."""
    return f"{100 * prob:g}%"


def panels(
    ax: Where,
    n: int = 1,
    *,
    size: tuple[float, float] = (4.0, 3.0),
    margin: tuple[float, float] = (1.0, 0.5),
    columns: int | None = None,
    sharex: bool | Literal["row", "col"] = True,
    sharey: bool | Literal["row", "col"] = True,
) -> list[Axes]:
    """``n`` axes: the caller's, or a new grid with ``size`` inches a panel and a ``margin``."""
    if n > MOST_PANELS:
        raise ModgirtError(
            f"This figure would have {n} panels, and the limit is {MOST_PANELS}. Draw a selection."
        )
    if ax is None or isinstance(ax, Figure):
        columns = columns or (n if n <= 3 else min(ceil(n**0.5), 6))
        rows = ceil(n / columns)
        figure = ax or _new_figure()
        if figure.axes:
            raise ModgirtError("This Figure already has axes. Pass those, or an empty Figure.")
        figure.set_layout_engine("constrained", w_pad=0.08)
        figure.set_size_inches(columns * size[0] + margin[0], rows * size[1] + margin[1])
        grid = figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey)
        axes = list(grid.flat[:n])
        for spare in range(n, rows * columns):
            grid.flat[spare].remove()
            grid.flat[spare - columns].tick_params(labelbottom=True)
    else:
        axes = list(np.array(ax, dtype=object).flat)
        if len(axes) != n or not all(isinstance(one, Axes) for one in axes):
            raise ModgirtError(
                f"This figure has {n} panel(s), so ax= must hold {n} matplotlib Axes, "
                f"not {len(axes)} of type {type(axes[0] if axes else ax).__name__}. "
                "Leave ax= out, or draw a selection, such as one dimension."
            )
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
        one.spines[["left", "bottom"]].set_color(MUTED)
        one.tick_params(color=MUTED, labelsize="small", length=3)
        one.set_axisbelow(True)
    return axes


def _new_figure() -> Figure:
    # Importing pyplot chooses a backend, which a caller who brings a Figure does not need.
    import matplotlib.pyplot as plt

    return plt.figure()


def drawn(axes: Sequence[Axes]) -> Drawn:
    """What a plot returns: its one Axes, or a flat array of them."""
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object)


def title(ax: Axes, value: object, width: int = 32) -> None:
    """Head a panel with a user's text."""
    ax.set_title(text(value, width, lines=2), loc="left", fontsize="medium")


def axis_labels(axes: Sequence[Axes], x: str | None = None, y: str | None = None) -> None:
    """Label the axes that show tick labels, which in a shared grid are the outer ones."""
    for ax in axes:
        ticks = ax.xaxis.majorTicks[0], ax.yaxis.majorTicks[0]
        if x and ticks[0].label1.get_visible():
            ax.set_xlabel(x, fontsize="small")
        if y and ticks[1].label1.get_visible():
            ax.set_ylabel(y, fontsize="small")


def legend(
    axes: Sequence[Axes], entries: Iterable[tuple[Artist, str]], *, given: Where, heading: str = ""
) -> None:
    """A key beside a figure that is ours, or inside the first of the caller's axes."""
    handles, labels = zip(*entries, strict=True)
    ours = given is None or isinstance(given, Figure)
    (axes[0].figure if ours else axes[0]).legend(
        handles,
        labels,
        loc="outside right upper" if ours else "best",  # type: ignore[arg-type]
        title=text(heading, 22, lines=2) or None,
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        alignment="left",
    )


def rows_size(names: Sequence[object], width: float = 2.4) -> dict[str, Any]:
    """The ``size`` and ``margin`` of panels that give each name a readable row."""
    if len(names) > MOST_ROWS:
        raise ModgirtError(
            f"This figure would have {len(names)} rows, and the limit is {MOST_ROWS}. "
            "Draw a selection."
        )
    longest = max(len(text(name)) for name in names)
    return {
        "size": (width, max(ROW_HEIGHT * len(names), 1.0)),
        "margin": (0.6 + 0.075 * longest, 1.0),
    }


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Put one name on each row, the first at the top."""
    ax.set_yticks(range(len(names)), [text(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def interval_rows(ax: Axes, middle: Any, lower: Any, upper: Any, color: str = COLORS[0]) -> None:
    """A dot and an interval on each row, against a line at zero."""
    rows = np.arange(len(middle))
    ax.axvline(0, color=MUTED, linewidth=0.7)
    ax.grid(axis="y", color=FAINT, linewidth=0.5)
    ax.hlines(rows, lower, upper, color=color, linewidth=1.3)
    ax.plot(middle, rows, "o", color=color, markersize=3.5)


def hollow_key(marker: str = "o") -> Line2D:
    """The hollow point of a legend."""
    return Line2D([], [], color=MUTED, marker=marker, markerfacecolor="white", ms=4, linestyle="")


def label_points(ax: Axes, x: Any, y: Any, names: Sequence[object]) -> None:
    """Name points from the outermost inward, leaving out names that would cover something."""
    ax.get_figure(root=True).draw_without_rendering()  # type: ignore[union-attr]
    points = np.column_stack([x, y])
    pixels = ax.transData.transform(points)
    taken: list[Bbox] = []
    for index in np.argsort(-np.linalg.norm(pixels - pixels.mean(axis=0), axis=1))[
        :MOST_POINT_NAMES
    ]:
        for right, up in ((1, 1), (-1, 1), (1, -1), (-1, -1)):
            label = ax.annotate(
                text(names[index], 28),
                points[index],
                xytext=(3 * right, 3 * up),
                textcoords="offset points",
                ha="left" if right > 0 else "right",
                va="bottom" if up > 0 else "top",
                fontsize="x-small",
                color=INK,
                in_layout=False,
            )
            box = label.get_window_extent().padded(2)
            inside = ax.bbox.count_contains(box.corners()) == 4
            if inside and not box.count_overlaps(taken) and not box.count_contains(pixels):
                taken.append(box)
                break
            label.remove()
