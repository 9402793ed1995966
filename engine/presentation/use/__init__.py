"""A protocol in use: new patients and the audit."""
