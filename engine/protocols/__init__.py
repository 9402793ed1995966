"""Typing, editing and simplifying protocols. Nothing here learns."""
