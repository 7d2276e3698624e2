"""Figures of a fit. Each takes ``ax=``, returns its axes, and changes no global setting."""

from modgirt.plot.answers import item_curves, predictive_check
from modgirt.plot.availability import coverage
from modgirt.plot.moderation import interaction, johnson_neyman, paths
from modgirt.plot.over_time import trends
from modgirt.plot.positions import groups, ideal_points, predictors
from modgirt.plot.structure import loading_heatmap, loadings, loadings_against, loadings_by_domain

__all__ = [
    "coverage",
    "groups",
    "ideal_points",
    "interaction",
    "item_curves",
    "johnson_neyman",
    "loading_heatmap",
    "loadings",
    "loadings_against",
    "loadings_by_domain",
    "paths",
    "predictive_check",
    "predictors",
    "trends",
]
