"""Technical quality control of screening mammograms."""
