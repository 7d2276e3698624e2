import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from modgirt import ModgirtError, ModgirtWarning
from modgirt.survey.linkage import check_linkage, find_linkage
from modgirt.survey.tabulate import tabulate


def asked(cells, **options):
    """A survey from (item, group, year) triples."""
    data = pd.DataFrame(cells, columns=["item", "g", "year"]).assign(yes=4, n=9)
    return tabulate("item ~ g | year", data, successes="yes", trials="n", **options)


def test_a_break_in_time_is_named_with_a_pooling_that_mends_it():
    cells = [("old", "a", y) for y in (2000, 2001, 2002)] + [("new", "a", 2003), ("new", "a", 2004)]
    message = r"2 parts.*Cut off from it: \(items 'new' in periods '2003', '2004'\).*periods=2 "
    with pytest.warns(ModgirtWarning, match=message):
        check_linkage(asked(cells))
    with warnings.catch_warnings(action="error"):
        check_linkage(asked(cells, periods=2))


def test_a_group_with_items_of_its_own_is_named():
    cells = [("x", "a", 1), ("x", "b", 1), ("x", "b", 2), ("y", "c", 1), ("y", "c", 2)]
    with pytest.warns(ModgirtWarning, match="items 'y' in groups 'c'.*Add an item"):
        check_linkage(asked(cells))


def test_bridges_are_reported():
    cells = [("old", "a", 1), ("link", "a", 1), ("link", "a", 2), ("new", "a", 2)]
    assert "only bridge between some others: 'link'" in find_linkage(asked(cells)).describe()


def test_data_in_which_nothing_can_be_compared_are_refused():
    with pytest.raises(ModgirtError, match="No item was asked in two groups or periods"):
        check_linkage(asked([("x", "a", 1), ("y", "b", 1)]))
    with pytest.raises(ModgirtError, match="one group in one period"):
        check_linkage(asked([("x", "a", 1), ("y", "a", 1)]))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 2), st.integers(0, 2)), min_size=1))
def test_parts_and_bridges_agree_with_brute_force(cells):
    survey = asked(sorted(cells))
    incidence = np.zeros((len(survey.items), 9))
    incidence[survey.cell_item, 3 * survey.cell_period + survey.cell_group] = 1

    def n_parts(rows):
        return connected_components(rows @ rows.T)[0] if len(rows) else 0

    linkage = find_linkage(survey)
    assert linkage.n_parts == n_parts(incidence)
    more = [n_parts(np.delete(incidence, q, 0)) > linkage.n_parts for q in range(len(incidence))]
    assert linkage.bridges() == [item.name for item, m in zip(survey.items, more, strict=True) if m]
