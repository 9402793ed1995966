"""What cells say: numbers, dates, categories and units."""
