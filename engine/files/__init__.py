"""Protocol, project, CSV and JSON files."""
