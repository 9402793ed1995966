"""From a hospital's results, visits and diagnoses to one table."""
