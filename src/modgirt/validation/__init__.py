"""How well a model predicts held-out cells, and recovers a simulated truth."""
