"""Auditing a whole archive: a result for each file, and what only all of them together show."""
