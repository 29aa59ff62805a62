"""The `mammoqc` command."""
