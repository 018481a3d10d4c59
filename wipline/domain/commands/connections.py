"""Creates, changes and deletes connections. They name addresses and secrets, so only the owner does."""

import re
from collections.abc import Mapping
from typing import Any

from wipline.domain.commands.polls import restart_polling
from wipline.domain.core import limits
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.events import EventKind, Topic
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.watches import Connection, ConnectionChange, SignIn, Watch
from wipline.domain.operations.dependents import dependents_of, require_no_obstacle

_ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?(/[^\s?#]*)?", re.IGNORECASE)
_HIGHEST_PORT = 65_535


class CreateConnection(Command[Connection], frozen=True):
    workspace_id: str
    name: str
    url: str
    secret_variable: str | None = None
    sign_in: SignIn = SignIn.BEARER
    username: str | None = None
    header: str | None = None

    def run(self, tx: Transaction) -> Connection:
        return _save(tx, Connection(id=tx.new_id(), **self.given(*self.__struct_fields__)))


class UpdateConnection(Command[Connection], frozen=True):
    about = Connection
    id: str
    name: str | Unset = UNSET
    url: str | Unset = UNSET
    secret_variable: str | Unset | None = UNSET
    sign_in: SignIn | Unset = UNSET
    username: str | Unset | None = UNSET
    header: str | Unset | None = UNSET

    def run(self, tx: Transaction) -> Connection:
        before = tx.get(Connection, self.id)
        connection = _save(tx, replace(before, **self.given(*self.__struct_fields__)))
        if replace(connection, name=before.name) != before:
            for watch in tx.select_by(Watch, "connection_id", self.id):
                tx.put(restart_polling(tx, watch, is_another_list=connection.url != before.url))
            tx.wake(Topic.WATCHES)
        return connection


class DeleteConnection(Command[None], frozen=True):
    about = Connection
    id: str

    def run(self, tx: Transaction) -> None:
        tx.actor.require_owner("delete a connection")
        connection = tx.get(Connection, self.id)
        require_no_obstacle(connection.name, dependents_of(tx.flush(), connection))
        tx.delete(connection)
        tx.record(ConnectionChange(kind=EventKind.CONNECTION_CHANGED, connection=connection, deleted=True))


def default_connection_id(tx: Transaction, default: Mapping[str, Any]) -> str:
    """Returns the connection for a watch that names none, and creates it if need be.

    Only the owner can create it, so that an admin cannot help themselves to the secret.
    """
    for connection in tx.select_by(Connection, "workspace_id", tx.workspace_id):
        if all(getattr(connection, field) == value for field, value in default.items()):
            return connection.id
    tx.actor.require_owner(f"connect this workspace to {default['url']}", "connection_id")
    return CreateConnection(tx.workspace_id, default["url"].partition("://")[2], **default).run(tx).id


def _save(tx: Transaction, connection: Connection) -> Connection:
    tx.actor.require_owner("name a service address or an environment variable")
    url = limits.check_name(connection.url, limits.URL, "url")
    if not (address := _ADDRESS.fullmatch(url)):
        raise invalid(
            "Give an address such as https://example.com/api, with no password or query in it.", "url"
        )
    if address[2] and int(address[2][1:]) > _HIGHEST_PORT:
        raise invalid(f"There is no such port. Use one up to {_HIGHEST_PORT}.", "url")
    if connection.secret_variable is not None:
        limits.check_variable(connection.secret_variable, "secret_variable")
    _check_sign_in(connection)
    connection = tx.put(replace(connection, name=limits.check_name(connection.name), url=url))
    tx.record(ConnectionChange(kind=EventKind.CONNECTION_CHANGED, connection=connection))
    return connection


def _check_sign_in(connection: Connection) -> None:
    for field, sign_in, pattern, example in (
        ("username", SignIn.BASIC, r"[!-9;-~]{1,200}", "me@example.com"),
        ("header", SignIn.HEADER, r"[A-Za-z0-9_-]{1,200}", "X-Api-Key"),
    ):
        value = getattr(connection, field)
        if connection.sign_in is sign_in and not re.fullmatch(pattern, value or ""):
            raise invalid(f"{sign_in.capitalize()} sign-in needs a {field}, such as {example}.", field)
        if connection.sign_in is not sign_in and value is not None:
            raise invalid(
                f"Only {sign_in.lower()} sign-in has a {field}. Choose that, or leave it out.", field
            )
