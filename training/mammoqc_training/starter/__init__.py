"""Fitting the packaged starter model, whose general networks every bundle gets."""
