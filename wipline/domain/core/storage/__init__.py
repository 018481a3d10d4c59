"""What differs between SQLite and PostgreSQL: the lock, the wake-up and the upsert."""
