import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from synthetic import synthetic_fit

from modgirt import ModgirtError, plot
from modgirt.plot import style

# Read as mathematics, this fails to render.
AWKWARD = r"_$\nonsense^$ and a very long tail that goes on and on and on"


@settings(derandomize=True, deadline=None)
@given(st.text("ab $\\-\n", max_size=80), st.integers(6, 20), st.integers(1, 3))
def test_any_text_fits_and_is_not_mathematics(value, width, lines):
    label = style.text(value, width, lines)
    assert not is_math_text(label)
    shown = label.replace(r"\$", "$").split("\n")
    assert len(shown) <= lines
    assert max(map(len, shown)) <= width


def test_shortened_names_keep_the_ends_that_tell_them_apart():
    assert (
        style.text("Should the government spend more on schools", 24) == "Should the gove… schools"
    )


@pytest.fixture(scope="module")
def awkward():
    fit = synthetic_fit(n_countries=2, n_items=4, sexes=(AWKWARD, "$1 to $2"), draws=10)
    posterior = fit["posterior"].to_dataset()
    fit["posterior"] = posterior.assign_coords(
        dimension=[AWKWARD, "$"],
        item_label=("item", [AWKWARD] * 4),
        item_domain=("item", [AWKWARD, "b"] * 2),
    )
    return fit


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "draw",
    [
        plot.trends,
        plot.ideal_points,
        lambda fit, ax: plot.groups(fit, color="sex", ax=ax),
        plot.predictors,
        plot.loadings,
        plot.loading_heatmap,
        plot.loadings_by_domain,
        lambda fit, ax: plot.loadings_against(fit, fit["posterior"]["loading"][0, 0], ax=ax),
        plot.item_curves,
        lambda fit, ax: plot.predictive_check(fit, items="q01", ax=ax),
        plot.coverage,
    ],
)
def test_every_figure_renders_awkward_text_and_changes_no_setting(awkward, draw):
    before, figure = dict(matplotlib.rcParams), Figure()
    axes = np.ravel(draw(awkward, ax=figure))
    figure.draw_without_rendering()
    assert dict(matplotlib.rcParams) == before
    assert not plt.get_fignums()
    left, bottom, right, top = figure.get_tightbbox().extents
    assert min(left, bottom, figure.get_figwidth() - right, figure.get_figheight() - top) > -0.01

    own = Figure(figsize=(9, 3)).subplots(1, len(axes))
    assert list(np.ravel(draw(awkward, ax=own))) == list(np.ravel(own))
    assert np.ravel(own)[0].figure.get_figwidth() == 9


def test_a_hundred_rows_do_not_overlap():
    ax = plot.loadings(synthetic_fit(n_items=100, n_dims=1, periods=None, draws=10))
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 100


def test_the_wrong_number_of_axes(fit):
    with pytest.raises(ModgirtError, match=r"2 panel.*not 1"):
        plot.loadings(fit, ax=Figure().subplots())
    used = Figure()
    used.subplots()
    with pytest.raises(ModgirtError, match="already has axes"):
        plot.loadings(fit, ax=used)


def test_figures_too_large_to_read_are_refused():
    with pytest.raises(ModgirtError, match="201 panels"):
        style.panels(None, 201)
    with pytest.raises(ModgirtError, match="1001 rows"):
        style.rows_size(range(1001))
