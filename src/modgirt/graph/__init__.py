"""The model in the paper's terms, as a PyMC graph to read, draw from and extend."""

from modgirt.graph.assembly import build, sample_prior
from modgirt.graph.notation import equations

__all__ = ["build", "equations", "sample_prior"]
