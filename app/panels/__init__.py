"""The panes and dialogs of the window."""
