import matplotlib
import pytest
from synthetic import synthetic_fit

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    import matplotlib.pyplot as plt

    yield
    plt.close("all")


@pytest.fixture(scope="package")
def fit():
    return synthetic_fit(n_countries=3, draws=100, noise=0.1)


@pytest.fixture(scope="package")
def static():
    return synthetic_fit(n_countries=3, periods=None, draws=100)
