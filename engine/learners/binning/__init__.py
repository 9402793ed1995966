"""Cutting each test's results into bins."""
