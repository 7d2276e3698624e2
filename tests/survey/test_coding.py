import numpy as np
import pandas as pd
import polars as pl
import pytest

from modgirt import ModgirtError, ModgirtWarning, draft_codebook
from modgirt.survey.codebook import Entry, read_codebook
from modgirt.survey.people import code_people
from modgirt.survey.suspects import suspect_codes
from modgirt.survey.tabulate import tabulate


def one_item(values, **entry):
    data = pd.DataFrame({"q": values})
    return tabulate("q ~ 1", data, response="q", codebook={"q": entry})


def test_a_declared_answer_that_nobody_gave_keeps_its_place_and_is_reported():
    with pytest.warns(ModgirtWarning, match="Nobody answered '3' to item 'q'"):
        survey = one_item([1, 2, 4, 4], answers=[1, 2, 3, 4])
    assert survey.items[0].answer_labels == ("1", "2", "3", "4")
    assert survey.counts.tolist() == [[1, 1, 0, 2]]
    assert one_item([1, 2, 4, 4]).items[0].answers == (1, 2, 4)


def test_answers_survive_subsetting():
    data = pd.DataFrame({"item": "q", "g": list("aabb"), "response": [1, 2, 2, 3]})
    held_in = tabulate("item ~ g", data).subset(np.array([True, False]))
    assert held_in.items[0].answers == (1, 2, 3)
    assert held_in.counts.tolist() == [[1, 1, 0]]
    assert list(held_in.groups.index) == ["a", "b"]


def test_each_item_has_its_own_answers():
    sizes = {"binary": 2, "eleven": 11, "five": 5}
    rows = [(item, k) for item, size in sizes.items() for k in range(size)]
    data = pd.DataFrame(rows, columns=["item", "response"])
    assert tabulate("item ~ 1", data).n_answers.tolist() == [2, 11, 5]
    data["response"] = pd.Categorical(data.response, ordered=True)
    assert tabulate("item ~ 1", data).n_answers.tolist() == [2, 11, 5]


@pytest.mark.parametrize(
    "codes", [[0, 1, 2], [1, 2, 3], [-1, 0, 1], [1, 1.5, 2], ["1", " 2 ", "3.0"], [0, 50, 100]]
)
def test_only_the_order_of_codes_matters(codes):
    assert one_item(np.repeat(codes, [3, 1, 2])[::-1]).counts.tolist() == [[3, 1, 2]]


def test_text_needs_a_declared_order():
    words, order = ["low", "high", "medium", "high"], ["low", "medium", "high"]
    for unordered in (words, pd.Categorical(words)):
        with pytest.raises(ModgirtError, match=r"no known order.*codebook=\{'q': \{'answers'"):
            one_item(unordered)
    enum = pl.DataFrame({"q": pl.Series(words, dtype=pl.Enum(order))})
    for survey in (
        one_item(words, answers=order),
        one_item(pd.Categorical(words, order, ordered=True)),
        tabulate("q ~ 1", enum, response="q"),
    ):
        assert survey.counts.tolist() == [[1, 1, 2]]
    with pytest.raises(ModgirtError, match="no known order"):
        tabulate("q ~ 1", enum.cast({"q": pl.String}).cast({"q": pl.Categorical}), response="q")
    assert one_item([True, False, True, None]).counts.tolist() == [[1, 2]]


def test_items_without_variation_are_named():
    data = pd.DataFrame({"good": [0, 1], "same": 3, "blank": np.nan})
    message = "'same' is left out, because everyone answered '3'.*'blank' .* it has no answers"
    with pytest.warns(ModgirtWarning, match=message):
        survey = tabulate(". ~ 1", data)
    assert [item.name for item in survey.items] == ["good"]


@pytest.mark.parametrize(
    ("scale", "missing"),
    [
        ([1, 2, 3, 4, 5], [8, 9]),
        ([1, 2, 3, 4, 5], [-99]),
        ([1, 2, 3, 4, 5], [-9, -8, 8, 9]),
        ([1, 2, 3, 4], [-2, -1]),
        ([1, 2, 3, 4, 5], [55]),
        ([1, 2, 3, 4, 5, 6, 7], [9]),
        ([1, 5], [8, 9]),
        ([0, 1], [-9]),
        ([1], [-99]),
        ([-2, -1, 0, 1, 2], [-9, 99]),
        (list(range(11)), [-1, 77, 88, 99]),
        (["agree", "disagree"], ["Don\u2019t know", "Refused", "DK/NA", "weiß nicht", 9]),
        *[(s, []) for s in ([1, 5], [1, 3, 5, 7, 9], [-1, 1], [-2, -1, 1, 2], [-1, 0], [2, 4, 5])],
        (list(range(1, 10)), []),
        ([0, 1, 2, 3, 5, 7, 8, 9, 10], []),
        (["refuse entry", "never", "know a lot"], []),
    ],
)
def test_suspect_codes(scale, missing):
    assert set(suspect_codes(scale + missing, {})) == set(missing)


def test_a_dont_know_is_never_the_highest_answer():
    with pytest.raises(ModgirtError, match=r"'8', '9', which may stand.*'missing': \[8, 9\]"):
        one_item([1, 2, 3, 4, 5, 8, 9])
    assert one_item([1, 2, 3, 8, 9], missing=[8, 9]).items[0].answers == (1, 2, 3)
    order = ["no", "yes", "don't know"]
    with pytest.raises(ModgirtError, match='"don\'t know", which may stand'):
        one_item(pd.Categorical(order, order, ordered=True))
    assert one_item(pd.Categorical(order[:2], order, ordered=True)).n_answers == 2
    with pytest.raises(ModgirtError, match="at an end of the scale"):
        one_item(order, answers=order)
    with pytest.raises(ModgirtError, match="has '9' in the data, but the codebook declares only"):
        one_item([1, 2, 9], answers=[1, 2])


