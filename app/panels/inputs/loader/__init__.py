"""The Data page: how the file is read, and what is in it."""
