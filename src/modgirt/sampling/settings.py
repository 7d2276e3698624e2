"""The options of a fit, checked and with their defaults filled in."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from math import ceil
from numbers import Integral
from typing import Literal, Self, get_args

import numpy as np

from modgirt.errors import ModgirtError, unknown

Method = Literal["nuts", "approximate"]
Sampler = Literal["nutpie", "pymc"]
Precision = Literal["float64", "float32"]

TOTAL_DRAWS = 4000
# Every chain pays for its own warm-up, so more than this many gain little.
MOST_CHAINS = 16


def available_cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the node's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    """How to sample. ``draws`` counts a chain's draws before thinning."""

    draws: int
    tune: int
    chains: int
    cores: int
    seed: int
    sampler: Sampler
    method: Method
    thin: int
    dtype: Precision
    target_accept: float

    @classmethod
    def choose(
        cls,
        *,
        draws: int | None = None,
        tune: int | None = None,
        chains: int | None = None,
        cores: int | None = None,
        seed: int | None = None,
        sampler: Sampler | None = None,
        method: Method = "nuts",
        thin: int = 1,
        dtype: Precision = "float64",
        target_accept: float | None = None,
    ) -> Self:
        """Check a user's options, and choose those that were left out."""
        counts = {"draws": draws, "tune": tune, "chains": chains, "cores": cores, "thin": thin}
        for name, value in {**counts, "seed": seed}.items():
            least = 0 if name == "seed" else 1
            if value is not None and (not isinstance(value, Integral) or value < least):
                raise ModgirtError(f"{name} must be a whole number from {least} up, not {value!r}.")
        if target_accept is not None and not 0 < target_accept < 1:
            raise ModgirtError(f"target_accept must be between 0 and 1, not {target_accept!r}.")
        has_nutpie = find_spec("nutpie") is not None
        sampler = sampler or ("nutpie" if has_nutpie else "pymc")
        for kind, choice, valid in [
            ("sampler", sampler, Sampler),
            ("method", method, Method),
            ("dtype", dtype, Precision),
        ]:
            if choice not in get_args(valid):
                raise unknown(kind, choice, get_args(valid))
        if sampler == "nutpie" and not has_nutpie:
            raise ModgirtError(
                "nutpie is not installed. Run `pip install nutpie`, or pass sampler='pymc'."
            )
        cores = int(cores or available_cores())
        chains = int(chains or min(max(4, cores), MOST_CHAINS))
        draws = int(draws or ceil(TOTAL_DRAWS / max(4, chains)))
        if thin > draws:
            raise ModgirtError(f"thin={thin} would keep none of the {draws} draws. Lower it.")
        return cls(
            draws=draws,
            tune=int(tune or (200 if sampler == "nutpie" else 400)),
            chains=chains,
            cores=cores,
            seed=int(np.random.default_rng().integers(2**31) if seed is None else seed),
            sampler=sampler,
            method=method,
            thin=int(thin),
            dtype=dtype,
            target_accept=float(target_accept or 0.8),
        )

    @property
    def kept(self) -> int:
        """The draws that each chain stores."""
        return self.draws // self.thin
