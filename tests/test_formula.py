import formulae
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modgirt import ModgirtError
from modgirt.formula import parse


def test_the_parts_of_a_formula():
    formula = parse("q1 + `q 2` + Q.3 ~ (país*sex) | `survey year`")
    assert formula.items == ("q1", "q 2", "Q.3")
    assert formula.variables == ("país", "sex")
    assert formula.terms == (("país",), ("sex",), ("país", "sex"))
    assert formula.period == "survey year"
    assert formula.wide and not formula.additive


def test_one_group_and_the_dot():
    formula = parse(". - id - wt ~ 1")
    assert (formula.rest, formula.excluded) == (True, ("id", "wt"))
    assert (formula.variables, formula.terms, formula.period) == ((), (), None)
    assert not formula.additive


@pytest.mark.parametrize(
    ("right", "additive"),
    [("a", False), ("a:b", False), ("a + b + a:b", False), ("a + b", True), ("a*b + c", True)],
)
def test_groups_are_pooled_unless_a_term_crosses_them_all(right, additive):
    assert parse(f"item ~ {right}").additive is additive


@pytest.mark.parametrize("right", ["a*b*c", "a + b:c", "(a + b)*c", "(a + b):(c + d)", "a:b*c"])
def test_terms_expand_as_in_formulae(right):
    terms = formulae.model_description(f"0 + {right}").common_terms
    assert set(parse(f"y ~ {right}").terms) == {tuple(sorted(t.name.split(":"))) for t in terms}


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("item ~ a | year junk", "needs the end of the formula", "junk"),
        ("item ~ a | year | wave", "One '|' comes last", "|"),
        ("item ~ (a | year)", "outside parentheses", "|"),
        ("item ~ log(a)", "Functions are not evaluated", "("),
        ("item ~ a/b", "write a:b", "/"),
        ("item ~ a - 1", "backticks", "-"),
        ("item ~ 0 + a", "a grouping variable, or 1", "0"),
        ("item ~ `a", "backtick must be closed", "`"),
        ("q1 + q1 ~ a", "uses 'q1' twice", "q1"),
        ("item ~ year | year", "uses 'year' twice", "year"),
        ("item ~ (a*b", "ends where it needs '\\)'", ""),
        ("item", "ends where it needs '\\+' or '~'", ""),
        ("item ~ " + "(" * 500, "nest at most", "("),
        ("item ~ " + "*".join("abcdefghijklmnop"), "at most 10 grouping variables", "k"),
    ],
)
def test_errors_point_at_their_place(text, message, marked):
    with pytest.raises(ModgirtError, match=message) as caught:
        parse(text)
    line, carets = str(caught.value).splitlines()[-2:]
    assert line[carets.index("^") : len(carets)] == marked


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"abcd+*:()|1.~-$", "`e`"]), max_size=7))
def test_no_name_is_ever_ignored(tokens):
    try:
        formula = parse("item ~ " + " ".join(tokens))
    except ModgirtError:
        return
    names = {token.strip("`") for token in tokens if token.strip("`").isalpha()}
    assert names == {*formula.variables, formula.period} - {None}
    assert not set(tokens) & set(".~-$")
