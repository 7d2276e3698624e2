"""The group model's log density and its gradient, compiled, in working coordinates.

Each file is one component: a named tuple of arrays, a function that builds it, and compiled
forward and backward passes. `posterior.py` runs them in order. docs/sampler.md has the reasoning.
"""
