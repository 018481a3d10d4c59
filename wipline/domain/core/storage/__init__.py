"""Holds everything that differs between SQLite and PostgreSQL, such as locks, notices and upserts."""
