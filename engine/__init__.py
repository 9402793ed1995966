"""Triwise without its window."""
