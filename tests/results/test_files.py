import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from synthetic import synthetic_fit

import modgirt
from modgirt import ModgirtError, export, load, save, tidy_draws
from modgirt.record import metadata
from modgirt.results.files import FORMAT_VERSION
from modgirt.results.tree import assemble
from modgirt.specification import Specification
from modgirt.survey.tabulate import tabulate

IN_A_NEW_PROCESS = """
import sys
import matplotlib
matplotlib.use("Agg")
import modgirt

fit = modgirt.identify(modgirt.load("fit.nc"), rotation="oblimin", anchors={"économie": "q00"})
national = modgirt.poststratify(fit, by="country")
assert {"NA", "Côte d'Ivoire"} < set(modgirt.summary(national)["country"])
assert modgirt.predict(fit, kind="counts").notnull().all()
modgirt.plot.trends(national)
modgirt.report(fit, "report.html")
assert not {"pymc", "pytensor", "numba", "nutpie"} & set(sys.modules)
"""


@pytest.mark.parametrize(
    "options",
    [
        {"layered": True, "item_bias": ["country"], "item_drift": True, "spread": ["sex"]},
        {"hierarchical": True, "confirmatory": True, "dtype": np.float32},
        {"periods": None, "n_dims": 1, "method": "approximate"},
        {"periods": ["1999/00", "2000/01"]},
        {"periods": list(pd.to_datetime(["2020-01-01", "2020-02-01"]))},
    ],
)
def test_a_fit_comes_back_the_same(options, tmp_path):
    fit = synthetic_fit(**options, draws=5)
    save(fit, tmp_path / "fit.nc")
    save(load(tmp_path / "fit.nc"), tmp_path / "fit.nc")
    loaded = load(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded, fit)
    assert_allclose(modgirt.predict(loaded, seed=1), modgirt.predict(fit, seed=1))
    assert {"formula", "priors", "run", "versions"} <= set(metadata(loaded))
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]


def test_case_25_a_saved_fit_works_in_a_process_without_pymc(tmp_path):
    save(synthetic_fit(draws=20), tmp_path / "fit.nc")
    subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS], cwd=tmp_path, check=True)
    assert "Ivoire" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore:.*counts as a level", "ignore::pandas.errors.InvalidColumnName")
@pytest.mark.parametrize("name", ["âge 100%", "town/country", "group"])
def test_case_25_awkward_names_of_grouping_variables(name, tmp_path):
    levels = pd.Categorical(["NA", "Åland", "Zürich"])
    rows = pd.MultiIndex.from_product(
        [levels, ["a", "b"], [0, 1]], names=[name, "item", "response"]
    )
    survey = tabulate(f"item ~ `{name}`", rows.to_frame(index=False).assign(k=5), counts="k")
    rng = np.random.default_rng(0)
    shapes = {"ideal_point": (1, 3, 1), "loading": (2, 1), "cutpoint": (2,)}
    draws = {key: rng.normal(size=(1, 8, *shape)) for key, shape in shapes.items()}
    save(
        modgirt.identify(assemble(Specification(survey, ("dim1",)), draws, {}, {})), tmp_path / "f"
    )
    fit = load(tmp_path / "f")
    assert modgirt.predict(fit, rows.to_frame(index=False)).sizes["row"] == 12
    assert modgirt.summary(modgirt.poststratify(fit, by=name)).iloc[:, 0].tolist() == list(
        levels.categories
    )
    assert len(modgirt.contrast(fit, {name: "NA"}, {name: "Åland"})) == 1
    export(fit, tmp_path / "draws.dta")


def test_case_18_a_failed_save_leaves_the_earlier_file_and_the_draws(tmp_path):
    fit = synthetic_fit(draws=5)
    save(fit, tmp_path / "fit.nc")
    broken = fit.copy()
    broken["posterior"]["notes"] = xr.DataArray(np.array([{}, object()]), dims="note")
    with pytest.raises((ValueError, TypeError)):
        save(broken, tmp_path / "fit.nc")
    with pytest.raises(ModgirtError):
        modgirt.identify(fit, anchors={"a": "nothing"})
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]
    xr.testing.assert_identical(load(tmp_path / "fit.nc"), fit)


def test_other_files_are_refused(tmp_path):
    fit = synthetic_fit(draws=5)
    save(fit, tmp_path / "whole.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "whole.nc").read_bytes()[:5000])
    (tmp_path / "text.nc").write_text("item,response")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    for name in ("cut.nc", "text.nc", "other.nc"):
        with pytest.raises(ModgirtError, match="not a fit written by"):
            load(tmp_path / name)
    fit.attrs["modgirt_format"] = FORMAT_VERSION + 1
    fit.to_netcdf(tmp_path / "newer.nc", engine="h5netcdf")
    with pytest.raises(ModgirtError, match="Upgrade modgirt"):
        load(tmp_path / "newer.nc")
    with pytest.raises(ModgirtError, match="no folder"):
        save(fit, tmp_path / "absent" / "fit.nc")
    with pytest.raises(ModgirtError, match="is a folder"):
        save(fit, tmp_path)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_still_loads(version):
    stem = Path(__file__).parent / "formats" / f"version_{version}"
    fit, then = load(stem.with_suffix(".nc")), json.loads(stem.with_suffix(".json").read_text())
    national = modgirt.poststratify(modgirt.identify(fit), by="country")
    assert_allclose(national.values[0, 0].ravel(), then["national"], atol=1e-5)
    assert_allclose(modgirt.predict(fit).values[0, 0, :10], then["predict"], atol=1e-5)
    assert modgirt.diagnose(fit).converged is False


@pytest.mark.parametrize("name", ["draws.csv", "draws.csv.gz", "draws.dta"])
def test_exported_draws_keep_their_labels(name, tmp_path):
    fit = synthetic_fit(draws=6)
    export(fit, tmp_path / name)
    path = tmp_path / name
    table = (
        pd.read_stata(path) if name.endswith("dta") else pd.read_csv(path, keep_default_na=False)
    )
    assert list(table) == list(tidy_draws(fit))
    assert_allclose(table["ideal_point"], fit.posterior["ideal_point"].values.ravel())
    row = table.iloc[777]
    place = {dim: row[dim] for dim in fit.posterior["ideal_point"].dims}
    assert row["ideal_point"] == pytest.approx(fit.posterior["ideal_point"].sel(place))
    assert {"NA", "Côte d'Ivoire"} < set(table["country"])


def test_labels_stay_text_in_a_spreadsheet(tmp_path):
    export(pd.DataFrame({"=a": ["=1+1", "@x", "-2", "65+"], "mean": -1.5}), tmp_path / "t.csv")
    lines = ["'=a,mean", "'=1+1,-1.5", "'@x,-1.5", "-2,-1.5", "65+,-1.5"]
    assert (tmp_path / "t.csv").read_text().splitlines() == lines
    with pytest.raises(ModgirtError, match=r"must end in \.csv"):
        export(pd.DataFrame(), tmp_path / "t.xlsx")
