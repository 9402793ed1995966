"""The risk model, which teaches the searches and is never part of a protocol."""
