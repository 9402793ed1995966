"""Making up for what routine data lack: results that were not ordered, and diagnoses that were never made."""
