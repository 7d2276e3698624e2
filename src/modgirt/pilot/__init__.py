"""A quick fit that finds the posterior and its shape, so that NUTS needs few steps."""
