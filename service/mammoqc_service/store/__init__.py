"""The database: what has arrived, what waits, and every result."""
