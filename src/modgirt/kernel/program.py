"""Run a list of compiled steps in one call that does not hold the GIL.

Each step is compiled and cached by itself, as a C function of one pointer. The pointer leads to
its arguments, written as 64-bit words. So a new combination of model options compiles nothing
that an earlier one has, and chains on threads do not queue for the interpreter.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types

from modgirt.kernel.compiling import (
    OPTIONS,
    Ints,
    entry,
    inline,
    intrinsic,
    reading_cache,
    versioned,
)

# A function and its arguments: numbers, arrays, and named tuples of them.
Step = tuple[Any, ...]


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for member in value:
            yield from _words(member)
    elif isinstance(value, np.ndarray):
        yield from (value.ctypes.data, *value.shape, *value.strides)
    else:
        yield int(np.float64(value).view(np.int64) if isinstance(value, float) else value)


def _reader(wanted: Any) -> Any:
    """The inverse of `_words`, in compiled code, for a value of this numba type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words, position = builder.inttoptr(arguments[0], ir.IntType(64).as_pointer()), count()

        def word() -> Any:
            return builder.load(builder.gep(words, [ir.IntType(64)(next(position))]))

        def read(kind: Any) -> Any:
            if isinstance(
                kind, types.Tuple | types.UniTuple | types.NamedTuple | types.NamedUniTuple
            ):
                return context.make_tuple(builder, kind, [read(member) for member in kind.types])
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder)
                context.populate_array(
                    array,
                    data=builder.inttoptr(word(), array.data.type),
                    shape=[word() for _ in range(kind.ndim)],
                    strides=[word() for _ in range(kind.ndim)],
                    itemsize=kind.dtype.bitwidth // 8,
                    meminfo=None,
                )
                return array._getvalue()
            if kind == types.float64:
                return builder.bitcast(word(), ir.DoubleType())
            return context.cast(builder, word(), types.int64, kind)

        return read(wanted)

    return intrinsic(lambda context, address: (wanted(types.int64), generate))


@inline
def _number(result: float | None) -> float:
    return 0.0 if result is None else result


@cache
@reading_cache()
def _compiled(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    # Numba cannot inline a call with *arguments, so the call is written out for this many.
    names = "".join(f"argument_{k}, " for k in range(len(kinds)))
    source = f"def call(address):\n {names}= read(address)\n return number(step({names}))"
    code = compile(source, function.__code__.co_filename, "exec").co_consts[0]
    scope = {
        "__name__": function.__module__,
        "read": _reader(types.Tuple(kinds)),
        "step": numba.njit(function, inline="always", **OPTIONS),
        "number": _number,
    }
    call = versioned(FunctionType(code, scope), f"{function.__name__}{kinds}")
    return numba.cfunc(types.float64(types.int64), cache=True, **OPTIONS)(call)


@intrinsic
def _call(context: Any, function: Any, words: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.IntType(64)])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [arguments[1]])

    return types.float64(types.int64, types.int64), generate


def _run(table: Ints) -> float:
    total = 0.0
    for k in range(len(table)):
        total += _call(table[k, 0], table[k, 1])
    return total


class Program:
    """Steps bound to their arguments. Calling it runs them and adds up what they return."""

    def __init__(self, steps: Sequence[Step]) -> None:
        # The table holds only addresses, so this object keeps what they point to alive.
        self._steps = tuple(steps)
        self._words = [np.fromiter(_words(step[1:]), np.int64) for step in steps]
        functions = [
            _compiled(getattr(function, "py_func", function), tuple(map(numba.typeof, arguments)))
            for function, *arguments in steps
        ]
        addresses = zip(functions, self._words, strict=True)
        self._table = np.array([(f.address, words.ctypes.data) for f, words in addresses], np.int64)
        self._run = entry(_run, self._table)

    def __call__(self) -> float:
        return self._run(self._table)
