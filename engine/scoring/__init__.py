"""Routing patients through a protocol, pricing their paths and counting the outcomes."""
