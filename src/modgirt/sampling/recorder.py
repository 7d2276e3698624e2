"""Store draws as they arrive, in the model's own variables and in no other form."""

import numpy as np
from numpy.typing import NDArray

from modgirt.errors import ModgirtError
from modgirt.sampling.settings import Settings
from modgirt.sampling.target import Target

MOST_GIGABYTES = 16


def forecast(values_a_draw: int, settings: Settings) -> float:
    """The gigabytes that the stored draws will take. Refuses a fit that is past the limit."""
    values = values_a_draw * settings.chains * settings.kept
    gigabytes = values * np.dtype(settings.dtype).itemsize / 1e9
    if gigabytes > MOST_GIGABYTES:
        raise ModgirtError(
            f"The draws would take {gigabytes:.0f} GB, and the limit is {MOST_GIGABYTES} GB. Each "
            f"has {values_a_draw:,} values: check that no grouping variable is continuous, or pool "
            "periods with periods=. To store less, pass thin=, dtype='float32' or fewer draws=."
        )
    return gigabytes


class Recorder:
    """Arrays of (chain, draw, ...) that chains fill, each from its own thread."""

    def __init__(self, target: Target, settings: Settings, warm_up: int) -> None:
        example = target.expand(np.zeros(target.size))
        forecast(sum(np.size(value) for value in example.values()), settings)
        self.draws = {
            name: np.empty((settings.chains, settings.kept, *np.shape(value)), settings.dtype)
            for name, value in example.items()
        }
        self.total = settings.chains * (warm_up + settings.draws)
        self._seen = [0] * settings.chains
        self._warm_up, self._thin = warm_up, settings.thin

    @property
    def done(self) -> int:
        return sum(self._seen)

    def record(self, chain: int, target: Target, y: NDArray[np.float64]) -> None:
        """Take a chain's next draw, warm-up included."""
        stored, rest = divmod(self._seen[chain] - self._warm_up + 1, self._thin)
        if stored > 0 and rest == 0:
            for name, value in target.expand(y).items():
                self.draws[name][chain, stored - 1] = value
        self._seen[chain] += 1
