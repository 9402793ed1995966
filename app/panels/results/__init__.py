"""The results of an analysis."""
