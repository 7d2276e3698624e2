"""Quantities defined with ``:=``, as arithmetic on labelled parameters. No code is run."""

import ast
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from modgirt.errors import ModgirtError, unknown

_LONGEST = 600
_OPERATIONS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
}


def evaluate(
    definitions: Mapping[str, str], labelled: Mapping[str, NDArray[np.float64]]
) -> dict[str, NDArray[np.float64]]:
    """The draws of each definition, which may use labels and earlier definitions."""
    known = dict(labelled)
    for name, expression in definitions.items():
        if name in known:
            raise ModgirtError(f"{name!r} is both a label and a definition. Rename one of them.")
        try:
            if len(expression) > _LONGEST:
                raise SyntaxError
            with np.errstate(all="ignore"):
                known[name] = _value(
                    ast.parse(expression.replace("^", "**"), mode="eval").body, known
                )
        except SyntaxError:
            raise ModgirtError(
                f"The definition of {name!r} is not supported. Use labels, numbers, brackets and "
                f"+ - * / ^, in at most {_LONGEST} characters."
            ) from None
    return {name: known[name] for name in definitions}


def _value(node: ast.expr, known: Mapping[str, NDArray[np.float64]]) -> NDArray[np.float64]:
    match node:
        case ast.Constant(int() | float() as number):
            return np.array(number, dtype=float)
        case ast.Name() | ast.Attribute():  # R's names may hold dots
            label = ast.unparse(node)
            if label not in known:
                raise unknown("label", label, known)
            return known[label]
        case ast.UnaryOp(operation, operand) if type(operation) in _OPERATIONS:
            return _OPERATIONS[type(operation)](_value(operand, known))
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATIONS:
            return _OPERATIONS[type(operation)](_value(left, known), _value(right, known))
    raise SyntaxError