def test_reversal_keeps_labels_with_their_codes():
    survey = one_item([1, 1, 2], answers={1: "yes", 2: "no"}, reverse=True, label="Q", domain="d")
    item = survey.items[0]
    assert (item.answers, item.answer_labels) == ((2, 1), ("no", "yes"))
    assert (item.label, item.domain, survey.counts.tolist()) == ("Q", "d", [[1, 2]])


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("1, 2, 3", (1, 2, 3)),
        ("1-3", (1, 2, 3)),
        ("1 to -1", (1, 0, -1)),
        ("1; 1,5; 2", (1, 1.5, 2)),
        ("no, never | yes", ("no, never", "yes")),
        ('"0-1"; "2; or more"', ("0-1", "2; or more")),
    ],
)
def test_lists_in_a_cell(text, codes):
    assert read_codebook({"q": {"answers": text}})["q"].answers == codes


def test_a_codebook_as_a_dict_a_frame_and_files(tmp_path):
    table = pd.DataFrame(
        {
            "Item ": ["q", None],
            "Answers": ["1 = no; 2 = yes", None],
            "missing": [9, None],
            "reverse": ["Yes", None],
        }
    )
    table.to_csv(tmp_path / "book.csv", index=False, sep=";", encoding="utf-8-sig")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"about": ["x"], "by": ["y"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Items", index=False, startrow=2)
    as_dict = {"q": {"answers": {1: "no", 2: "yes"}, "missing": 9, "reverse": True}}
    for given in (as_dict, table, tmp_path / "book.csv", str(tmp_path / "book.xlsx")):
        entry = Entry((1, 2), (9,), True, answer_labels={1: "no", 2: "yes"})
        assert read_codebook(given) == {"q": entry}


@pytest.mark.parametrize(
    ("codebook", "message"),
    [
        ({"taxs": {"reverse": True}, "g": {}}, "no item 'taxs'. Did you mean 'taxes'"),
        ({"taxes": {"revrse": True}}, "Did you mean 'reverse'"),
        ({"taxes": {"reverse": "maybe"}}, "must be yes, no or blank"),
        ({"taxes": {"answers": [1, 2], "missing": [2]}}, "both an answer and a missing code"),
        ({"taxes": {"answers": [1, 1, 2]}}, "name a code twice"),
        ({"taxes": {"answers": {1, 2}}}, "a set has no order"),
        ({"taxes": {"answers": pd.Timestamp("2020-01-05")}}, "turned a range"),
        ({"taxes": {"missing": "0 to 99999999999"}}, "more than 1,000 codes"),
        (pd.DataFrame({"item": ["taxes", "taxes"]}), "has item 'taxes' twice"),
        (pd.DataFrame({"name": ["taxes"]}), "needs a column 'item'"),
        (pd.DataFrame({"item": ["taxes"], "reversed": "yes"}), "Did you mean 'reverse'"),
        (pd.DataFrame({"item": []}), "has no rows"),
    ],
)
def test_faults_in_a_codebook(codebook, message):
    data = pd.DataFrame({"taxes": [1, 2], "g": "a"})
    with pytest.raises(ModgirtError, match=message):
        tabulate("taxes ~ g", data, response="taxes", codebook=codebook)


def test_an_unused_column_of_a_codebook_is_named():
    with pytest.warns(ModgirtWarning, match="columns 'flip' are not used"):
        read_codebook(pd.DataFrame({"item": ["taxes"], "flip": "yes"}))


def test_two_encodings_of_an_accent_are_one_item():
    data = pd.DataFrame({"item": ["sant\u00e9", "sante\u0301"], "response": [0, 1]})
    assert tabulate("item ~ 1", data).counts.tolist() == [[1, 1]]


def test_a_draft_declares_missing_codes_but_never_guesses_an_order():
    bands = pd.Categorical(["1-2", "3-4", "1-2", "refused"], ordered=True)
    data = pd.DataFrame({"a": [1, 2, 3, -99], "b": bands, "c": ["low", "high", "low", "mid"]})
    draft = draft_codebook(data)
    survey = tabulate("a + b ~ 1", data, codebook=draft)
    assert [item.answers for item in survey.items] == [(1, 2, 3), ("1-2", "3-4")]
    with pytest.raises(ModgirtError, match="no known order"):
        tabulate("a + c ~ 1", data, codebook=draft)
    long = pd.DataFrame({"name": list("xxxyy"), "response": [1, 2, 9, 0, 1]})
    assert draft_codebook(long, item="name").missing.tolist() == ["9", ""]


def test_people_are_coded_by_the_same_rules():
    data = pd.DataFrame({"a": [1, 2, 9, 2, 9], "b": [0, 1, 1, 0, None], "w": [1, 3, 2, 0, None]})
    codebook = {"a": {"missing": [9], "reverse": True}}
    people = code_people(data, ["a", "b"], codebook=codebook, weights="w")
    assert people.answers.tolist() == [[1, 0], [0, 1], [-1, 1]]
    np.testing.assert_allclose(people.weights, np.array([1, 3, 2]) * 6 / 14)
    assert people.dropped == {"zero weight": 1, "no answer": 1}
