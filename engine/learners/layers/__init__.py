"""The layer method."""
