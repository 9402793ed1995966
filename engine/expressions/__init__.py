"""The one language of formulas and conditions."""
