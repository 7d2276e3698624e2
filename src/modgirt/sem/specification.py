"""The data and the options of one structural equation model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modgirt.sem.priors import LINK_SCALE, Link, SEMPriors
from modgirt.sem.structure import Structure
from modgirt.survey.people import People


@dataclass(frozen=True)
class Specification:
    """What the graph and the sampler both read."""

    text: str
    people: People
    structure: Structure
    link: Link
    priors: SEMPriors
    hierarchical: bool
    index: pd.Index

    @property
    def weights(self) -> NDArray[np.float64]:
        """Each person's weight in the pseudo-posterior. They average 1; see ``weighting``."""
        return self.people.weights / self.people.weights.mean()

    @property
    def account(self) -> dict[str, Any]:
        """What became of the rows."""
        people = self.people
        return {
            "rows_read": len(people.rows) + sum(people.dropped.values()),
            "rows_used": len(people.rows),
            "dropped": people.dropped,
            "effective_n": float(people.weights.sum()),
            "answers": int((people.answers >= 0).sum()),
            "notes": list(people.notes),
        }

    @property
    def threshold_sd(self) -> float:
        return self.priors.threshold * LINK_SCALE[self.link]

    @property
    def first_cut(self) -> NDArray[np.int64]:
        """Where each item's thresholds start in the flat vector, and where the last one's end."""
        return np.cumsum([0, *(len(item.answers) - 1 for item in self.people.items)])
