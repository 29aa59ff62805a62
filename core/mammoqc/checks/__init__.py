"""Criteria and grades, over measurements and header facts. See docs/reference/positioning.md."""
