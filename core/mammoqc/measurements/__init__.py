"""Landmarks and values with units, read from the pixels. `mammoqc.checks` judges them."""
