"""Fitting the estimator of motion blur. See docs/reference/quality.md."""
