"""GraphQL subscriptions."""

from itertools import starmap

import graphql

from benchmarks.sweep.probe import Probe
from benchmarks.sweep.scenarios.queries import leaves, on
from wipline.domain.model.transcripts import entry_id
from wipline.server.documents import SCHEMA

RESULTS = 1_000
CHUNKS = 500
_EVENT = "cursor kind occurredAt ... on TaskEvent { task { id title } stepCounts { admittedCount } }"


async def _events(probe: Probe, back: int, selection: str = _EVENT, more: str = "") -> str:
    """Up to the end of the log, since the server would work ahead of a client that stops sooner."""
    workspace = probe.ids.workspace
    last = int((await probe.read(on("workspace", workspace, "cursor")))["cursor"].partition(".")[2])
    arguments = f'workspaceId: "{workspace}", after: "{workspace}.{last - back}" {more}'
    return f"subscription {{ events({arguments}) {{ {selection} }} }}"


async def stored_events(probe: Probe) -> None:
    document = await _events(probe, RESULTS)
    await probe.subscribe("events, 1,000 stored", document, RESULTS, "cursor")
    await probe.subscribe_by_socket("events, 1,000 stored", document, RESULTS)
    actors = await _events(probe, RESULTS, "cursor actor { tokenName } alert { kind text }")
    await probe.subscribe("events, 1,000 with their actors", actors, RESULTS, "actor")
    waits = await _events(probe, RESULTS, "cursor ... on TaskEvent { task { waitReason waitMessage } }")
    await probe.subscribe("events, 1,000 with their waits", waits, RESULTS, "cursor")


async def whole_events(probe: Probe) -> None:
    def selected(name: str, field: graphql.GraphQLField) -> str:
        named = graphql.get_named_type(field.type)
        return name if graphql.is_leaf_type(named) else f"{name} {leaves(named.name)}"

    of_each_kind = " ".join(
        f"... on {each} {{ {' '.join(starmap(selected, each.fields.items()))} }}"
        for each in SCHEMA.get_possible_types(SCHEMA.type_map["Event"])
    )
    document = await _events(probe, RESULTS, of_each_kind)
    await probe.subscribe("events, 1,000 with every field", document, RESULTS, "cursor")


async def rare_events(probe: Probe) -> None:
    workspace = probe.ids.workspace
    name = probe.fresh("Rare")
    await probe.create("repository", workspaceId=workspace, name=name, url=f"{probe.url}/code.git")
    selection = "... on RepositoryEvent { repository { name } }"
    earlier = len((await probe.read(on("workspace", workspace, "repositories { id }")))["repositories"])
    document = await _events(probe, probe.size.events // 10, selection, "kinds: [REPOSITORY_CHANGED]")
    await probe.subscribe("events, a rare kind in the last tenth of the log", document, earlier, name)


async def sessions(probe: Probe) -> None:
    session = f'sessionId: "{probe.ids.long_session}"'
    after = entry_id((probe.ids.long_session, 0), probe.size.chunks - CHUNKS - 1)
    entries = f'subscription {{ transcript({session}, after: "{after}") {leaves("TranscriptEntry")} }}'
    await probe.subscribe("transcript, the last 500", entries, CHUNKS, "words")
    await probe.subscribe(
        "messageQueue", f"subscription {{ messageQueue({session}) {{ autoRun }} }}", 1, "true"
    )
