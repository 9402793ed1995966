"""Functions that learn a protocol from a cohort."""
