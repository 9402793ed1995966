"""Versions and edits, in words and side by side."""
