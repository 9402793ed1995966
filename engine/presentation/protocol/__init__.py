"""A protocol in words and drawings, and as the bedside card."""
