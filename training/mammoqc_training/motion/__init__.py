"""Fitting the estimator of motion blur. See docs/quality.md."""
