"""The optional settings, a page for each subject."""
