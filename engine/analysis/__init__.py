"""From a table and a study to an analysis."""
