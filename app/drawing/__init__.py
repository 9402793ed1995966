"""Plots and protocol diagrams, for screen and paper alike."""
