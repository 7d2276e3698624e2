from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from surveys import WIDE, assert_same_counts, wide_survey

from modgirt import ModgirtError, draft_codebook, load_dataset, read_survey
from modgirt.survey.tabulate import tabulate

FILES = Path(__file__).parent / "files"
WRITERS = {
    "csv": lambda data, path: data.to_csv(path, index=False),
    "csv.gz": lambda data, path: data.to_csv(path, sep=";", decimal=",", na_rep="NA"),
    "tsv": lambda data, path: data.to_csv(path, sep="\t", na_rep="."),
    "dta": lambda data, path: data.to_stata(path, version=118),
    "sav": pyreadstat.write_sav,
    "xlsx": lambda data, path: data.to_excel(path, index=False),
    "parquet": lambda data, path: data.to_parquet(path),
    "rds": lambda data, path: rdata.write_rds(path, data.astype({"region": object, "sex": object})),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_counts(kind, tmp_path):
    wide, path = wide_survey(), tmp_path / f"survey.{kind}"
    WRITERS[kind](wide, path)
    survey = tabulate(WIDE, read_survey(path), weights="wt")
    assert_same_counts(survey, tabulate(WIDE, wide, weights="wt"))


def read_text(tmp_path, text, **options):
    (tmp_path / "data.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_survey(tmp_path / "data.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "place,share,n\nSüd,15.5,1200\nNord,,850\n",
        "\ufeffplace;share;n\r\nSüd;15,5;1.200\r\nNord;NA;850",
        "sep=;\nplace;share;n\rSüd;15,5 %;1 200\rNord;#N/A;850\r",
        'Polls, by place\n\n,,\nplace,share,n\n\nSüd,15.5,"1,200"\n,,\n  \nNord,.,850\n,,\n',
        ' place , share , n \n "Süd" , 15.5 ,1200\n Nord\u00a0, ,850 \n',
        "place,share,n\nSüd,15.5,1200,\nNord,,850,\n",
        ",place,share,n,,\n,Süd,1.55E+01,1200.0,,\n,Nord,,850,,\n",
    ],
)
def test_text_files_as_people_save_them(text, tmp_path):
    expected = pd.DataFrame({"place": ["Süd", "Nord"], "share": [15.5, np.nan], "n": [1200, 850]})
    pd.testing.assert_frame_equal(read_text(tmp_path, text), expected, check_dtype=False)


def test_na_is_a_country_only_among_country_codes(tmp_path):
    data = read_text(tmp_path, "iso,sex,faith,id\nNA,NA,None,9007199254740993\nZA,male,Other,NA\n")
    assert data.iso.tolist() == ["NA", "ZA"]
    assert data.sex.isna().tolist() == [True, False]
    assert data.faith.tolist() == ["None", "Other"]
    assert data.id[0] == 9007199254740993


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;n\nx;1.200\ny;850\n", "'n' has '1.200'.*decimal="),
        ('a,n\nx,"1,200"\ny,850\n', "'n' has '1,200'.*decimal="),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "line 4 has 2 cells where the header has 3"),
        ('a,b\n1,"x\n2,y\n', "quotation mark in data row 1 is never closed"),
        ("a,b\n1,2\na,b\n3,4\n", "row 2 repeats the header"),
        ("a,a \n1,2\n", "more than one column is named 'a'"),
        ("a,b\nSüd,2\n".encode("cp1252"), "Save it as UTF-8, or give its encoding"),
        ("\n\n", "there are no rows"),
    ],
)
def test_doubtful_text_files_are_refused(text, message, tmp_path):
    with pytest.raises(ModgirtError, match=f"'data.csv'.*{message}"):
        read_text(tmp_path, text)


def test_options_settle_what_a_file_leaves_open(tmp_path):
    text = "a;n\nSüd;1.200\n".encode("cp1252")
    assert read_text(tmp_path, text, encoding="cp1252", decimal=",").values.tolist() == [
        ["Süd", 1200]
    ]


@pytest.mark.parametrize("kind", ["dta", "sav", "xlsx", "rds", "parquet", "csv.gz", "docx"])
def test_a_damaged_or_unknown_file_is_named(kind, tmp_path):
    (tmp_path / f"bad.{kind}").write_bytes(b"not a survey")
    with pytest.raises(ModgirtError, match=f"'bad.{kind}' (cannot be read|is not one of)"):
        read_survey(tmp_path / f"bad.{kind}")


