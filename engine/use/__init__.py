"""Using a protocol: new patients, the hardest cases and the audit. Nothing here learns."""
