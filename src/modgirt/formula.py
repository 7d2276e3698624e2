"""The model formula, ``items ~ groups | period``, parsed so that no text is ever ignored."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from modgirt.errors import ModgirtError, unknown

MOST_VARIABLES = 10
_DEEPEST = 20
_TOKEN = re.compile(
    r"`(?P<quoted>[^`]+)`|(?P<name>[^\W\d][\w.]*)|(?P<number>\d[\w.]*)|(?P<sign>\S)"
)
_ADVICE = {
    "(": "Functions are not evaluated: make the column first. Pooled effects go in predictors=.",
    "`": "A backtick must be closed, around a name.",
    "|": "One '|' comes last, outside parentheses, before the period's column.",
    "/": "For nested groups write a:b.",
}

type Term = tuple[str, ...]


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Formula:
    """A parsed formula.

    ``items`` are the names on the left. If ``rest`` is true the left side has a ``.``, which
    stands for every column not otherwise used, but for those ``excluded`` with a minus sign.
    ``terms`` are the right side's, expanded: ``a*b`` is ``a``, ``b`` and ``a:b``.
    """

    text: str
    items: tuple[str, ...]
    rest: bool = False
    excluded: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    terms: tuple[Term, ...] = ()
    period: str | None = None

    @property
    def wide(self) -> bool:
        """Whether the left side names a column for each item."""
        return self.rest or len(self.items) > 1

    @property
    def additive(self) -> bool:
        """Whether no term crosses all the grouping variables, so that groups are pooled."""
        return bool(self.terms) and all(len(term) < len(self.variables) for term in self.terms)

    def require(self, names: Iterable[str], columns: Iterable[str]) -> None:
        """Refuse a name that is not a column, pointing at its place in the text."""
        known = dict.fromkeys(columns)
        for name in names:
            if name not in known:
                places = (t for t in _tokens(self.text) if t.kind == "name" and t.text == name)
                pointer = "".join(_pointer(self.text, place) for place in list(places)[:1])
                raise ModgirtError(f"{unknown('column', name, known)}{pointer}")


def parse(text: str) -> Formula:
    """Parse a whole formula, such as ``"item ~ sex*age | year"``."""
    parser = _Parser(text)
    items, rest, excluded = parser.left()
    parser.expect("~", "'+' or '~', as in 'item ~ region | year'")
    terms = parser.sum()
    period = parser.name("the period's column") if parser.take("|") else None
    parser.expect("end", "the end of the formula" if period else "'+', '*', ':' or '| period'")
    variables = tuple(parser.variables)
    terms.sort(key=lambda term: (len(term), term))
    kept = tuple(term for term in terms if term)
    return Formula(text, items, rest, excluded, variables, kept, period)


def parse_items(text: str) -> Formula:
    """Parse a left side alone, such as ``"q1 + q2"``."""
    parser = _Parser(text)
    items, rest, excluded = parser.left()
    parser.expect("end", "'+' or the end of the items")
    return Formula(text, items, rest, excluded)


def _tokens(text: str) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        group = str(match.lastgroup)
        kind = "name" if group in ("quoted", "name") else match[group]
        tokens.append(_Token(kind, match[group], match.start(), match.end()))
    return [*tokens, _Token("end", "", len(text.rstrip()), len(text.rstrip()) + 1)]


def _pointer(text: str, token: _Token) -> str:
    first = max(token.start - 60, 0)
    line = re.sub(r"\s", " ", text[first : token.end + 30])
    return f"\n    {line}\n    {' ' * (token.start - first)}{'^' * (token.end - token.start)}"


class _Parser:
    """Recursive descent, with R's precedence: ``:`` binds before ``*``, and ``*`` before ``+``."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise ModgirtError(
                f"The formula must be text such as 'item ~ region | year', not a "
                f"{type(text).__name__}. It comes first, before the data."
            )
        self.text, self.tokens, self.at, self.depth = text, _tokens(text), 0, 0
        self.used: set[str] = set()
        self.variables: list[str] = []

    def fail(self, message: str) -> ModgirtError:
        return ModgirtError(message + _pointer(self.text, self.tokens[self.at]))

    def take(self, kind: str) -> bool:
        found = self.tokens[self.at].kind == kind
        self.at += found
        return found

    def expect(self, kind: str, wanted: str) -> None:
        if self.take(kind):
            return
        token = self.tokens[self.at]
        found = "ends" if token.kind == "end" else f"has {token.text!r}"
        quoting = "Put backticks around a name with spaces or signs, or that starts with a digit."
        advice = "" if token.kind in ("end", "~", ")") else _ADVICE.get(token.kind, quoting)
        raise self.fail(f"The formula {found} where it needs {wanted}. {advice}".strip())

    def name(self, wanted: str, *, grouping: bool = False) -> str:
        token = self.tokens[self.at]
        again = grouping and token.text in self.variables
        if token.kind == "name" and token.text in self.used and not again:
            raise self.fail(f"The formula uses {token.text!r} twice. A column has one role.")
        if grouping and not again and len(self.variables) == MOST_VARIABLES:
            raise self.fail(f"A formula takes at most {MOST_VARIABLES} grouping variables.")
        self.expect("name", wanted)
        self.used.add(token.text)
        if grouping and not again:
            self.variables.append(token.text)
        return token.text

    def left(self) -> tuple[tuple[str, ...], bool, tuple[str, ...]]:
        items, excluded, rest = [], [], False
        while True:
            if not rest and self.take("."):
                rest = True
            else:
                items.append(self.name("an item's column, or '.'"))
            while rest and self.take("-"):
                excluded.append(self.name("a column to leave out"))
            if not self.take("+"):
                return tuple(items), rest, tuple(excluded)

    def sum(self) -> list[Term]:
        terms = self.product()
        while self.take("+"):
            terms += self.product()
        return list(dict.fromkeys(terms))

    def product(self) -> list[Term]:
        terms = self.interaction()
        while self.take("*"):
            other = self.interaction()
            terms = list(dict.fromkeys(terms + other + _cross(terms, other)))
        return terms

    def interaction(self) -> list[Term]:
        terms = self.atom()
        while self.take(":"):
            terms = _cross(terms, self.atom())
        return terms

    def atom(self) -> list[Term]:
        if self.take("1"):
            return [()]
        if not self.take("("):
            return [(self.name("a grouping variable, or 1 for a single group", grouping=True),)]
        self.depth += 1
        if self.depth > _DEEPEST:
            raise self.fail(f"Parentheses nest at most {_DEEPEST} deep.")
        terms = self.sum()
        self.expect(")", "')'")
        self.depth -= 1
        return terms


def _cross(left: list[Term], right: list[Term]) -> list[Term]:
    return list(dict.fromkeys(tuple(sorted({*a, *b})) for a in left for b in right))
