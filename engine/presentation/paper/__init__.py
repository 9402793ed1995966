"""The committee's paper: two pages that stand alone, and an appendix for a statistical reviewer."""
