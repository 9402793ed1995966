"""A protocol layer by layer: its groups of patients, their space and their costs."""
