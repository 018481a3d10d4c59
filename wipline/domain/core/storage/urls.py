"""Chooses the database from its URL."""

from pathlib import Path

from wipline.domain.core.storage.database import Database, Unavailable
from wipline.domain.core.storage.postgres import Postgres
from wipline.domain.core.storage.postgres_urls import parameters_in
from wipline.domain.core.storage.sqlite import SQLite


def sqlite_path(url: str) -> Path | None:
    """Returns the file that a SQLite URL names, or None for any other URL."""
    scheme, _, rest = url.strip().partition("://")
    is_a_file = rest.startswith("/") and rest not in ("/", "/:memory:")
    return Path(rest[1:]) if scheme.lower().partition("+")[0] == "sqlite" and is_a_file else None


def database_at(url: str) -> Database:
    """Opens the database at a URL, or raises Unavailable."""
    if path := sqlite_path(url):
        try:
            return SQLite(path)
        except OSError as error:
            raise Unavailable(f"Cannot open the database: {error}. Check --database-url.") from error
    scheme, _, rest = url.strip().partition("://")
    if scheme.lower().partition("+")[0] in ("postgres", "postgresql"):
        return Postgres(parameters_in(rest))
    raise Unavailable("The database URL must look like postgres://user:password@host/name or sqlite:///file.")
