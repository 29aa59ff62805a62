"""Studies: when one is complete, and what its images add up to."""
