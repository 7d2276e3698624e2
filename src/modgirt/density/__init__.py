"""The group model's log density and its gradient, compiled, in working coordinates.

Each file is one component: a named tuple of arrays, a function that builds it, and its forward
and backward passes, which `build` records on the tape to be compiled. `posterior.py` builds them
in order. docs/sampler.md has the reasoning.
"""
