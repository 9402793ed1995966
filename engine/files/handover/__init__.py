"""The files from which a laboratory builds a protocol into its own system, and checks the result."""
