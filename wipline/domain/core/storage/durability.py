"""Checks that a database takes writes, and keeps those that it has acknowledged."""

import sqlalchemy as sa

_HARMFUL_SETTINGS = {
    ("fsync", "off"): "a power cut can corrupt it",
    ("full_page_writes", "off"): "a power cut can corrupt it",
    ("synchronous_commit", "off"): "a crash loses writes that were acknowledged",
    ("default_transaction_read_only", "on"): "it takes no writes",
}


def faults_of(connection: sa.Connection) -> list[str]:
    """Lists what could make the database lose or refuse a write. Each message says what to do about it."""
    if connection.dialect.name == "sqlite":
        # How it syncs is a setting of each connection, which a server makes for itself.
        try:
            answer = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one())
        except sa.exc.DatabaseError as error:
            answer = str(error.orig)
        return (
            [] if answer == "ok" else [f"The file is damaged ({' '.join(answer.split())}). Restore a backup."]
        )
    faults = [
        f"{name} is {value}, so {harm}. Turn it {'on' if value == 'off' else 'off'} in PostgreSQL's settings."
        for (name, value), harm in _HARMFUL_SETTINGS.items()
        if connection.scalar(sa.select(sa.func.current_setting(name))) == value
    ]
    if connection.scalar(sa.select(sa.func.pg_is_in_recovery())):
        faults.append("It is a standby, which takes no writes. Give the primary's URL.")
    return faults
