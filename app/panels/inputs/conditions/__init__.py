"""The one editor of conditions and formulas."""
