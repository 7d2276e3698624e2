"""Draw from a compiled log density, whichever model it belongs to."""

from modgirt.sampling.progress import Progress
from modgirt.sampling.run import draw
from modgirt.sampling.settings import Settings
from modgirt.sampling.target import Target

__all__ = ["Progress", "Settings", "Target", "draw"]
