"""How functions are compiled by numba, and how their machine code is kept between runs.

Compiled code never allocates: callers own every array. That spares reference counting, and lets
chains run on threads of their own.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import extending
from numpy.typing import NDArray

from modgirt.errors import ModgirtError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# Sums may be reordered so that loops vectorise, but NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
    "_nrt": False,
}
_INNER: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


@cache
def _compiled_source(subpackage: str) -> bytes:
    root = Path(__file__).parents[1]
    files = sorted({*(root / "kernel").rglob("*.py"), *(root / subpackage).rglob("*.py")})
    return b"".join(file.read_bytes() for file in files)


def versioned(function: Callable[..., Any], variant: str = "") -> Callable[..., Any]:
    """A copy whose name, and so whose cache file, depends on all the source that it can call.

    Numba's own key sees only the file that defines the function. Giving each variant a file of
    its own also stops two processes that compile at once from mixing up their entries.
    """
    source = _compiled_source(function.__module__.split(".")[1])
    copy = FunctionType(function.__code__, function.__globals__, function.__name__)
    copy.__qualname__ += "_" + sha256(source + variant.encode()).hexdigest()[:12]
    return copy


@contextmanager
def reading_cache() -> Iterator[None]:
    """Numba renames whole files into place, so only a failing disk leaves one cut short."""
    try:
        yield
    except (UnpicklingError, EOFError) as error:
        raise ModgirtError(
            "A file of compiled code is damaged. Delete the .nbi and .nbc files under "
            f"{os.environ.get('NUMBA_CACHE_DIR') or Path(__file__).parents[1]}, and fit again."
        ) from error


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small function into the body of each compiled caller."""
    return numba.njit(function, forceinline=True, **_INNER)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile and cache a function that only compiled code calls, always with the same types."""
    return numba.njit(versioned(function), cache=True, **_INNER)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function written in LLVM's terms. Callers leave out its first argument, the context."""
    return extending.intrinsic(definition)


@cache
@reading_cache()
def _specialised(function: Callable[..., Any], types: tuple[Any, ...]) -> Callable[..., Any]:
    dispatcher = numba.njit(versioned(function, str(types)), cache=True, nogil=True, **OPTIONS)
    return dispatcher.compile(types)


def entry(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """Compile a plain function for Python to call with arguments of exactly these types.

    The result releases the GIL and skips numba's type checks, which would take as long as a
    small model's gradient.
    """
    return _specialised(function, tuple(numba.typeof(argument) for argument in arguments))
