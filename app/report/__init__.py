"""The PDF report and the bedside card."""
