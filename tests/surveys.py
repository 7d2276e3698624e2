"""A small made-up survey, and ways to compare tabulations."""

import numpy as np
import pandas as pd

ITEMS = ["q1", "q2", "q3"]
WIDE = "q1 + q2 + q3 ~ region*sex | year"
LONG = "item ~ region*sex | year"


def wide_survey(n=400, seed=0):
    """People with a binary, a three-point and a five-point item, some of them unanswered."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "id": np.arange(n),
            "year": rng.choice([2000, 2001, 2005], n),
            "region": rng.choice(["Nord", "Süd", "West"], n),
            "sex": rng.choice(["f", "m"], n),
            "wt": rng.lognormal(0, 0.5, n).round(4),
        }
    )
    for item, size in zip(ITEMS, [2, 3, 5], strict=True):
        data[item] = np.where(rng.random(n) < 0.1, np.nan, rng.integers(1, size + 1, n))
    return data


def lengthened(wide):
    others = [column for column in wide if column not in ITEMS]
    return wide.melt(others, ITEMS, var_name="item", value_name="response")


def assert_same_counts(one, other):
    assert [(i.name, i.answers) for i in one.items] == [(i.name, i.answers) for i in other.items]
    assert list(one.groups.index) == list(other.groups.index)
    assert one.periods is other.periods or list(one.periods) == list(other.periods)
    for name in ("cell_item", "cell_period", "cell_group", "counts"):
        np.testing.assert_allclose(getattr(one, name), getattr(other, name), rtol=1e-12)
