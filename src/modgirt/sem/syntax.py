"""Read lavaan's model syntax into one statement for each parameter."""

import re
from dataclasses import dataclass, replace
from math import isfinite

from modgirt.errors import ModgirtError

MEASURED_BY, REGRESSED_ON, COVARIES_WITH, VARIES_WITH = "=~", "~", "~~", "log_var"
MOST_CHARACTERS = 100_000
MOST_STATEMENTS = 3000

# A name may hold single dots, as R's do. Two dots make a range.
_NAME = r"`[^`\n]+`|[^\W\d]\w*(?:\.\w+)*"
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"[#!][^\n]*|{_NAME}|{_NUMBER}|~\*~|=~|~~|:=|<~|==|\.\.|\n|\S")
_UNSUPPORTED = {
    "|": "Threshold statements ('|') are not supported: every threshold is estimated.",
    "~*~": "Scaling factors ('~*~') are not supported: each item's residual has a fixed scale.",
    "<~": "Formative factors ('<~') are not supported. Regress the factor on them with '~'.",
    "==": "Constraints with '==' are not supported. Parameters that share a label are equal.",
    "<": "Inequality constraints ('<') are not supported.",
    ">": "Inequality constraints ('>') are not supported.",
}


@dataclass(frozen=True)
class Statement:
    """One parameter. ``right`` holds several names for a product, and ``value`` fixes it."""

    left: str
    operator: str
    right: tuple[str, ...]
    value: float | None = None
    label: str | None = None

    @property
    def name(self) -> str:
        """The parameter's name in the results, such as ``z3 ~ z1:z4``."""
        return self._joined(self.left, ":".join(self.right))

    @property
    def text(self) -> str:
        """Syntax that reads back as this statement."""
        term = ":".join(map(_quoted, self.right))
        modifiers = [f"{given}*{term}" for given in (self.value, self.label) if given is not None]
        return self._joined(_quoted(self.left), " + ".join(modifiers) or term)

    def _joined(self, left: str, right: str) -> str:
        if self.operator == VARIES_WITH:
            return f"log_var({left}) ~ {right}"
        return f"{left} {self.operator} {right}"


@dataclass(frozen=True)
class Syntax:
    """The statements of a model, and its ``:=`` definitions as arithmetic on labels."""

    statements: tuple[Statement, ...]
    definitions: dict[str, str]

    def having(self, operator: str) -> list[Statement]:
        return [statement for statement in self.statements if statement.operator == operator]


def parse(specification: str) -> Syntax:
    """Split a model into statements. Mentions of one parameter are merged, as in lavaan."""
    if not isinstance(specification, str) or len(specification) > MOST_CHARACTERS:
        raise ModgirtError(
            f"The model must be text in lavaan's syntax, of at most {MOST_CHARACTERS:,} "
            "characters, such as 'f =~ a + b + c'."
        )
    merged: dict[object, Statement] = {}
    definitions: dict[str, str] = {}
    for tokens in _lines(specification):
        try:
            if ":=" in tokens:
                if tokens.index(":=") != 1 or _name(tokens[:1]) in definitions:
                    raise ModgirtError("Give one new name to the left of ':='.")
                definitions[_name(tokens[:1])] = " ".join(tokens[2:])
                continue
            for statement in _statements(tokens):
                key = _identity(statement)
                merged[key] = _merge(merged.get(key, statement), statement)
                if len(merged) > MOST_STATEMENTS:
                    raise ModgirtError(f"A model may have at most {MOST_STATEMENTS:,} terms.")
        except ModgirtError as error:
            raise ModgirtError(f"In {_shown(tokens)!r}: {error}") from None
    return Syntax(tuple(merged.values()), definitions)


def _lines(specification: str) -> list[list[str]]:
    """The tokens of each formula. One goes on after a line break beside a plus sign."""
    tokens = [token for token in _TOKEN.findall(specification) if token[0] not in "#!"]
    lines: list[list[str]] = []
    for line in _split([";" if token == "\n" else token for token in tokens], ";"):
        if line and lines and (line[0] == "+" or lines[-1][-1] in ("+", "=~", "~", "~~", ":=")):
            lines[-1] += line
        elif line:
            lines.append(line)
    return lines


