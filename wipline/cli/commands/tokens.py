"""`wipline token` lists, creates and revokes a workspace's tokens."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client import options
from wipline.cli.client.api import Json
from wipline.cli.client.failures import Failure
from wipline.cli.client.interactive import confirm
from wipline.cli.client.invocation import Group, Invocation
from wipline.cli.client.names import pick
from wipline.cli.client.output import in_words, table

app = Group("Give people and programs access to one workspace.")

_TOKEN = "id name role createdAt paused"


class Role(StrEnum):
    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"


@app.client_command("list")
def list_tokens(cli: Invocation) -> None:
    """List the tokens, without their secrets."""
    tokens = _tokens(cli)
    rows = [(each["id"], each["name"], in_words(each["role"]), each["createdAt"]) for each in tokens]
    lines = [*table(("ID", "NAME", "ROLE", "CREATED"), rows)]
    if paused := ", ".join(each["name"] for each in tokens if each["paused"]):
        lines.append(f"Restored from a backup, and refused until `wipline resume`: {paused}.")
    cli.show(tokens, lines)


@app.client_command()
def create(
    cli: Invocation, name: str, role: Annotated[Role, Option(case_sensitive=False)] = Role.MEMBER
) -> None:
    """Make a token, and print its secret this once."""
    input = {"workspaceId": cli.names.workspace()["id"], "name": name, "role": role.name}
    made = cli.api.mutate(
        "tokenCreate(input: TokenCreateInput!)", f"secret token {{ {_TOKEN} }}", input=input
    )
    cli.show(made["token"] | {"secret": made["secret"]}, [made["secret"]])


@app.client_command()
def revoke(
    cli: Invocation, token: Annotated[str, Argument(help="Its name or id.")], yes: options.Yes = False
) -> None:
    """Revoke a token, and end its subscriptions."""
    found = pick("token", _tokens(cli), token)
    confirm(f"Revoke the token {found['name']}?", yes)
    cli.api.mutate("tokenRevoke(id: ID!)", id=found["id"])
    cli.show({"id": found["id"]}, [f"Revoked {found['name']}."])


def _tokens(cli: Invocation) -> list[Json]:
    document = f"query($id: ID!) {{ workspace(id: $id) {{ tokens {{ {_TOKEN} }} }} }}"
    tokens: list[Json] | None = (cli.api.query(document, id=cli.names.workspace()["id"]) or {}).get("tokens")
    if tokens is None:
        raise Failure("This token may not see the workspace's tokens. Use an admin's.")
    return tokens
