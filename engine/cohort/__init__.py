"""From a table and a study to the patients analysed: roles, outcome, prices and leaks."""
