"""The left-hand side of the window: data, costs and the run."""
