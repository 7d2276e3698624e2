import _thread
import signal
import threading

import numpy as np
import pytest

from modgirt import ModgirtError
from modgirt.sampling import Progress, Settings, draw

SAMPLERS = ["nutpie", "pymc"]


class Normal:
    size = 3

    def evaluate(self, y):
        return -0.5 * np.sum((y - 1) ** 2), 1 - y

    def expand(self, y):
        return {"double": 2 * y}


def run(target=Normal, **options):
    options = {"seed": 1, "chains": 2, "cores": 1, "draws": 300, "tune": 100, **options}
    return draw(target, Settings.choose(**options), Progress(shown=False))


@pytest.fixture(scope="module")
def runs():
    return {sampler: run(sampler=sampler) for sampler in SAMPLERS}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_draws_follow_the_target_and_line_up_with_their_statistics(runs, sampler):
    draws, statistics, _ = runs[sampler]
    assert draws["double"].mean() == pytest.approx(2, abs=0.2)
    assert draws["double"].std() == pytest.approx(2, abs=0.2)
    assert statistics["lp"] == pytest.approx(-0.5 * np.sum((draws["double"] / 2 - 1) ** 2, -1))


def test_samplers_report_the_same_statistics(runs):
    first, second = ({name: v.dtype for name, v in runs[s][1].items()} for s in SAMPLERS)
    assert first == second


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_seed_reproduces_a_thinned_run(runs, sampler):
    draws, statistics, _ = run(sampler=sampler, thin=7, dtype="float32")
    np.testing.assert_array_equal(draws["double"], runs[sampler][0]["double"][:, 6::7].astype("f"))
    np.testing.assert_array_equal(statistics["lp"], runs[sampler][1]["lp"][:, 6::7])


def test_thinning_counts_every_divergence():
    class Cliff(Normal):
        def evaluate(self, y):
            value, slope = super().evaluate(y)
            return value - 1e6 * (abs(y[0] - 1) > 1.5), slope

    whole, thinned = (run(Cliff, sampler="nutpie", thin=thin)[1] for thin in (1, 30))
    assert thinned["n_diverging"].sum() == whole["diverging"].sum() > thinned["diverging"].sum()


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_ctrl_c_returns_nothing(sampler, request):
    # A process started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    pressed = threading.Event()

    class Interrupted(Normal):
        calls = 0

        def expand(self, y):
            self.calls += 1
            if self.calls > 50 and not pressed.is_set():
                pressed.set()
                _thread.interrupt_main()
            return super().expand(y)

    settings = Settings.choose(sampler=sampler, chains=2, cores=1, draws=100_000, tune=20)
    with pytest.raises(KeyboardInterrupt):
        draw(Interrupted, settings, Progress(shown=False))


def test_spare_cores_get_chains_of_their_own():
    settings = Settings.choose(cores=8)
    assert (settings.chains, settings.draws) == (8, 500)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "nutpy"}, "Did you mean 'nutpie'"),
        ({"draws": 0}, "draws must be a whole number from 1 up"),
        ({"draws": 10**9}, r"would take 48 GB.*thin="),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ModgirtError, match=message):
        run(**options)
