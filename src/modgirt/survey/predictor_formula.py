"""The formula of ``predictors=``: parsed by formulae, whole, and with no other code in reach."""

from dataclasses import dataclass
from itertools import pairwise
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from formulae.environment import Environment
from formulae.matrices import DesignMatrices
from formulae.parser import ParseError, Parser
from formulae.resolver import Resolver, ResolverError
from formulae.scanner import ScanError, Scanner
from formulae.terms import Intercept, Model, Variable
from formulae.terms.call_resolver import CallResolverError

from modgirt.errors import ModgirtError, unknown

_NUMPY = {
    name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
}
_FUNCTIONS = (*_NUMPY, "C", "T", "I", "center", "scale", "poly", "bs")
_LONGEST, _MOST_CROSSINGS = 2_000, 12
_FAULTS = (AttributeError, KeyError, NameError, TypeError, ValueError)


@dataclass(frozen=True)
class PredictorFormula:
    """``pooled`` has the variables of each ``(1 | a:b)``, and ``fixed`` the other terms."""

    text: str
    variables: tuple[str, ...]
    pooled: tuple[tuple[str, ...], ...]
    fixed: tuple[Any, ...]

    def width(self, table: pd.DataFrame) -> int:
        """About how many columns the fixed terms make, found without making them."""

        def levels(part: Any) -> int:
            coded = part.name.startswith(("C(", "T("))
            own = [name for name in _variables(part) if coded or table[name].dtype == "category"]
            return prod(table[name].nunique() for name in own)

        return sum(prod(map(levels, term.components)) for term in self.fixed)

    def columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """The fixed terms' columns. A category's first level is its reference."""
        for name in {name for term in self.fixed for name in _variables(term)}:
            if table[name].nunique() == 1:
                raise constant(name)
        scope = Environment([{**_NUMPY, "np": SimpleNamespace(**_NUMPY)}])
        try:
            # Values that are not finite are reported afterwards, with their groups.
            with np.errstate(all="ignore"):
                design = DesignMatrices(Model(Intercept(), *self.fixed), table, scope)
            return design.common.as_dataframe().iloc[:, 1:].astype(float)
        except _FAULTS as error:
            raise ModgirtError(
                f"predictors={self.text!r} cannot be computed: {error}. Make the column yourself, "
                "and pass it in attributes=."
            ) from error


def constant(name: object) -> ModgirtError:
    return ModgirtError(
        f"The predictor {name!r} is the same for every group and period. Leave it out, or "
        "pool an interaction that has empty cells: (1 | a:b)."
    )


def parse_predictors(text: str) -> PredictorFormula:
    """Parse a right-hand side, such as ``"log(gdp) + sex + (1 | region)"``."""
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise ModgirtError(
            f"predictors= takes text of at most {_LONGEST:,} characters, such as "
            "'income + (1 | region)'. Tables go in attributes=."
        )
    try:
        model = _description(text.strip().removeprefix("~"))
    except (CallResolverError, ParseError, RecursionError, ResolverError, ScanError, *_FAULTS) as e:
        reason = e if not isinstance(e, AttributeError | NameError | TypeError) else "Not a formula"
        raise ModgirtError(
            f"predictors={text!r} cannot be read. {str(reason).rstrip('.')}. Write terms such as "
            "'log(gdp) + sex*age + I(x**2) + (1 | region)', or '1' for none."
        ) from None
    fixed = tuple(term for term in model.common_terms if not isinstance(term, Intercept))
    pooled = tuple(
        tuple(sorted({part.name for part in term.factor.components})) for term in model.group_terms
    )
    return PredictorFormula(text, _variables(model), pooled, fixed)


def _variables(part: Any) -> tuple[str, ...]:
    # formulae lists a function's constant argument as a variable with an empty name.
    return tuple(sorted(part.var_names - {""}))


def _description(text: str) -> Model:
    # formulae's scanner never returns from an unclosed backtick.
    if text.count("`") % 2:
        raise ModgirtError("A backtick is not closed")
    tokens = Scanner(text).scan()
    if sum(token.lexeme.count("*") for token in tokens) > 2 * _MOST_CROSSINGS:
        raise ModgirtError("It crosses too many variables")
    for token, following in pairwise(tokens):
        if token.kind in ("TILDE", "LEFT_BRACKET"):
            raise ModgirtError(f"It has {token.lexeme!r}, but takes a plain right-hand side only")
        called = token.kind in ("IDENTIFIER", "BQNAME") and following.kind == "LEFT_PAREN"
        if called and token.lexeme.removeprefix("np.") not in _FUNCTIONS:
            raise unknown("function", token.lexeme, _FUNCTIONS)
    parser = Parser(tokens)
    tree = parser.parse()
    # The parser stops, silently, at the first token that it cannot use.
    if not parser.at_end():
        raise ModgirtError(f"It stops making sense at {parser.peek().lexeme!r}")
    model = Resolver(tree).resolve()
    model = model if isinstance(model, Model) else Model(model)
    if Intercept() not in model.common_terms and not (model.group_terms and not model.common_terms):
        raise ModgirtError("The period effect is the intercept, which cannot be removed")
    if not all(isinstance(name, str) for name in model.var_names):
        raise ModgirtError("A number is not a term; arithmetic goes inside I()")
    for term in model.group_terms:
        plain = all(isinstance(part, Variable) for part in term.factor.components)
        if not (plain and isinstance(term.expr, Intercept)):
            raise ModgirtError("Only intercepts are pooled, by plain variables: (1 | a), (1 | a:b)")
    return model
