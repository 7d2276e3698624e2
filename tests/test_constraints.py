import pytest

import modgirt
from modgirt.constraints import resolve
from modgirt.errors import ModgirtError

SURVEY = modgirt.simulate(groups=5, items=6, seed=1).model().specification.survey
ZEROS = {"social": ["q1", "q2"], "economic": "q6"}
SIGNS = {"economic": ["q1", "-q2"], "social": "q6"}


def test_exploratory_dimensions_are_numbered():
    assert resolve(SURVEY, None, None, None) == (("dim1",), None)
    assert resolve(SURVEY, 2, {}, None) == (("dim1", "dim2"), None)


def test_constraints_are_placed_by_name_in_any_order():
    for zeros in (ZEROS, dict(reversed(ZEROS.items()))):
        dimensions, constraints = resolve(SURVEY, None, zeros, SIGNS)
        assert dimensions == ("economic", "social")
        assert constraints.free.T.tolist() == [[1, 1, 1, 1, 1, 0], [0, 0, 1, 1, 1, 1]]
        assert constraints.sign.T.tolist() == [[1, -1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1]]


def test_one_dimension_needs_only_a_sign():
    assert resolve(SURVEY, None, None, {"mood": "-q3"})[1].sign[2, 0] == -1


@pytest.mark.parametrize(
    ("n_dims", "zeros", "signs", "message"),
    [
        (0, None, None, "whole number of at least 1"),
        (1.5, None, None, "whole number of at least 1"),
        (7, None, None, r"number of items \(6\)"),
        (3, ZEROS, SIGNS, "n_dims is 3, but zeros= and signs= name 2"),
        (None, ["q1"], None, "maps each dimension's name to items"),
        (None, None, {"q1": 1}, "maps each dimension's name to items"),
        (None, {"q1": {"social": 0}}, None, "maps each dimension's name to items"),
        (None, {**ZEROS, "economic": "q66"}, SIGNS, "no item 'q66'. Did you mean 'q6'"),
        (None, ZEROS, {**SIGNS, "social": "q1"}, "'q1' has both a sign and a zero"),
        (None, ZEROS, {**SIGNS, "social": ["q6", "-q6"]}, "the opposite sign"),
        (None, {**ZEROS, "economic": ["q6", "q2"]}, None, "'q2' loading on no dimension"),
        (None, {"social": "q1"}, SIGNS, "Too few zeros.*'economic' has 0"),
        (None, ZEROS, {"economic": "q1"}, "direction of 'social'"),
        (None, {"a": [f"q{q}" for q in range(1, 7)], "b": []}, None, "no item loading on 'a'"),
        (
            None,
            {"a": ["q1", "q2"], "b": ["q1", "q2"], "c": ["q3", "q4"]},
            None,
            "do not set 'a' apart",
        ),
    ],
)
def test_faults_are_explained(n_dims, zeros, signs, message):
    with pytest.raises(ModgirtError, match=message):
        resolve(SURVEY, n_dims, zeros, signs)
