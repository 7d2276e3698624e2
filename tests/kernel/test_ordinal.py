import numpy as np
import pytest
from scipy import special, stats

from modgirt.kernel import ordinal
from modgirt.kernel.compiling import entry


def call_intervals(z, counts, edge, concentration, logit, work):
    return ordinal.intervals(z, counts, edge, concentration, logit, work)


# The cache finds a function's callees from the package that it claims to belong to.
call_intervals.__module__ = "modgirt.kernel"


def evaluate(bounds, counts, concentration=0.0, logit=False):
    """For (cut, cell) bounds and (answer, cell) counts: value, gradient, concentration's slope."""
    n = bounds.shape[1]
    z = np.concatenate([np.full(n, -ordinal.ENDLESS), bounds.ravel(), np.full(n, ordinal.ENDLESS)])
    work = np.empty((ordinal.WORK_ROWS, len(z)))
    arguments = (z, counts.ravel().astype(float), n, concentration, logit, work)
    value, pull = entry(call_intervals, *arguments)(*arguments)
    return value, work[0, n:-n].reshape(bounds.shape), pull


def log_probabilities(bounds, link):
    ends = np.full((1, bounds.shape[1]), np.inf)
    lower, upper = np.vstack([-ends, bounds]), np.vstack([bounds, ends])
    lower, upper = np.where(lower > 0, -upper, lower), np.where(lower > 0, -lower, upper)
    return link.logcdf(upper) + np.log(-np.expm1(link.logcdf(lower) - link.logcdf(upper)))


def reference(bounds, counts, concentration, logit):
    log_p = log_probabilities(bounds, stats.logistic if logit else stats.norm)
    if not concentration:
        return np.sum(counts * log_p)
    a = concentration * np.exp(log_p)
    terms = special.gammaln(a + counts + (counts == 0)) - special.gammaln(a + 1)
    return np.sum((terms + np.log(concentration) + log_p)[counts > 0])


@pytest.mark.parametrize("logit", [False, True])
@pytest.mark.parametrize("concentration", [0.0, 0.7, 300.0])
@pytest.mark.parametrize("reach", [2, 40, 700])
@pytest.mark.parametrize("n_answers", [2, 5])
def test_value_and_gradient_match_scipy_even_in_far_tails(logit, concentration, reach, n_answers):
    random = np.random.default_rng(1)
    gaps = random.uniform(0.1, 1, (n_answers - 1, 37))
    bounds = np.cumsum(gaps, axis=0) + np.linspace(-reach, reach, 37)
    counts = random.gamma(1, 5, (n_answers, 37)) * (random.random((n_answers, 37)) > 0.3)
    value, gradient, pull = evaluate(bounds, counts, concentration, logit)
    assert value == pytest.approx(reference(bounds, counts, concentration, logit), rel=1e-11)

    step = 1e-5 * random.standard_normal(bounds.shape)
    up, down = (
        reference(bounds + s * step, counts, concentration * (1 + s * 1e-5), logit) for s in (1, -1)
    )
    predicted = np.sum(gradient * step) + pull * concentration * 1e-5
    assert predicted == pytest.approx((up - down) / 2, rel=1e-5)


@pytest.mark.parametrize("location", [-40.0, 40.0])
def test_a_middle_answer_far_from_its_cutpoints_pulls_back(location):
    bounds = np.array([[-0.5], [0.5]]) - location
    value, gradient, _ = evaluate(bounds, np.array([[0], [1], [0]]))
    assert value == pytest.approx(stats.norm.logsf(39.5), rel=1e-12)
    assert -gradient.sum() == pytest.approx(-np.sign(location) * 39.525, abs=1e-3)


def test_a_zero_count_with_no_probability_adds_nothing():
    value, gradient, _ = evaluate(np.array([[50.0], [60.0]]), np.array([[3], [0], [0]]))
    assert value == pytest.approx(0, abs=1e-13)
    assert gradient == pytest.approx(0, abs=1e-13)
