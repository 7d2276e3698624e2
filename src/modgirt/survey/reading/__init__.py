"""Survey files as data frames."""

from modgirt.survey.reading.files import read_cells, read_survey

__all__ = ["read_cells", "read_survey"]