def test_a_workbook_with_a_title_merged_cells_and_numbers_as_text(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "Polls"], [], [None, "place", "q"], [None, "a", 1], [None, None, " 2"]]:
        book.active.append(row)
    book.active.merge_cells("B5:B6")
    book.save(tmp_path / "book.xlsx")
    assert read_survey(tmp_path / "book.xlsx").values.tolist() == [["a", 1], ["a", 2]]
    book.copy_worksheet(book.active).title = "Copy"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ModgirtError, match="several sheets hold tables: 'Sheet', 'Copy'"):
        read_survey(tmp_path / "book.xlsx")
    assert len(read_survey(tmp_path / "book.xlsx", sheet="Copy")) == 2


def test_spss_labels_and_user_missing_codes(tmp_path):
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(
        pd.DataFrame({"q": [0, 1, 2, 3, 4, 2], "sex": [1, 1, 2, 2, 1, 3]}),
        path,
        column_labels={"q": "Welfare"},
        variable_value_labels={"q": {1: "less", 2: "more"}, "sex": {1: "man", 2: "woman"}},
        missing_ranges={"q": [0, {"lo": 3, "hi": 9}], "sex": [3]},
    )
    assert read_survey(path).q.dropna().tolist() == [1, 2, 2]
    assert read_survey(path, user_missing="keep").q.notna().all()
    for mode in ("blank", "keep"):
        data = read_survey(path, user_missing=mode)
        survey = tabulate("q ~ sex", data[data.index >= 0], response="q")
        assert (survey.items[0].label, survey.items[0].answer_labels) == (
            "Welfare",
            ("less", "more"),
        )
        assert list(survey.groups.index) == ["man", "woman"]
        assert survey.counts.tolist() == [[1, 0], [0, 1]]
        assert draft_codebook(data, ["q"]).missing[0] == "0; 3; 4"


def test_stata_codes_carry_the_order_whatever_their_labels(tmp_path):
    path, labels = tmp_path / "survey.dta", {1: "low", 5: "high", 8: "no answer", 9: "no answer"}
    data = pd.DataFrame({"q": [9, 8, 5, 4, 3, 2, 1, "a"]})
    pyreadstat.write_dta(
        data, path, variable_value_labels={"q": labels}, missing_user_values={"q": ["a"]}
    )
    with pytest.raises(ModgirtError, match="'8 = no answer', '9 = no answer', which may stand"):
        tabulate("q ~ 1", read_survey(path), response="q")
    survey = tabulate("q ~ 1", read_survey(path), response="q", codebook=draft_codebook(path))
    assert survey.items[0].answer_labels == ("low", "2", "3", "4", "high")


def test_a_tibble_with_factors_dates_and_labelled_vectors():
    data = read_survey(FILES / "survey.rds")
    assert data.day[0] == pd.Timestamp("2004-05-31")
    assert data.moment[0] == pd.Timestamp("2004-12-31 23:30")
    assert data.isna().sum().tolist() == [1, 1, 0, 3, 1, 1, 1, 1, 1]
    survey = tabulate("taxes + trust + worry + voted ~ region | day", data, periods="year")
    assert [item.answer_labels for item in survey.items[:3]] == [
        ("cut", "keep", "raise"),
        ("no", "yes"),
        ("low", "medium", "high"),
    ]
    assert (survey.items[0].label, list(survey.groups.index)) == ("Taxes", ["Nord", "Süd"])
    with pytest.raises(ModgirtError, match="data frames 'survey', 'other'"):
        read_survey(FILES / "two.RData")
    pd.testing.assert_frame_equal(read_survey(FILES / "two.RData", sheet="survey"), data)


def test_bundled_surveys_come_labelled():
    abortion = tabulate("abany + abrape ~ education | year", load_dataset("gss_abortion"))
    assert abortion.items[0].answer_labels == ("no", "yes")
    assert list(abortion.groups.index) == ["No diploma", "High school", "Some college", "College"]
    spending = tabulate("natfare + natarms ~ party", load_dataset("gss_spending"))
    assert spending.items[0].answer_labels == ("too much", "about right", "too little")
    too_little = spending.counts[:, 2] / spending.counts.sum(axis=1)
    assert too_little[0] > too_little[2] and too_little[3] < too_little[5]
    with pytest.raises(ModgirtError, match="Did you mean 'gss_spending'"):
        load_dataset("spending")
