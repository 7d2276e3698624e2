import io
import subprocess
import sys
from inspect import signature

import pandas as pd
import pytest
from surveys import WIDE, wide_survey

import modgirt
from modgirt.cli import main
from modgirt.cli.inputs import build_model
from modgirt.cli.parser import build_parser

HOSTILE = "=HYPERLINK(1)"
FORMULA = "natfare + natarms + natenvir + natrace ~ party*sex"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wide_survey().to_csv("survey.csv", index=False)
    return tmp_path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    data = modgirt.load_dataset("gss_spending")
    data.assign(sex=data.sex.replace("Male", HOSTILE)).to_csv(folder / "gss.csv", index=False)
    arguments = ["fit", str(folder / "gss.csv"), FORMULA, "--method=approximate", "--seed=1"]
    assert main([*arguments, "--draws=50", "-o", str(folder / "fit.nc")]) == 0
    return folder / "fit.nc"


def test_every_option_of_a_model_and_of_a_fit_has_a_flag():
    flags = set(vars(build_parser().parse_args(["fit", "data.csv", "q ~ 1", "-o", "fit.nc"])))
    options = {*signature(modgirt.Model).parameters, *signature(modgirt.Model.fit).parameters}
    assert options - flags == {"self", "misspelt", "identify"}


def test_flags_reach_the_model(folder):
    pd.DataFrame({"region": ["East", "West"], "sex": "f"}).to_csv("census.csv")
    regions = pd.DataFrame({"region": ["East", "Nord", "Süd", "West"], "income": [1, 4, 2, 3]})
    regions.to_csv("regions.csv", index=False)
    polls = {"item": "old", "region": "West", "sex": "f", "when": [1999, 2000], "yes": 40, "n": 900}
    pd.DataFrame(polls).to_excel("polls.xlsx", index=False)
    flags = (
        "--weights wt --periods 1999,2000,2001,2005 --population census.csv --n-dims 2 "
        "--predictors income --attributes regions.csv --evolving --zeros a=q2 --zeros b=q1 "
        "--signs a=-q1 --signs b=q2 --priors lag=2.5 --no-overdispersion --independent-answers "
        "--item-bias region,sex --item-drift --spread sex "
        "--source polls.xlsx items=item period=when percent=yes trials=n"
    )
    options = build_parser().parse_args(["check", "survey.csv", WIDE, *flags.split()])
    model = build_model(options).specification
    assert model.survey.periods.tolist() == [1999, 2000, 2001, 2005]
    assert (len(model.survey.items), len(model.survey.groups)) == (4, 7)
    assert model.survey.account["weights"] == ["wt"]
    assert model.constraints.sign[:2].tolist() == [[-1, 0], [0, 1]]
    assert model.predictors.evolving and model.priors.lag == 2.5
    assert (model.item_bias, model.spread) == (("region", "sex"), ("sex",))
    assert model.item_drift and model.independent_answers and not model.overdispersion


def test_a_drafted_codebook_mends_what_check_refuses(folder, capsys):
    wide_survey().fillna(-99).to_csv("survey.csv", index=False, sep=";", decimal=",")
    assert main(["check", "survey.csv", WIDE]) == 2
    assert "'-99', which may stand for" in capsys.readouterr().err
    assert main(["codebook", "survey.csv", "-o", "book.csv"]) == 0
    assert main(["check", "survey.csv", WIDE, "--codebook", "book.csv", "-o", "counts.csv"]) == 0
    assert "missing codes dropped" in capsys.readouterr().out
    assert pd.read_csv("counts.csv").n.sum() == wide_survey().filter(like="q").count().sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "absent.csv", WIDE], "There is no file 'absent.csv'"),
        (["check", "survey.csv", "q1 + q2 ~ regoin"], "Did you mean 'region'?"),
        (["check", "survey.csv", WIDE, "--priors", "lag=high"], "must be a positive number"),
        (["check", "survey.csv", WIDE, "--source", "survey.csv", "wieghts=wt"], "'weights'?"),
        (["check", "survey.csv", WIDE, "--encoding", "runes"], "unknown encoding: runes"),
        (["check", "survey.csv", WIDE, "-o", "survey.csv"], "would overwrite an input"),
        (["fit", "survey.csv", WIDE, "-o", "absent/fit.nc"], "Cannot write in"),
        (["fit", "survey.csv", WIDE, "-o", "fit.nc", "--draws", "0"], "draws must be a whole"),
        (["codebook", "survey.csv", "-o", "survey.csv"], "may hold your edits"),
        (["summary", "survey.csv"], "is not a fit"),
    ],
)
def test_bad_input_gives_a_message_and_code_2(arguments, message, folder, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_a_summary_is_the_librarys_and_safe_in_a_spreadsheet(saved, capsys):
    assert main(["summary", str(saved), "--ci-prob", "0.5"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    expected = modgirt.summary(modgirt.load(saved), ci_prob=0.5)
    pd.testing.assert_series_equal(table.lower, expected.lower)
    assert set(table.sex) == {"Female", f"'{HOSTILE}"}


def test_a_summary_can_anchor_average_and_list_draws(saved, capsys):
    assert main(["summary", str(saved), "--by", "party", "--anchors", "left=natfare"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out)).set_index("party")
    assert set(table.dimension) == {"left"}
    assert table["mean"]["Democrat"] > 0 > table["mean"]["Republican"]
    assert main(["summary", str(saved), "--variable", "loading", "--draws"]) == 0
    assert pd.read_csv(io.StringIO(capsys.readouterr().out)).draw.nunique() == 50


def test_a_report_is_written(saved, tmp_path):
    assert main(["report", str(saved), "-o", str(tmp_path / "report.html")]) == 0
    assert "natfare" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_fit_that_has_not_converged_is_saved_with_code_3(saved, tmp_path, capsys):
    arguments = ["fit", str(saved.with_name("gss.csv")), FORMULA, "--draws=20", "--tune=30"]
    assert main([*arguments, "--chains=2", "--seed=1", "-o", str(tmp_path / "fit.nc")]) == 3
    assert "modgirt: warning:" in capsys.readouterr().err
    assert modgirt.load(tmp_path / "fit.nc")["posterior"].sizes["draw"] == 20


def test_check_imports_no_sampler(folder):
    script = (
        "import sys; from modgirt.cli import main; "
        f"assert not main(['check', 'survey.csv', {WIDE!r}]); "
        "assert not {'pymc', 'numba', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
