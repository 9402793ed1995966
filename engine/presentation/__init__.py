"""Sentences, tables and chart data, described once for the window, the PDF and the CSV files."""
