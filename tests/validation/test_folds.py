import numpy as np
import pandas as pd
import pytest

import modgirt
from modgirt.errors import ModgirtError, ModgirtWarning
from modgirt.validation.folds import held_out

SIMULATION = modgirt.simulate(groups=6, items=5, periods=4, seed=1)
SURVEY = SIMULATION.model().specification.survey


def test_cell_folds_are_a_partition_that_spreads_each_item():
    folds = held_out(SURVEY, "cell", 4, seed=1)
    assert sorted(np.concatenate(list(folds.values()))) == list(range(120))
    assert all((np.bincount(SURVEY.cell_item[cells]) == 6).all() for cells in folds.values())
    assert (folds[1] != held_out(SURVEY, "cell", 4, seed=2)[1]).any()


def test_a_group_period_is_held_out_whole():
    folds = held_out(SURVEY, "group_period", None, seed=1)
    assert len(folds) == 10
    for cells in folds.values():
        place = SURVEY.cell_period[cells] * 6 + SURVEY.cell_group[cells]
        assert (np.unique(place, return_counts=True)[1] == 5).all()


def test_last_periods_are_the_last_surveyed_ones():
    survey = SURVEY.subset(SURVEY.cell_period != 2)
    (cells,) = held_out(survey, "last_periods", 2, seed=1).values()
    assert cells.tolist() == np.flatnonzero(survey.cell_period > 0).tolist()


def test_a_table_of_folds_is_matched_by_label():
    table = pd.DataFrame(
        {"year": [2003, 2001], "region": ["region2", "region5"], "fold": ["b", "a"]}
    )
    folds = held_out(SURVEY, table, None, seed=1)
    assert list(folds) == ["a", "b"]
    assert set(zip(SURVEY.cell_period[folds["b"]], SURVEY.cell_group[folds["b"]], strict=True)) == {
        (2, 1)
    }
    with pytest.warns(ModgirtWarning, match="1 of 2 rows.*match no cell.*1990"):
        held_out(SURVEY, table.assign(year=[2003, 1990]), None, seed=1)


def test_an_item_is_never_held_out_whole():
    survey = SURVEY.subset((SURVEY.cell_item != 0) | (SURVEY.cell_period == 3))
    with pytest.warns(ModgirtWarning, match="'q1'.*These 6 cells stay in every fit"):
        (cells,) = held_out(survey, "last_periods", None, seed=1).values()
    assert len(cells) == 24 and 0 not in survey.cell_item[cells]


@pytest.mark.parametrize(
    ("folds", "k", "message"),
    [
        ("cells", None, "Did you mean 'cell'"),
        ("cell", 1, "from 2 to 120"),
        ("last_periods", 4, "from 1 to 3"),
        (5, None, "k="),
        (pd.DataFrame({"year": [2001]}), None, "needs a column 'fold'"),
        (pd.DataFrame({"year": [2001], "fold": 1}), 3, "leave out k="),
        (pd.DataFrame({"year": 2001, "fold": [1, 2]}), None, "several values.*year = 2001"),
        (pd.DataFrame({"region": ["x"], "fold": 1}), None, "match no cell"),
        (pd.DataFrame({"item": ["q1"], "fold": 1}), None, "No cell can be held out"),
    ],
)
def test_faults_are_named(folds, k, message):
    with pytest.raises(ModgirtError, match=message):
        held_out(SURVEY, folds, k, seed=1)
