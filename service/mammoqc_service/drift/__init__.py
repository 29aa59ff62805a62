"""Drift: which devices are new, have shifted, or have gone silent."""
