import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from html.parser import HTMLParser

import pytest
from synthetic import synthetic_fit

import modgirt
from modgirt import ModgirtError
from modgirt.record import metadata, with_metadata
from modgirt.reporting.methods import methods_paragraph

MARKUP = '<b id="x">R&D</b> $a^$'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = Counter(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data + " "


def written(fit, folder):
    return Page(modgirt.report(fit, folder / "fit.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """A report in which every text that comes from a user is markup."""
    fit = synthetic_fit(n_countries=2, n_items=4, sexes=(MARKUP, "é"), item_bias=["sex"], draws=400)
    fit = modgirt.identify(fit, anchors={MARKUP: "q00"}, rotation="oblimin")
    record = metadata(fit) | {"formula": MARKUP}
    record["items"][0] |= {"label": MARKUP, "answer_labels": [MARKUP, "yes"]}
    record["account"] = {
        **{"rows_read": 12345, "rows_used": 12000, "dropped": {MARKUP: 345}, "people": 12000},
        **{"raw_n": 40000, "effective_n": 31000.4, "weights": [MARKUP], "notes": [MARKUP]},
    }
    path = tmp_path_factory.mktemp("report") / "fit.html"
    return fit, modgirt.report(with_metadata(fit, record), path, title=MARKUP)


def test_the_page_stands_alone_and_text_stays_text(marked):
    fit, path = marked
    page = Page(path.read_text(encoding="utf-8"))
    assert not page.tags.keys() & {"b", "script", "link"}
    assert page.text.count(MARKUP) > 8
    assert all(link.startswith(("#", "data:image/png;base64,")) for link in page.links)
    assert page.tags["img"] == 8
    loading = float(fit["posterior"]["loading"].sel(item="q00", dimension=MARKUP).mean())
    for expected in (f"{loading:.3f}", "12,345", "The chains converged", "Item bias", "oblimin"):
        assert expected in page.text


def test_a_browser_builds_the_same_page(marked, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-quic --disable-component-update --enable-logging=stderr --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path}", marked[1].as_uri()]
    seen = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    assert Page(seen.stdout).tags == Page(marked[1].read_text(encoding="utf-8")).tags
    assert "CONSOLE" not in seen.stderr


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({"periods": None, "n_dims": 1}, "over the surveyed groups", "random walk"),
        ({"n_countries": 1, "sexes": ["all"], "n_dims": 1}, "the public as a whole", "rotation"),
        ({"confirmatory": True, "correlation": 0.5}, "Correlations between", "varimax"),
        ({"method": "approximate", "n_dims": 1}, "This fit is an approximation", "No-U-Turn"),
        ({"hierarchical": True, "n_dims": 1, "spread": ["sex"]}, "partially pooled", "random walk"),
    ],
)
def test_each_kind_of_fit(options, present, absent, tmp_path):
    fit = synthetic_fit(**{"n_countries": 2, "n_items": 4, "draws": 30} | options)
    text = written(fit, tmp_path).text
    assert present in text
    assert absent not in text
    assert "nan" not in text.split()
    assert ("has not converged, so do not report it" in text) == ("method" not in options)


def test_the_methods_paragraph_follows_the_fit():
    fit = synthetic_fit(overdispersion=False, layered=True, item_drift=True, draws=300)
    fit = modgirt.identify(fit, standardize="first", rotation="promax")
    text = methods_paragraph(fit, modgirt.diagnose(fit), 0.8)
    for expected in (
        "8 items on 2 dimensions",
        "10 groups, defined by country and sex, in 4 periods from 2000 to 2003 (1 without",
        "Counts are multinomial.",
        "Because people answer several items",
        "may drift",
        "over the first period's groups",
        "an oblique promax rotation",
        "2 chains, keeping 300 draws",
        "80% equal-tailed",
    ):
        assert expected in text


def test_a_refusal_leaves_files_alone(tmp_path):
    fit = synthetic_fit(draws=10)
    for name in ("fit.nc", "fit.html"):
        (tmp_path / name).write_text("earlier")
    with pytest.raises(ModgirtError, match=r"end its name in \.html"):
        modgirt.report(fit, tmp_path / "fit.nc")
    with pytest.raises(ModgirtError, match="ci_prob"):
        modgirt.report(fit, tmp_path / "fit.html", ci_prob=90)
    with pytest.raises(ModgirtError, match="not identified"):
        modgirt.report(synthetic_fit(identified=False, draws=10), tmp_path / "fit.html")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"] * 2


def test_a_saved_fit_is_plotted_and_reported_without_a_sampler(tmp_path):
    modgirt.save(synthetic_fit(n_items=3, draws=20), tmp_path / "fit.nc")
    script = """
import json, sys, modgirt
from matplotlib.figure import Figure
fit = modgirt.identify(modgirt.load("fit.nc"), rotation="quartimax")
figure = Figure()
modgirt.plot.trends(modgirt.poststratify(fit, by="country"), ax=figure)
modgirt.predict(fit)
modgirt.report(fit, "fit.html")
key = [text.get_text() for text in figure.legends[0].get_texts()]
print(json.dumps({"key": key, "modules": list(sys.modules)}))
"""
    output = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    assert {"Côte d'Ivoire", "NA"} <= set(output["key"])
    assert not {"pymc", "pytensor", "numba", "matplotlib.pyplot"} & set(output["modules"])
    assert "Côte d'Ivoire" in Page((tmp_path / "fit.html").read_text(encoding="utf-8")).text


@pytest.mark.parametrize(("paths", "n_figures"), [("", 1), ("y ~ 0.5*x + 0.3*x:x", 3)])
def test_an_sem(paths, n_figures, tmp_path):
    simulation = modgirt.simulate_sem(f"x =~ a1..a3; y =~ b1..b3; {paths}", n_people=200, seed=1)
    page = written(simulation.model().fit(method="approximate", seed=1), tmp_path)
    assert "2 factors, measured by the answers of 200 people to 6 items" in page.text
    assert ("Standardised paths" in page.text) == bool(paths)
    assert page.tags["img"] == n_figures
