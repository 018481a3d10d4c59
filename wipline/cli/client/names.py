"""Turns what a person typed, a name in any letter case or an id, into the one thing that it means."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from wipline.cli.client.api import PAGE, Api, Json
from wipline.cli.client.failures import Failure

MOST_LISTED = 10
WORKSPACES_SEARCHED_SINGLY = 5

_WORKFLOW = "id name workspaceId steps { id name }"
_WORKFLOW_BY_ID = f"query($id: ID!) {{ workflow(id: $id) {{ {_WORKFLOW} }} }}"
_LAYOUT = f"id name workflows {{ {_WORKFLOW} }}"
_ANY_MATCH = (
    "query($filter: TaskFilter) { workspaces { id tasks(filter: $filter, first: 1) { nodes { id } } } }"
)
_TASK = "id title workflowId sessionId"
_TASK_BY_ID = f"query($id: ID!) {{ task(id: $id) {{ {_TASK} }} }}"


def matching(things: Sequence[Json], wanted: str, key: str = "name") -> list[Json]:
    """Returns the things with this id, or else those with this name in any letter case."""
    folded = wanted.strip().casefold()
    with_that_id = [thing for thing in things if thing.get("id") == folded]
    return with_that_id or [thing for thing in things if thing[key].casefold() == folded]


def pick(noun: str, things: Sequence[Json], wanted: str | None, key: str = "name") -> Json:
    """Returns the one thing with this name or id, or fails with the choices.

    With no name, there must be only one.
    """
    found = things if wanted is None else matching(things, wanted, key)
    if len(found) == 1:
        return found[0]
    if found and wanted is None:
        raise Failure(f"There is more than one {noun}. Name one of: {_listed(found, key)}.")
    if found:
        raise Failure(f'More than one {noun} is called "{wanted}". Give an id: {_listed(found, key)}.')
    if wanted is None:
        raise Failure(f"There is no {noun} yet. Run `wipline init`.")
    choice = f" Choose one of: {_listed(things, key)}." if things else ""
    raise Failure(f'There is no {noun} called "{wanted}".{choice}')


def _listed(things: Sequence[Json], key: str) -> str:
    names = [f"{each[key]} ({each['id']})" if "id" in each else each[key] for each in things[:MOST_LISTED]]
    more = len(things) - len(names)
    return ", ".join(names) + (f" and {more} more" if more else "")


def _names_in(workflows: Iterable[Json]) -> dict[str, str]:
    return {each["id"]: each["name"] for workflow in workflows for each in (workflow, *workflow["steps"])}


class Names:
    """Looks things up by name, in the workspace that was named or else in all that the token sees."""

    def __init__(self, api: Api, workspace: str | None) -> None:
        self._api = api
        self.wanted_workspace = workspace
        self._workflows_of_tasks: dict[str, Json] = {}
        """The workflows of the tasks that were found, which spare reading those of every workspace."""

    @cached_property
    def workspaces(self) -> list[Json]:
        return self._of_each_workspace(_LAYOUT)

    @cached_property
    def _wanted_id(self) -> str:
        return str(
            pick("workspace", self._api.query("{ workspaces { id name } }"), self.wanted_workspace)["id"]
        )

    def _of_each_workspace(self, selection: str) -> list[Json]:
        if self.wanted_workspace is None:
            return list(self._api.query(f"{{ workspaces {{ {selection} }} }}"))
        document = f"query($id: ID!) {{ workspace(id: $id) {{ {selection} }} }}"
        return list(filter(None, [self._api.query(document, id=self._wanted_id)]))

    def _workspaces_to_search(self, filter: Json) -> Iterator[str]:
        """Yields the ids of the workspaces that may have a match.

        Past the first few, one request finds those that do.
        """
        if workflow_id := filter.get("workflowId"):
            yield self.workflow(workflow_id)["workspaceId"]
            return
        ids = [workspace["id"] for workspace in self._of_each_workspace("id")]
        yield from ids[:WORKSPACES_SEARCHED_SINGLY]
        if rest := set(ids[WORKSPACES_SEARCHED_SINGLY:]):
            found = self._api.query(_ANY_MATCH, filter=filter)
            yield from (each["id"] for each in found if each["id"] in rest and each["tasks"]["nodes"])

    @cached_property
    def workflows(self) -> list[Json]:
        return [workflow for workspace in self.workspaces for workflow in workspace["workflows"]]

    @cached_property
    def _names_by_id(self) -> dict[str, str]:
        return _names_in(self.workflows)

    def name_of(self, id: str | None) -> str:
        """Returns the name of the workflow or the step with this id."""
        if not id:
            return ""
        return _names_in(self._workflows_of_tasks.values()).get(id) or self._names_by_id.get(id, id)

    def workspace(self) -> Json:
        return pick("workspace", self.workspaces, None)

    def workflow(self, wanted: str | None) -> Json:
        return self._workflows_of_tasks.get(wanted or "") or pick("workflow", self.workflows, wanted)

    def step_id(self, workflow_id: str, wanted: str | None) -> str | None:
        return None if wanted is None else pick("step", self.workflow(workflow_id)["steps"], wanted)["id"]

    def listed(self, field: str, selection: str) -> list[Json]:
        """Returns the things in one of the workspaces' lists, such as `watches`."""
        found = self._of_each_workspace(f"{field} {{ {selection} }}")
        return [thing for workspace in found for thing in workspace[field] or ()]

    def id_in(self, field: str, noun: str, wanted: str | None) -> str | None:
        """Returns the id of the named thing in one of the workspaces' lists, or None if none was named."""
        return None if wanted is None else pick(noun, self.listed(field, "id name"), wanted)["id"]

    def search(self, filter: Json, selection: str, page_size: int = PAGE) -> Iterator[Json]:
        """Yields the tasks that match a filter, from each workspace in turn."""
        document = f"""query($id: ID!, $filter: TaskFilter, $after: String) {{ workspace(id: $id) {{
          page: tasks(filter: $filter, first: {page_size}, after: $after) {{
            nodes {{ {selection} }} pageInfo {{ hasNextPage endCursor }} }} }} }}"""
        for id in self._workspaces_to_search(filter):
            yield from self._api.nodes(document, id=id, filter=filter)

    def task(self, wanted: str, archived: bool | None = False) -> Json:
        """Finds a task by its id or title.

        A title is looked for on the board, among the archived, or with None both.
        """
        task: Json | None = self._api.query(_TASK_BY_ID, id=wanted.strip().lower())
        if task and self._read_workflow_of(task):
            return task
        with_those_words = list(self.search({"text": wanted, "archived": archived}, _TASK))
        task = pick("archived task" if archived else "task", with_those_words, wanted, "title")
        self._read_workflow_of(task)
        return task

    def _read_workflow_of(self, task: Json) -> bool:
        """Reads a task's workflow, and tells whether it is in a workspace that is being looked in."""
        workflow = self._api.query(_WORKFLOW_BY_ID, id=task["workflowId"])
        if not workflow or (self.wanted_workspace is not None and workflow["workspaceId"] != self._wanted_id):
            return False
        self._workflows_of_tasks[workflow["id"]] = workflow
        return True

    def session_id(self, task: str, archived: bool | None = False) -> str:
        """Returns the id of the latest session of the task with this id or title."""
        found = self.task(task, archived)
        if not found["sessionId"]:
            raise Failure(f'"{found["title"]}" has no session yet. Begin one with `wipline task start`.')
        return str(found["sessionId"])
