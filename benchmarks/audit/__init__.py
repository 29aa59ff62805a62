"""Benchmarks of `mammoqc audit`. docs/evidence/audit.md has their commands and figures."""
