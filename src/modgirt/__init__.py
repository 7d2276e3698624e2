"""Scale public opinion with the MODGIRT model, and people with ordinal IRT."""

from importlib import import_module
from importlib.metadata import version
from typing import Any

__version__ = version("modgirt")

# Names load on first use, so that opening a saved fit never pays for the samplers.
_HOMES = {
    "Model": "model",
    "ModgirtError": "errors",
    "ModgirtWarning": "errors",
    "Priors": "priors",
    "SEM": "sem.model",
    "SEMPriors": "sem.priors",
    "simulate_sem": "sem.simulation",
    "indirect_effects": "sem.effects",
    "johnson_neyman": "sem.effects",
    "simple_slopes": "sem.effects",
    "Source": "survey.source",
    "draft_codebook": "survey.drafting",
    "load_dataset": "datasets",
    "read_survey": "survey.reading",
    "Rotation": "identification.rotation",
    "identify": "identification.identify",
    "plot": "plot",
    "report": "reporting.document",
    "rotate": "identification.rotation",
    "Diagnosis": "results.diagnosis",
    "contrast": "results.contrasts",
    "diagnose": "results.diagnosis",
    "domain_probabilities": "results.domains",
    "export": "results.exporting",
    "item_fit": "results.checks",
    "load": "results.files",
    "log_likelihood": "results.prediction",
    "poststratify": "results.poststratification",
    "predict": "results.prediction",
    "predictive_check": "results.checks",
    "save": "results.files",
    "summary": "results.summary",
    "tidy_draws": "results.exporting",
    "Simulation": "simulation.result",
    "simulate": "simulation.groups",
    "compare": "validation.crossing",
    "cross_validate": "validation.crossing",
    "recovery": "validation.study",
    "simulation_study": "validation.study",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'modgirt' has no attribute {name!r}")
    home = import_module(f"modgirt.{_HOMES[name]}")
    return home if _HOMES[name] == name else getattr(home, name)


def __dir__() -> list[str]:
    return __all__
