"""The stored formats: their keys, and the migrations from each version to the next."""
