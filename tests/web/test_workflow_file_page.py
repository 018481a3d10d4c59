"""Workflow files are exported, imported and applied from Settings."""

import pytest
from playwright.async_api import expect

from support.board import step
from support.watches import listed

FILE = """\
wipline: 1
workflows:
  - name: Büro
    steps:
      - name: Only
        prompt: |
          a
          b
"""
at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)


async def choose(screen, board, content):
    await screen.open(f"/workspaces/{board.id}/settings/workflows")
    await screen.press(screen.link("Import or apply a file"))
    file = {"name": "flow.yaml", "mimeType": "application/yaml", "buffer": content}
    await screen.page.get_by_label("File", exact=True).set_input_files(file)
    return screen.page.get_by_label("Its text")


async def steps(board, fields):
    return [workflow.steps for workflow in await listed(board, "workflows", f"id steps {{ {fields} }}")]


async def test_an_export_is_edited_previewed_and_applied(screen, board):
    await board.steps(step("Work", limit=1))
    page, dialog = screen.page, screen.page.get_by_role("dialog")
    await screen.open(f"/workspaces/{board.id}/settings/workflows?edit={board.workflow_id}")
    async with page.expect_download() as downloading:
        await screen.link("Export").click()
    download = await downloading.value
    (workflow,) = await listed(board, "workflows", "id name export")
    exported = (await download.path()).read_bytes()
    assert (download.suggested_filename, exported.decode()) == (f"{workflow.name}.yaml", workflow.export)

    text = await choose(screen, board, exported)
    await expect(text).to_have_value(workflow.export)
    await screen.press(screen.button("Apply…"))
    await expect(dialog.get_by_text("match the file already")).to_be_visible()
    await screen.press(screen.button("Close"))
    await text.fill(workflow.export.replace("wip_limit: 1", "wip_limit: 4"))
    await screen.press(screen.button("Apply…"))
    await expect(dialog.locator(".name, .removed, .added")).to_contain_text(
        [workflow.name, "limit: 1", "limit: 4"]
    )
    assert (await steps(board, "wipLimit"), await screen.misfits()) == ([[{"wipLimit": 1}]], [])

    async with page.expect_navigation():
        await screen.press(screen.button("Apply"))

    assert await steps(board, "wipLimit") == [[{"wipLimit": 4}]]


@at_a_desk
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_from_windows_is_imported(screen, board, encoding):
    text = await choose(screen, board, FILE.replace("\n", "\r\n").encode(encoding))
    await expect(text).to_have_value(FILE)

    await screen.press(screen.button("Import"))

    await expect(screen.link("Büro")).to_be_visible()
    assert await steps(board, "prompt") == [[{"prompt": "a\nb\n"}]]


async def test_the_api_takes_a_byte_order_mark_and_crlf(board):
    as_json = (
        '{"wipline": 1,\n"workflows": [{"name": "J", "steps": [{"name": "A", "prompt": "a\\nb\\n"}]}]}\n'
    )
    for document in (FILE, as_json):
        document = "\ufeff" + document.replace("\n", "\r\n")
        await board.client.mutate("workflowImport", workspaceId=board.id, document=document)

    assert await steps(board, "prompt") == [[{"prompt": "a\nb\n"}]] * 2


@at_a_desk
async def test_a_fault_is_told_with_its_line_and_the_text_stays(screen, board):
    text, alert = (
        await choose(screen, board, FILE.encode("latin-1")),
        screen.page.locator("form [role=alert]"),
    )
    await expect(alert).to_contain_text("Save it as UTF-8")
    faulty = FILE.replace("prompt", "promt")
    await text.fill(faulty)

    await screen.press(screen.button("Apply…"))

    await expect(alert).to_contain_text(
        "Line 6, column 9: There is no key 'promt' here. Did you mean prompt?"
    )
    await expect(text).to_have_value(faulty)
    assert (
        await text.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd).trim()")
        == "promt: |"
    )


@at_a_desk
async def test_what_a_kandev_file_loses_is_shown_before_an_apply_and_after_an_import(screen, board):
    listed_steps = "[{name: A, position: 0, stage_type: work, prompt: Use @house-style}]"
    kandevs = f"version: 1\ntype: kandev_workflow\nworkflows: [{{name: K, steps: {listed_steps}}}]\n"
    await expect(await choose(screen, board, kandevs.encode())).to_have_value(kandevs)
    left_out = screen.page.get_by_role("dialog").get_by_role("listitem")
    lost = [
        "K: stage_type (in A)",
        "K: the saved prompt @house-style in a step's prompt, where it stays text (in A)",
    ]

    await screen.press(screen.button("Apply…"))
    await expect(left_out).to_have_text(lost)
    await screen.press(screen.button("Close"))
    await screen.press(screen.button("Import"))
    await expect(left_out).to_have_text(lost)

    await screen.press(screen.link("Go to the workflows"))
    await expect(screen.link("K")).to_be_visible()
