"""The guided page that turns the hospital's exports into a table of patients."""
