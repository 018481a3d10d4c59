"""Reads a workspace's alerts and a task's history through the GraphQL API."""

_HISTORY = """query($id: ID!) { task(id: $id) {
  history { nodes { kind detail actor { cause isOwner tokenName } } } } }"""


async def alerts_since(board, cursor):
    events = await board.events_since(cursor, "cursor alert { kind text }")
    return [(each["alert"]["kind"], each["alert"]["text"]) for each in events if each["alert"]]


async def history_of(board, task):
    """Who did what about what, oldest first."""
    acts = (await board.client.query(_HISTORY, id=task))["task"]["history"]["nodes"]
    return [(_who(act["actor"]), act["kind"], act["detail"]) for act in reversed(acts)]


def _who(actor):
    return "owner" if actor["isOwner"] else actor["tokenName"] or actor["cause"]
