"""The open document, its undo history and the worker thread."""
