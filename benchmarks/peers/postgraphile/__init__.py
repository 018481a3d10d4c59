"""PostGraphile 5 in production mode, reading Wipline's own tables while a Wipline server writes to them."""

import json
import shutil
import subprocess
from pathlib import Path

import asyncpg

from benchmarks import reads
from benchmarks.measuring import Trial, WorkNotDone
from benchmarks.reads import Documents
from benchmarks.results import Figures
from benchmarks.servers import Server, running_program
from tests.support.postgres import free_port

FOLDER = Path(__file__).parent

_TASK = "rowId title priority position stepId wipAdmitted queuedForStepId queuedAt held createdAt"
_PAGE_INFO = "pageInfo { hasNextPage endCursor }"
DOCUMENTS = Documents(
    task=f"query($id: String!) {{ taskByRowId(rowId: $id) {{ {_TASK} }} }}",
    page=f"""query($id: String!, $first: Int!, $after: Cursor) {{
      allTasks(
        condition: {{stepId: $id, area: "QUEUED"}}, orderBy: ORDER_KEY_ASC, first: $first, after: $after
      ) {{
        nodes {{ {_TASK} }} {_PAGE_INFO}
      }}
    }}""",
    board="""query($id: String!) { workflowByRowId(rowId: $id) {
      name
      stepsByWorkflowId(orderBy: POSITION_ASC) { nodes {
        rowId name wipLimit admittedCount queuedHereCount
        cards(first: 100) { nodes { rowId title priority held waitReason place waiters } }
      } }
    } }""",
    transcript=f"""query($id: String!, $first: Int!, $after: Cursor) {{
      allTranscriptEntries(
        condition: {{sessionId: $id}}, orderBy: ROW_ID_ASC, first: $first, after: $after
      ) {{
        nodes {{ rowId turnId kind text occurredAt }} {_PAGE_INFO}
      }}
    }}""",
)


async def rates(trial: Trial) -> Figures:
    _install()
    async with reads.busy_board(trial) as board:
        connection = await asyncpg.connect(board.database_url)
        await connection.execute((FOLDER / "schema.sql").read_text())
        await connection.close()
        port = free_port()
        command = ["node", str(FOLDER / "server.js"), str(port), board.database_url]
        async with running_program(
            port, command, NODE_ENV="production", GRAPHILE_ENV="production"
        ) as process:
            return await board.rates_of(Server(process, port), DOCUMENTS)


def version() -> str:
    return f"postgraphile {json.loads((FOLDER / 'package.json').read_text())['dependencies']['postgraphile']}"


def _install() -> None:
    if not shutil.which("npm"):
        raise WorkNotDone("PostGraphile needs Node.js 22 or later, with npm.")
    stamp = FOLDER / "node_modules" / ".package-lock.json"
    if not stamp.exists() or stamp.stat().st_mtime < (FOLDER / "package.json").stat().st_mtime:
        subprocess.run(["npm", "ci", "--ignore-scripts"], cwd=FOLDER, check=True, stdout=subprocess.DEVNULL)
