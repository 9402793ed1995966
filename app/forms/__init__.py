"""Between the text of a form and the part of the study that it edits."""
