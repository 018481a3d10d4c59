"""`wipline resume` ends the pause that a restore has put on a workspace."""

from wipline.cli.client import options
from wipline.cli.client.interactive import confirm
from wipline.cli.client.invocation import Group, Invocation

app = Group("See to a restored workspace.")

_WORKSPACE = "query($id: ID!) { workspace(id: $id) { id name paused tokens { name paused } } }"


@app.client_command()
def resume(cli: Invocation, yes: options.Yes = False) -> None:
    """Let a restored workspace's work go on, and its tokens work again. Owner only."""
    workspace = cli.api.query(_WORKSPACE, id=cli.names.workspace()["id"])
    name, was_paused = workspace["name"], workspace["paused"]
    tokens = ", ".join(each["name"] for each in workspace["tokens"] or () if each["paused"])
    about_tokens = f" These tokens work again: {tokens}." if tokens else ""
    if was_paused:
        confirm(f"Resume {name}? Its waiting prompts, actions and deliveries go out.{about_tokens}", yes)
    resumed = cli.api.change("workspaceResume(id: ID!)", "workspace { id name paused }", id=workspace["id"])
    cli.show(resumed, [f"Resumed {name}.{about_tokens}" if was_paused else f"{name} is not paused."])
