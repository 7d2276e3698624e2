from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import modgirt
from modgirt import ModgirtError, ModgirtWarning, compare, cross_validate

QUICK = {"method": "approximate", "draws": 100, "chains": 4, "progressbar": False}
SIMULATION = modgirt.simulate(
    groups=30, items=14, n_dims=2, categories=(2, 4), group_size=3000, concentration=200, seed=1
)
MODEL = SIMULATION.model()


@pytest.fixture(scope="module")
def result():
    return cross_validate(MODEL, k=4, fit_options=QUICK, seed=1)


def test_the_true_model_beats_the_mean_and_is_calibrated(result):
    own, reference = result.table.loc["model"], result.table.loc["group-and-item mean"]
    assert reference["mae_diff"] > 4 * reference["mae_diff_se"]
    assert reference["mae_diff"] == pytest.approx(reference["mae"] - own["mae"])
    assert own["coverage"] == pytest.approx(0.8, abs=0.06)
    assert "420 cells held out in 4 fold(s); coverage of 80% intervals; approx" in repr(result)


def test_compare_finds_the_number_of_dimensions():
    table = compare(MODEL, n_dims=(1, 2, 3), k=4, fit_options=QUICK, seed=1).table
    difference = table.loc["1 dimension"]
    assert difference["log_score_diff"] < -4 * difference["log_score_diff_se"]
    assert table.loc["2 dimensions", "log_score_diff"] >= -2 * table["log_score_diff_se"].iloc[1]


def test_held_out_answers_do_not_reach_the_fit():
    folds = pd.DataFrame({"region": ["region01", "region02"], "item": ["q01", "q03"], "fold": 1})
    data = SIMULATION.data.copy()
    data.loc[(data["region"] == "region01") & (data["item"] == "q01"), "n"] = [1, 5000]
    changed = modgirt.Model(SIMULATION.formula, data, **SIMULATION.arguments)
    one, two = (
        cross_validate(model, folds=folds, fit_options=QUICK, seed=1).cells
        for model in (MODEL, changed)
    )
    assert one["log_score"][1] == two["log_score"][1]
    assert one["log_score"][0] > two["log_score"][0]


@pytest.mark.parametrize("folds", ["cell", "group_period", "last_periods"])
def test_every_scheme_works_for_people_who_answer_several_items(folds):
    simulation = modgirt.simulate(
        groups=20, periods=4, rows="people", group_size=100, items_per_person=6, seed=1
    )
    k = 1 if folds == "last_periods" else 3
    table = cross_validate(simulation.model(), folds=folds, k=k, fit_options=QUICK, seed=1).table
    assert table.loc["model", "coverage"] == pytest.approx(0.8, abs=0.08)


def test_threads_give_the_same_result(result):
    with ThreadPoolExecutor(2) as executor:
        threaded = cross_validate(MODEL, k=4, fit_options=QUICK, executor=executor, seed=1)
    pd.testing.assert_frame_equal(threaded.cells, result.cells)


def test_a_local_dask_cluster_gives_the_same_result(result):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        executor = client.get_executor()
        remote = cross_validate(MODEL, k=4, fit_options=QUICK, executor=executor, seed=1)
        sampled = {"draws": 20, "chains": 2}
        with pytest.warns(ModgirtWarning, match="2 of 2 fits did not converge: 'model, run 1'"):
            study = modgirt.simulation_study(
                modgirt.simulate, runs=2, fit_options=sampled, executor=executor, seed=1
            )
    pd.testing.assert_frame_equal(remote.cells, result.cells)
    assert study.table.loc[("model", "ideal_point", "dim1"), "correlation"] > 0.95


def test_fits_that_do_not_converge_are_named():
    short = {"draws": 20, "chains": 2, "cores": 1, "progressbar": False}
    with pytest.warns(ModgirtWarning, match="2 of 2 fits did not converge: 'model, fold 1'"):
        result = cross_validate(MODEL, k=2, fit_options=short, seed=1)
    assert "2 of 2 fits did not converge" in repr(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cross_validate(SIMULATION), "Pass the model, not its fit"),
        (lambda: cross_validate(MODEL, ci_prob=80), "between 0 and 1"),
        (lambda: cross_validate(MODEL, fit_options={"draw": 5}), "Did you mean 'draws'"),
        (lambda: cross_validate(MODEL, fit_options={"seed": 5}), "beside fit_options="),
        (lambda: cross_validate(MODEL, executor=4), "concurrent.futures executor"),
        (lambda: cross_validate(MODEL, folds="last_periods"), "two or more surveyed periods"),
        (lambda: compare(MODEL), "either models by name"),
        (lambda: compare([MODEL, MODEL]), "either models by name"),
        (lambda: compare({"a": MODEL}), "two or more models"),
        (lambda: compare(MODEL, n_dims=(0, 1)), "whole number of at least 1"),
        (
            lambda: compare({"a": MODEL, "b": modgirt.simulate(seed=1).model()}),
            "'a' and 'b' have different cells or counts",
        ),
    ],
)
def test_faults_are_named(call, message):
    with pytest.raises(ModgirtError, match=message):
        call()
