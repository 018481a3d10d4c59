"""Chooses the database from its URL."""

import re
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from wipline.domain.core.storage.database import Database, Unavailable
from wipline.domain.core.storage.postgres import Postgres
from wipline.domain.core.storage.sqlite import SQLite

# Providers print these for other drivers. asyncpg would send them to the server as unknown settings.
_FOR_OTHER_DRIVERS = {
    "channel_binding",
    "connect_timeout",
    "connection_limit",
    "pgbouncer",
    "pool_timeout",
    "schema",
    "supa",
}

_HOST = r"(\[[^]]+\]|[^][:/@,#]*)(:[0-9]*)?"
_ADDRESS = re.compile(rf"([^][/@#]*@)?{_HOST}(,{_HOST})*(/[^@#]*)?")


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
        return Postgres(asyncpg_dsn(rest))
    raise Unavailable("The database URL must look like postgres://user:password@host/name or sqlite:///file.")


def asyncpg_dsn(after_scheme: str) -> str:
    """Turns a PostgreSQL URL, as hosting providers print it, into one that asyncpg accepts."""
    address, _, query = after_scheme.partition("?")
    if not (_ADDRESS.fullmatch(address) and query.isprintable()):
        # asyncpg would take part of the password for the host or the port, and quote it.
        raise Unavailable(
            "Cannot read the database URL. Check its port, and percent-encode any of /?#@[] in its password."
        )
    options = {name: value for name, value in parse_qsl(query) if name not in _FOR_OTHER_DRIVERS}
    if ssl := options.pop("ssl", None):
        options.setdefault("sslmode", {"true": "require", "false": "disable"}.get(ssl, ssl))
    return f"postgresql://{address}?{urlencode(options)}"
