"""Using a protocol on new patients."""
