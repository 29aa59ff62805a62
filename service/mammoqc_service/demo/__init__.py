"""A simulated month of a small clinic, with which `mammoqc demo --keep` fills a new database."""
