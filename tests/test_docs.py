"""The code in the docs runs, and every public name has an example that runs.

Pages with ``{code-cell}`` blocks, and the lessons, are run when the site is built.
"""

import doctest
import inspect
import re
import runpy
from operator import attrgetter
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import modgirt

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [p for p in sorted(ROOT.glob("docs/*.md")) if FENCE.search(p.read_text(encoding="utf-8"))]
PUBLIC = [
    *(name for name in modgirt.__all__ if name != "plot"),
    *(f"plot.{name}" for name in modgirt.plot.__all__),
]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for fence in FENCE.finditer(text):
        # Blank lines in front make a traceback point at the page's own line.
        code = "\n" * text.count("\n", 0, fence.start(1)) + fence[1]
        exec(compile(code, page, "exec"), names)


def documented(name):
    """A public object by name, and the public methods of a class."""
    value = attrgetter(name)(modgirt)
    methods = vars(value).items() if inspect.isclass(value) else ()
    return {name: value} | {
        f"{name}.{key}": method
        for key, method in methods
        if inspect.isfunction(method) and not key.startswith("_")
    }


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_of_a_public_name_run(name):
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    for title, value in documented(name).items():
        if inspect.isclass(value) and issubclass(value, Exception):
            continue
        # Only these are in scope, so that an example can be pasted as it stands.
        names = {"modgirt": modgirt, "np": np, "pd": pd}
        test = doctest.DocTestParser().get_doctest(value.__doc__ or "", names, title, None, None)
        assert any(not example.options.get(doctest.SKIP) for example in test.examples), title
        assert not runner.run(test).failed


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^   ([\w.]+)$", (ROOT / "docs/api.rst").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(PUBLIC)


@pytest.mark.filterwarnings("error::modgirt.ModgirtWarning")
def test_the_quickstart_finds_that_the_parties_changed_places():
    runpy.run_path(str(ROOT / "examples/quickstart.py"), run_name="__main__")
    table = pd.read_csv("output/quickstart.csv").query("dimension == 'medical'")
    support = table.pivot(index="period", columns="party", values="mean")
    lead = support["Democrat"] - support["Republican"]
    assert lead[1972] < 0 < 1 < lead[2016]
    assert plt.imread("output/quickstart.png").std() > 0
