"""The database and the tables that every feature builds on: images, jobs and results."""
