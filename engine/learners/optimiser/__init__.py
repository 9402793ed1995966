"""Searching for the points card or the tree that costs least per patient."""