def _statements(tokens: list[str]) -> list[Statement]:
    for token in tokens:
        if token in _UNSUPPORTED:
            raise ModgirtError(_UNSUPPORTED[token])
    if tokens[0] in ("group", "level", "block", "class") and tokens[1:2] == [":"]:
        raise ModgirtError(
            f"'{tokens[0]}:' blocks are not supported. Use the variable as a covariate."
        )
    operators = [token for token in tokens if token in (MEASURED_BY, REGRESSED_ON, COVARIES_WITH)]
    if len(operators) != 1:
        raise ModgirtError("Each line needs exactly one of '=~', '~', '~~' and ':='.")
    operator = operators[0]
    left, right = _split(tokens, operator)
    if left[:2] == ["log_var", "("] and left[-1] == ")" and operator == REGRESSED_ON:
        left, operator = left[2:-1], VARIES_WITH
    _refuse_calls([*left, "~", *right])

    statements: list[Statement] = []
    for side in _split(left, "+"):
        for term in _split(right, "+"):
            *modifiers, variables = _split(term, "*")
            value, label = _modifier(modifiers, variables)
            for names in _terms(variables, operator):
                statements.append(Statement(_name(side), operator, names, value, label))
            if len(statements) > MOST_STATEMENTS:
                raise ModgirtError(f"A model may have at most {MOST_STATEMENTS:,} terms.")
    return statements


def _refuse_calls(tokens: list[str]) -> None:
    if "(" not in tokens:
        return
    function = tokens[max(tokens.index("(") - 1, 0)]
    if not re.fullmatch(_NAME, function):
        raise ModgirtError("Brackets are not supported. Write out each term, as in -0.5*x + x:z.")
    raise ModgirtError(
        f"'{function}()' is not supported. A term is a name, a product x:z or a square x^2, "
        "after an optional number or label and '*'. Transform covariates in the data."
    )


def _modifier(modifiers: list[list[str]], variables: list[str]) -> tuple[float | None, str | None]:
    """The fixed value or the label in front of a term."""
    if len(modifiers) > 1:
        product = ":".join("".join(part) for part in [*modifiers, variables])
        raise ModgirtError(
            f"A term takes one '*', after a number or a label. For a product write {product}."
        )
    text = "".join(modifiers[0]) if modifiers else "NA"
    if text == "NA":
        return None, None
    if re.fullmatch(rf"-?{_NUMBER}", text) and isfinite(float(text)):
        return float(text), None
    return None, _name(modifiers[0])


def _terms(tokens: list[str], operator: str) -> list[tuple[str, ...]]:
    """The terms that the tokens stand for: a name, a product, a square or a range of names."""
    if tokens in (["1"], ["0"]):
        raise ModgirtError("Intercepts ('~ 1') are not supported: thresholds take their place.")
    if ".." in tokens:
        first, *last = _split(tokens, "..")
        return [(name,) for name in _range(_name(first), _name(last[0] if len(last) == 1 else []))]
    names: list[str] = []
    for part in _split(tokens, ":"):
        if "^" in part and part[1:] != ["^", "2"]:
            raise ModgirtError("Powers other than the square, x^2, are not supported.")
        names += [_name(part[:1])] * 2 if "^" in part else [_name(part)]
    if len(names) > 1 and operator in (MEASURED_BY, COVARIES_WITH):
        raise ModgirtError(
            "Products belong in regressions ('~'). For a run of items write q1..q50."
        )
    return [tuple(names)]


def _range(first: str, last: str) -> list[str]:
    stem = first.rstrip("0123456789")
    start, stop = first[len(stem) :], last.removeprefix(stem)
    numbered = last.startswith(stem) and all(re.fullmatch("[0-9]{1,9}", n) for n in (start, stop))
    if not numbered or not 0 < int(stop) - int(start) < MOST_STATEMENTS:
        raise ModgirtError(
            f"{first}..{last} is not a range. Both ends need the same stem and rising numbers, "
            f"fewer than {MOST_STATEMENTS:,} apart, as in q1..q50."
        )
    return [f"{stem}{number:0{len(start)}d}" for number in range(int(start), int(stop) + 1)]


def _name(tokens: list[str]) -> str:
    if len(tokens) != 1 or not re.fullmatch(_NAME, tokens[0]):
        found = repr(_shown(tokens)) if tokens else "nothing"
        raise ModgirtError(
            f"Expected a name and found {found}. Join terms with '+', write a run of items as "
            "q1..q50, and put backticks around a name with other characters."
        )
    return tokens[0].strip("`")


def _identity(statement: Statement) -> object:
    if statement.operator == COVARIES_WITH:
        return frozenset((statement.left, *statement.right))
    return statement.left, statement.operator, tuple(sorted(statement.right))


def _merge(first: Statement, second: Statement) -> Statement:
    values = {first.value, second.value} - {None}
    labels = {first.label, second.label} - {None}
    if len(values) > 1 or len(labels) > 1:
        raise ModgirtError(f"{first.name!r} is given two different values or labels. Keep one.")
    return replace(first, value=next(iter(values), None), label=next(iter(labels), None))


def _split(tokens: list[str], separator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _quoted(name: str) -> str:
    return name if re.fullmatch(_NAME, name) else f"`{name}`"


def _shown(tokens: list[str]) -> str:
    return re.sub(r" ?(\*|:(?!=)|\^|\.\.|\(|\)) ?", r"\1", " ".join(tokens))[:120]
