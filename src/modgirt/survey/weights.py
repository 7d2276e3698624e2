"""Survey weights, which set shares and never the size of a sample."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.errors import ModgirtError


def check_weights(
    weight: NDArray[np.float64],
    column: str,
    describe: Callable[[NDArray[np.bool_]], pd.Series] | None = None,
) -> None:
    """Refuse blank, infinite and negative weights. ``describe`` gives the bad rows' periods."""
    faults = {"missing": np.isnan(weight), "negative": weight < 0, "infinite": weight == np.inf}
    found = []
    for fault, bad in faults.items():
        if bad.any():
            where = ""
            if describe is not None:
                by_period = describe(bad).astype(str).value_counts().sort_index()
                listed = ", ".join(f"{period}: {n:,}" for period, n in by_period[:12].items())
                where = f" (by period, {listed}{', ...' if len(by_period) > 12 else ''})"
            found.append(f"{fault} in {bad.sum():,}{where}")
    if found:
        raise ModgirtError(
            f"Among the rows that would be used, the weight {column!r} is {' and '.join(found)}. "
            "Drop those rows, or give them a weight: 1 if their survey is unweighted, 0 to "
            "leave them out."
        )


def effective(weight: NDArray[np.float64], cell: NDArray[np.int64]) -> NDArray[np.float64]:
    """Rescale positive weights so that each cell's sum to Kish's (sum w)^2 / sum w^2."""
    share = weight / np.bincount(cell, weight)[cell]
    return share / np.bincount(cell, share**2)[cell]
