"""Build the site with ``sphinx-build -W docs docs/_build/html``. It needs no network."""

from pathlib import Path

import jupytext

import modgirt

project = "modgirt"
release = modgirt.__version__

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_generated", "_templates"]
myst_enable_extensions = ["amsmath", "colon_fence", "deflist", "dollarmath"]
myst_heading_anchors = 3

nb_execution_mode = "cache"
nb_execution_timeout = 600
nb_execution_raise_on_error = True
nb_execution_in_temp = True
nb_merge_streams = True

autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False

html_theme = "pydata_sphinx_theme"
html_title = "modgirt"
html_show_copyright = False
html_theme_options = {"navigation_with_keys": False, "footer_start": [], "footer_end": []}


def write_lessons(app):
    """Turn the lessons into notebooks, which the site runs and offers for download."""
    folder = Path(app.srcdir, "lessons")
    folder.mkdir(exist_ok=True)
    for script in Path(app.srcdir).parent.glob("examples/lesson_*.py"):
        notebook = jupytext.read(script)
        notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
        jupytext.write(notebook, folder / f"{script.stem}.ipynb")


def setup(app):
    app.connect("builder-inited", write_lessons)
