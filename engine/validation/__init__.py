"""Folds, intervals and held-out figures."""
