"""Criteria and grades, over measurements and header facts. See docs/positioning.md."""
