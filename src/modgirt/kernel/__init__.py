"""Compiled arithmetic that the group model and the SEM share."""
