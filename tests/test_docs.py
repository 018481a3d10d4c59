import asyncio
import json
import os
import re
import shutil
import sys
from pathlib import Path
from queue import Queue

import pytest
from httpx2 import Response

from support.board import Board
from support.programs import run
from wipline.plugins.testing import local_service

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "tests" / "scenarios" / "README.md"])


def documents_in(*pages):
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    return re.findall(r"```graphql\n(.*?)```", text, re.DOTALL)


def commands_in(page):
    return "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


async def test_the_guides_documents_run_in_order(client):
    variables = {}
    for document in documents_in(
        "api.md",
        "agents.md",
        "sandbox.md",
        "repositories.md",
        "workflows.md",
        "watches.md",
        "workflow-files.md",
        "flow.md",
    ):
        if document.startswith("subscription"):
            async with client.subscribe(document, **variables) as events:
                task = await Board(client, variables["workspace"]).create(workflowId=variables["workflow"])
                assert (await events.next())["task"]["id"] == task
            continue
        (answer,) = (await client.query(document, **variables)).values()
        assert not answer.get("errors")
        variables |= {
            name: made["id"] for name, made in answer.items() if isinstance(made, dict) and "id" in made
        }
        variables |= {"cursor": answer["cursor"]} if "cursor" in answer else {}

    assert {"task", "cursor", "agentProfile", "repository", "executorProfile"} <= variables.keys()


async def test_the_guides_message_reaches_an_agent(board, agents):
    await board.steps("Work")
    task = await board.create(launch={})
    (await agents.next_turn()).finish()
    (document,) = documents_in("messages.md")

    await board.client.query(document, session=task.sessionId)

    assert (await agents.next_turn()).prompt == "Add a test for that."


@pytest.mark.slow
async def test_the_guides_webhook_comes_in_and_its_event_goes_out(board, monkeypatch):
    made = await run("sh", "-ec", commands_in("webhooks.md") + 'printf %s "$HOOK_SECRET"')
    monkeypatch.setenv("HOOK_SECRET", made.output)
    await board.steps("Work")
    coming_in, going_out = documents_in("webhooks.md")
    (sender,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "webhooks.md").read_text(), re.DOTALL)
    posted = Queue()
    with local_service(lambda request: posted.put(json.loads(request.content)) or Response(204)) as url:
        await board.client.query(going_out, workspace=board.id, settings={"url": url})
        watch = (await board.client.query(coming_in, workflow=board.workflow_id))["watchCreate"]["watch"]

        sent = await run(sys.executable, "-c", sender, board.client.url + watch["webhookPath"], NO_PROXY="*")

        assert sent.status == 0, sent.errors
        event = await asyncio.to_thread(posted.get, timeout=30)
    assert (event["type"], event["data"]["task"]["title"]) == ("task.created", "The disk is full")


async def test_the_guides_connection_to_github_enterprise_is_made(board):
    *_, document = documents_in("github.md")

    made = (await board.client.query(document, workspace=board.id))["connectionCreate"]

    assert made["connection"] and not made["errors"]


def test_every_link_between_pages_leads_to_a_file():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]

    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\]\((docs/[\w-]+\.md)", (ROOT / "README.md").read_text()))

    assert linked == {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}


def test_every_link_to_a_section_leads_to_a_heading():
    def anchors_in(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"\]\(.*?\)|[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    links = [
        (page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    ]

    assert links
    assert [(page.name, anchor) for page, anchor in links if anchor not in anchors_in(page)] == []


def test_every_test_that_a_page_names_exists():
    sources = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    defined = set(re.findall(r"^ *(?:async )?def (test_\w+)", sources, re.MULTILINE))
    named = {name for page in PAGES for name in re.findall(r"`(test_\w+)`", page.read_text())}

    assert named
    assert named - defined == set()


async def test_every_required_behaviour_has_a_quick_test():
    rows = (ROOT / "tests" / "scenarios" / "README.md").read_text().splitlines()
    named = {row: names for row in rows if (names := set(re.findall(r"`(test_\w+)`", row)))}
    all_names = set().union(*named.values())
    files = [
        file
        for file in ROOT.glob("tests/**/test_*.py")
        if not all_names.isdisjoint(re.findall(r"def (test_\w+)", file.read_text()))
    ]

    listed = await run(
        sys.executable, "-m", "pytest", "--collect-only", "-q", *files, cwd=ROOT, PYTEST_ADDOPTS=""
    )

    quick = set(re.findall(r"::(test_\w+)", listed.output))
    assert listed.status == 0, listed.output
    assert named
    assert [row for row, names in named.items() if names.isdisjoint(quick)] == []
    assert "postgres" not in listed.output
    assert "Add --all to run them." in listed.output


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^.*bin/pytest.*$", (ROOT / "README.md").read_text(), re.MULTILINE)

    assert command in (ROOT / ".ci" / "run").read_text().splitlines()


@pytest.mark.slow
async def test_the_readmes_pictures_are_taken_from_the_demonstration(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("Install Chromium, as `chromium` on PATH, to run this test.")

    ended = await run(sys.executable, ROOT / "docs" / "screenshot.py", tmp_path)

    shown = re.findall(r'"docs/(.*?\.png)"', (ROOT / "README.md").read_text())
    assert ended.status == 0, ended.errors
    assert sorted(each.name for each in tmp_path.iterdir()) == sorted(shown)


async def test_the_guides_commands_begin_a_new_language(tmp_path):
    shutil.copytree(ROOT / "wipline" / "web", tmp_path / "wipline" / "web")
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    ended = await run("sh", "-ec", commands_in("board.md"), cwd=tmp_path, PATH=programs)

    assert ended.status == 0, ended.errors
    assert 'msgid "New task"' in (tmp_path / "wipline" / "web" / "locales" / "fr.po").read_text()
