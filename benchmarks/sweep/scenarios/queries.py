"""GraphQL queries."""

import graphql

from benchmarks.sweep.probe import Probe
from wipline.cli.commands.cards import CARD
from wipline.server.documents import SCHEMA


def leaves(type_name: str) -> str:
    """A selection of every field of the type that needs none of its own."""
    fields = SCHEMA.type_map[type_name].fields.items()
    names = (name for name, field in fields if graphql.is_leaf_type(graphql.get_named_type(field.type)))
    return f"{{ {' '.join(names)} }}"


def on(root: str, id: str, selection: str) -> str:
    return f'{{ {root}(id: "{id}") {{ {selection} }} }}'


async def catalogues(probe: Probe) -> None:
    for field, type_name, showing in (
        ("watcherKinds", "WatcherKind", "schedule"),
        ("executorKinds", "ExecutorKind", "local"),
        ("listenerKinds", "ListenerKind", "webhook"),
        ("pluginActions", "PluginAction", "commit-and-push"),
        ("agentPresets", "AgentPreset", "codex"),
        ("workflowTemplates", "WorkflowTemplate", "implement"),
    ):
        await probe.query(field, f"{{ {field} {leaves(type_name)} }}", showing)
    await probe.query("sandboxProblem", "{ __typename sandboxProblem }", "Query")
    await probe.query("introspection", graphql.get_introspection_query(), "taskCreate")


async def workspaces(probe: Probe) -> None:
    await probe.query("workspaces", f"{{ workspaces {leaves('Workspace')} }}", "Main")
    await probe.query("workspaces' steps", "{ workspaces { workflows { steps { id name } } } }", "Review")
    await probe.query(
        "workspace", on("workspace", probe.ids.workspace, "name cursor workflows { id }"), "Main"
    )


async def boards(probe: Probe) -> None:
    ids, columns = probe.ids, f"steps {{ name tasks(first: 10) {{ totalCount nodes {{ {CARD} }} }} }}"
    await probe.query("board, full feeder", on("workflow", ids.reviews, columns), "Held")
    await probe.query("board, 50 steps", on("workflow", ids.pipeline, columns), "Stage 49")
    await probe.query("50 steps", on("workflow", ids.pipeline, f"steps {leaves('Step')}"), "Stage 49")
    await probe.query("export, 50 steps", on("workflow", ids.pipeline, "export"), "Stage 49")
    for step, showing in (("Backlog", "Held"), ("Done", "Finished"), ("Stage 1", "STEP_FULL")):
        page = f"tasks(first: 100) {{ nodes {{ {CARD} }} pageInfo {{ hasNextPage endCursor }} }}"
        await probe.query(f"100 cards of {step}", on("step", ids.steps[step], page), showing)


async def task_fields(probe: Probe) -> None:
    ids = probe.ids
    finished, parked = f'stepId: "{ids.steps["Done"]}"', "queued: true"
    for filter, selection, showing in (
        (finished, leaves("Task")[1:-1], "The change is sound"),
        (finished, "workplace { folder refusedHosts notes } launch { state }", "workplace"),
        (finished, "sessions { state turns { diff usage { cost } } }", "0.4"),
        (
            finished,
            "sessions { messageQueue { autoRun } transcript(first: 5) { nodes { text } } }",
            "autoRun",
        ),
        (parked, "queuePlace { position size }", "position"),
        (
            finished,
            f"createdBy {leaves('Actor')} history {{ nodes {{ kind actor {{ cause }} }} }}",
            "history",
        ),
        (parked, "waitReason waitMessage", "STEP_FULL"),
        (parked, "estimatedStart { median p85 }", "median"),
    ):
        page = f"tasks(filter: {{ {filter} }}) {{ nodes {{ {selection} }} }}"
        await probe.query(
            f"100 tasks' {selection[:40].strip()}", on("workspace", ids.workspace, page), showing
        )
    await probe.query("task in mid-queue", on("task", ids.mid_queue, CARD), "position")
    await probe.query(
        "task, many dependencies", on("task", ids.most_dependent, "dependsOn { title }"), "Begun"
    )


async def searches(probe: Probe) -> None:
    ids, nothing = probe.ids, '"nodes": []'
    for shape, filter, showing in (
        ("no filter", "", "Finished"),
        ("a common word", 'text: "importer"', "Finished"),
        ("a late word", 'text: "pipeline"', "Pipeline"),
        ("an absent word", 'text: "zebra"', nothing),
        ("workflow", f'workflowId: "{ids.pipeline}"', "Pipeline"),
        ("step", f'stepId: "{ids.steps["Stage 49"]}"', "Pipeline"),
        ("parent", f'parentId: "{ids.wide_root}"', "Child"),
        ("external id", 'externalId: "item:900", archived: null', "900"),
        ("an absent priority", "priorities: [CRITICAL]", nothing),
        ("queued", "queued: true", "Parked"),
        ("held", "held: true", "Held"),
        ("needs approval", "needsApproval: true", "Untrusted"),
        ("attention", "attention: RESULT", "Finished"),
        ("archived", "archived: true", "Finished"),
    ):
        page = f"tasks(filter: {{ {filter} }}) {{ nodes {{ id title }} }}"
        await probe.query(f"search, {shape}", on("workspace", ids.workspace, page), showing)
    for shape, filter in (("no filter", ""), ("queued", "queued: true"), ("a word", 'text: "pipeline"')):
        page = f"tasks(filter: {{ {filter} }}, first: 0) {{ totalCount }}"
        await probe.query(f"count, {shape}", on("workspace", ids.workspace, page), "totalCount")


async def descendants(probe: Probe) -> None:
    for shape, root in (("wide", probe.ids.wide_root), ("deep", probe.ids.deep_root)):
        fields = f"""descendants(taskIds: ["{root}"]) {{
            totalCount slotCount nodes {{ holdsSlot task {{ title }} step {{ name }} }} }}"""
        await probe.query(f"descendants, {shape}", on("workspace", probe.ids.workspace, fields), "title")


async def flow_figures(probe: Probe) -> None:
    ids, span = probe.ids, "{ seconds task { title } }"
    figures = f"""flow {{ completed bottleneckStepId steps {leaves("StepFlow")} cycleTime {{ count }}
        completions {span} workInProgress {span} spendingByTask {{ cost task {{ title }} }} }}"""
    for shape, workflow, showing in (
        ("a month of history and a full feeder", ids.reviews, "Finished"),
        ("50 steps", ids.pipeline, "Stage 49"),
        ("much in progress", ids.projects, "Begun"),
    ):
        await probe.query(f"flow, {shape}", on("workflow", workflow, figures), showing)


async def transcripts(probe: Probe) -> None:
    for shape, after in (("start", "null"), ("middle", f'"{probe.ids.mid_transcript}"')):
        page = f"transcript(after: {after}) {{ nodes {leaves('TranscriptEntry')} pageInfo {{ endCursor }} }}"
        await probe.query(f"transcript, {shape}", on("session", probe.ids.long_session, page), "words")


async def dependents(probe: Probe) -> None:
    ids = probe.ids
    for shape, row, showing in (
        ("a workspace with no folders", ids.workspace, "[]"),
        ("a workflow that nothing depends on", ids.pipeline, "[]"),
        ("a full feeder", ids.steps["Backlog"], "Review"),
        ("the step behind it", ids.steps["Review"], "Parked"),
    ):
        await probe.query(f"dependents of {shape}", on("dependents", row, "message blocks"), showing)
