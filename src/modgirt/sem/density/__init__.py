"""The posterior of an SEM and its gradient, compiled, in coordinates that suit NUTS."""
